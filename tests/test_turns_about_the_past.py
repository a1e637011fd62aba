"""A turn about the past gets the facts that were true then, and no other turn does."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memories.services.store.batches import apply_to_all
from memories.services.store.editing import evict
from tests.support.agent import ok

NORTHWIND, MONZO = "I work at Northwind.", "I work at Monzo."
BEFORE = "Where did I work before Monzo?"


@pytest.fixture
def northwind(agent):
    return agent.store(NORTHWIND, key="job", kind="fact", occurred_at="2022-03-01T12:00:00Z")


def test_an_outdated_fact_is_marked_and_shown_for_such_a_turn_only(agent, northwind):
    agent.store(MONZO, key="job", kind="fact", occurred_at="2025-06-01T12:00:00Z")
    result, line = agent.select(BEFORE), f"- [no longer true since 2025-06-01] {NORTHWIND}"
    assert line in result["prompt"].splitlines()
    assert result["reasons"][northwind["id"]] == "past"
    assert agent.selected("Where do I work?") == [MONZO]
    context = ok(agent.post("/conversations/new/context", user_id="ilse", input=BEFORE))
    assert f"since 2025-06-01] job: {NORTHWIND}" in context["messages"][0]["content"]
    assert context["layers"]["working_memory"]["profile"] == {"job": MONZO}
    assert agent.remember(line)["outcome"] == "duplicate"
    assert agent.memory(northwind)["status"] == "evicted"


def test_a_fact_that_ended_before_the_period_is_left_out(agent, northwind):
    agent.store(MONZO, key="job", kind="fact", occurred_at="2023-06-01T12:00:00Z")
    assert NORTHWIND in agent.selected("Where did I work back in 2022?")
    assert NORTHWIND not in agent.selected("Where did I work back in 2024?")


@pytest.mark.parametrize("how", ["edited", "evicted by an operator", "forgotten"])
def test_a_fact_that_was_wrong_or_forgotten_never_comes_back(agent, access, northwind, how):
    if how == "edited":
        ok(agent.post(f"/memories/{northwind['id']}/replace", text=MONZO))
    elif how == "forgotten":
        agent.store(MONZO, key="job")
        assert NORTHWIND in agent.selected(BEFORE)
        ok(agent.delete(f"/memories/{northwind['id']}"))
    else:
        apply_to_all(access, [northwind["id"]], evict)
    assert NORTHWIND not in agent.selected(BEFORE, min_score=0)
    assert NORTHWIND not in agent.selected("Where do I work?", as_of="2023-01-01", min_score=0)


@pytest.mark.parametrize("turn", ["What did I say last week?", "Was habe ich letzte Woche gesagt?"])
def test_last_week_finds_what_was_said_then(agent, turn):
    said = {300: "I started running last week.", 140: "I bought a piano.", 7: "I adopted a beagle."}
    for days, text in said.items():
        agent.store(text, kind="fact", occurred_at=(timezone.now() - timedelta(days)).isoformat())
    assert agent.selected(turn) == [said[7]]
