"""The write gate, through the API, with the local judge."""

from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.models import Space, Verdict
from memories.models.activity import Trace
from memories.services import Candidate
from memories.services.base.telemetry import traces
from memories.services.gates.write import admit, prepare
from memories.services.store.change import changing
from memories.services.store.grounds import compared
from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs

FACT = "I am allergic to walnuts."
JUNK = "ok thanks, that's all for now"


def test_a_durable_fact_is_stored_and_explained(agent):
    result = agent.remember(FACT, tags=["health"], metadata={"by": "intake"}, source="chat-1")

    assert (result["stored"], result["outcome"], result["superseded"]) == (True, "stored", [])
    assert result["reason"].endswith(">= write threshold 0.6.")
    assert result["usage"] == {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0, "calls": 0}
    assert agent.memory(result["memory"]) == result["memory"]
    verdict = Verdict.objects.get()
    assert (verdict.score, verdict.threshold, verdict.actor) == (result["durability"], 0.6, "key:test")
    assert verdict.judge.startswith("local")


def test_junk_is_rejected_but_can_be_stored_anyway(agent):
    result = agent.remember(JUNK)
    agent.remember(JUNK)

    assert (result["stored"], result["outcome"]) == (False, "rejected")
    assert (agent.texts(), agent.texts(status="rejected")) == ([], [JUNK])
    assert ok(agent.post(f"/memories/{result['memory']['id']}/restore"))["status"] == "active"
    assert agent.remember(JUNK)["outcome"] == "duplicate"


@pytest.mark.parametrize("option", ["pin", "force"])
def test_pin_and_force_skip_the_judge(agent, option):
    agent.remember(JUNK)
    result = agent.remember(JUNK, **{option: True})

    assert (result["outcome"], result["memory"]["pinned"]) == ("stored", option == "pin")
    assert agent.texts(status="all") == [JUNK]


def test_the_threshold_belongs_to_the_space(agent, new_agent):
    Space.objects.update(write_threshold=1.0)

    assert agent.remember(FACT)["outcome"] == "rejected"
    assert new_agent("other").remember(FACT)["outcome"] == "stored"


def test_a_duplicate_takes_on_what_was_sent_with_it(agent):
    first = agent.store(FACT, tags=["a"], metadata={"x": 1})
    again = agent.remember(FACT, pin=True, tags=["b"], metadata={"y": 2}, expires_at="2999-01-01T00:00:00Z")

    assert (again["stored"], again["outcome"], again["memory"]["id"]) == (False, "duplicate", first["id"])
    assert again["memory"]["tags"] == ["a", "b"]
    assert again["memory"]["metadata"] == {"x": 1, "y": 2}
    assert (again["memory"]["pinned"], again["memory"]["expires_at"]) == (True, "2999-01-01T00:00:00Z")


def test_a_key_supersedes_by_date(agent):
    porto = agent.store("Lives in Porto", key="city", occurred_at="2024-01-01T00:00:00Z")
    ghent = agent.remember("Ghent", key="city", occurred_at="2025-01-01T00:00:00Z")
    older = agent.remember("Lives in Turku", key="city", occurred_at="2020-01-01T00:00:00Z")["memory"]

    assert [memory["id"] for memory in ghent["superseded"]] == [porto["id"]]
    assert (older["status"], older["superseded_by"]) == ("evicted", ghent["memory"]["id"])
    assert ok(agent.get("/profile", user_id="ilse"))["profile"] == {"city": "Ghent"}


def test_a_pinned_key_yields_only_to_a_pin(agent):
    agent.remember("Lives in Porto", key="city", pin=True)

    assert refusal(agent.post("/memories", user_id="ilse", text="Lives in Ghent", key="city")) == (
        409,
        "CONFLICT",
    )
    agent.remember("Lives in Ghent", key="city", pin=True)
    assert [memory["text"] for memory in ok(agent.get("/profile", user_id="ilse"))["pinned"]] == [
        "Lives in Ghent"
    ]


def test_a_plain_correction_evicts_at_once(agent):
    old = agent.remember("I live in Lisbon.")["memory"]
    new = agent.remember("I no longer live in Lisbon, I moved to Oslo.")

    assert [memory["id"] for memory in new["superseded"]] == [old["id"]]
    assert agent.memory(old)["superseded_by"] == new["memory"]["id"]


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        ("I prefer short answers.", "Give me a long answer now."),
        ("I live in a village.", "My name is {{name}} and I live in {{city}}."),
    ],
)
def test_a_rejected_text_that_contradicts_a_fact_evicts_nothing(agent, fact, text):
    agent.store(fact)

    assert (agent.remember(text)["outcome"], agent.texts()) == ("rejected", [fact])


def test_a_near_miss_is_kept_if_it_outdates_a_fact(access, agent):
    Space.objects.update(write_threshold=1)
    old = agent.store("The spare key is under the flowerpot.")

    assert agent.remember("The ladder is in the shed.")["outcome"] == "rejected"
    news = agent.remember("The spare key is in the shed now.")

    assert (news["outcome"], [memory["id"] for memory in news["superseded"]]) == ("stored", [old["id"]])
    assert news["reason"].endswith("Kept, as it outdates a fact.")


def test_an_old_statement_cannot_evict_a_current_one(agent):
    current = agent.remember("I live in Lisbon.")["memory"]
    agent.remember("I no longer live in Lisbon, I moved to Oslo.", occurred_at="2015-06-01T00:00:00Z")
    run_due_jobs()
    agent.compact()

    assert agent.memory(current)["status"] == "active"


def test_saying_an_evicted_fact_again_brings_it_back(agent):
    porto = agent.store("Lives in Porto", key="city", occurred_at="2024-01-01T00:00:00Z")
    agent.store("Lives in Ghent", key="city")

    resent = agent.remember("Lives in Porto", key="city", occurred_at="2024-01-01T00:00:00Z")
    assert (resent["outcome"], resent["memory"]["status"]) == ("duplicate", "evicted")
    assert agent.remember("- Lives in Porto")["memory"]["status"] == "evicted"
    again = agent.remember("Lives in Porto", key="city")
    assert (again["outcome"], again["memory"]["id"]) == ("stored", porto["id"])
    assert agent.texts() == ["Lives in Porto"]


def test_a_duplicate_that_races_a_forgetting_is_stored_afresh(agent, access):
    first = agent.store(FACT)
    drafts, _ = prepare(access, [Candidate(text=FACT, user_id="ilse")])
    ok(agent.delete(f"/memories/{first['id']}"))
    with changing(access, ["ilse"]) as change:
        admit(change, drafts)

    assert agent.selected("walnuts") == [FACT]


def test_only_a_heading_above_known_bullets_makes_an_echo(agent):
    agent.store("I like tea.")

    assert agent.remember("## What we know\n- I like tea.", force=True)["outcome"] == "duplicate"
    assert agent.remember(f"{FACT}\n- I like tea.", force=True)["outcome"] == "stored"


def test_team_facts_that_are_fed_back_are_not_copied(agent):
    agent.store("I take minutes at standup.")
    agent.store("The team's standup is at 9:30.", user_id="team")
    agent.store("I keep bees.", user_id="noor")
    prompt = agent.select("When is standup?", also_from=["team"], heading="## Known")["prompt"]
    traces.flush()
    Trace.objects.all().delete()

    for text in (prompt, *prompt.splitlines()[1:], "- I keep bees."):
        agent.remember(text, force=True)

    assert "9:30" in prompt
    assert sorted(agent.texts(status="all")) == ["- I keep bees.", "I take minutes at standup."]


def test_a_key_can_mark_its_text_as_a_secret(agent):
    ordinary = {"issue_key": "PROJ-1234", "s3_key": "docs/report2024.pdf", "next_token": "page12"}

    assert agent.remember("plum-Kettle-58", key="router_password", force=True)["outcome"] == "secret"
    assert agent.remember("Kept in KeePass", key="password_manager", force=True, metadata=ordinary)["stored"]


def test_an_unreadable_script_is_stored_for_review(agent):
    memory = agent.remember("Έχω αλλεργία στα φιστίκια και δεν τρώω ψάρι.")["memory"]

    assert memory["status"] == "active"
    assert "could not read" in agent.memory(memory)["review"]


def test_a_batch_equals_the_same_writes_one_by_one(agent):
    texts = [
        "I live in Lisbon.",
        JUNK,
        FACT,
        FACT,
        "I no longer live in Lisbon, I moved to Oslo.",
        f"- {FACT}",
    ]

    def essence(result):
        return result["outcome"], result["durability"], [memory["text"] for memory in result["superseded"]]

    one_by_one = [essence(agent.remember(text, user_id="noor")) for text in texts]
    assert [essence(result) for result in agent.batch(texts)] == one_by_one
    assert agent.texts() == agent.texts(user_id="noor")


@pytest.mark.parametrize(
    ("second", "status"), [({"text": " "}, 422), ({"text": "Ghent", "key": "city"}, 409)]
)
def test_a_bad_item_fails_the_whole_batch_by_name(agent, second, status):
    agent.remember("Lives in Porto", key="city", pin=True)
    items = [{"user_id": "ilse", "text": FACT}, {"user_id": "ilse", **second}]
    response = agent.post("/memories/batch", items=items)

    assert response.status_code == status
    assert "items[1]" in response.json()["error"]["message"]
    assert agent.texts(status="all") == ["Lives in Porto"]


@settings(max_examples=30)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1).filter(str.strip))
def test_any_text_comes_back_verbatim(agent, text):
    user_id = uuid4().hex
    memory = agent.remember(text, user_id=user_id, pin=True)["memory"]

    assert agent.memory(memory)["text"] == text
    assert agent.texts(user_id=user_id) == agent.selected("anything", user_id=user_id) == [text]


@given(st.floats(0, 1), st.floats(0.01, 1))
def test_rounding_never_makes_a_reason_false(score, threshold):
    _, shown, sign, *_ = compared("Durability", score, "write", threshold).split()

    assert (float(shown) >= threshold) == (sign == ">=") == (score >= threshold)
