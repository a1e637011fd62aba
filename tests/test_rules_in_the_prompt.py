"""Rules and safety facts reach the prompt without a pin, and scores don't depend on the budget."""

import json
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memories.packing import DEFAULT_HEADING, Item, pack
from tests.support.agent import ok

FILLER = (Path(__file__).parent.parent / "benchmarks/cases/needs-filler.txt").read_text().splitlines()
RULE = "Always answer me in British English."
ALLERGY = "I am severely allergic to shellfish."


def load(agent, texts, kind="fact", **fields):
    """Store facts as an export holds them, with their kinds already judged."""
    shared = {"user_id": "ilse", "kind": kind, "for_every_reply": kind == "rule", "is_dated": False, **fields}
    lines = [{"format": "jevmemory", "version": 2}, *({"text": text, **shared} for text in texts)]
    assert ok(agent.http.post("/import", content="\n".join(map(json.dumps, lines))))["stored"] == len(texts)


def reasons(agent, state, **options):
    result = agent.select(state, **options)
    return {fact["text"]: result["reasons"][fact["id"]] for fact in result["memories"]}


@pytest.fixture
def crowded(agent):
    load(agent, FILLER[:100])
    return agent


def test_a_rule_for_every_reply_is_selected_whatever_the_turn(crowded):
    load(crowded, [RULE], "rule")
    for options in ({}, {"token_budget": 60}, {"limit": 3}, {"min_score": 0, "token_budget": 120}):
        assert RULE in crowded.selected("Explain how vaccines work.", **options)
    assert reasons(crowded, "Explain how vaccines work.", min_score=0.9) == {RULE: "rule"}
    context = ok(crowded.post("/conversations/new/context", user_id="ilse", input="Explain vaccines."))
    assert RULE in context["layers"]["working_memory"]["prompt"]


def test_a_safety_fact_needs_only_a_faint_match_and_no_place_on_the_shortlist(agent):
    load(agent, [f"Paella recipe {n} is in my seafood cookbook." for n in range(120)])
    agent.store(ALLERGY, kind="safety")
    turn = "Which seafood paella recipe is in my cookbook?"
    assert ALLERGY in agent.selected(turn, token_budget=120)
    score = next(
        s for id_, s in agent.select(turn)["scores"].items() if agent.memory({"id": id_})["kind"] == "safety"
    )
    assert reasons(agent, turn, min_score=min(1, score + 0.05))[ALLERGY] == "may_apply"
    assert ALLERGY not in agent.selected("What is 17 times 23?")


def test_of_hundreds_of_rules_those_that_fit_the_turn_are_selected(agent):
    load(agent, [f"Always cite ledger {n} in a footnote." for n in range(300)], "rule")
    load(agent, ["Always give oven temperatures in Celsius."], "rule")
    result = agent.select("How hot should the oven be for bread?", token_budget=120)
    assert result["memories"][0]["text"] == "Always give oven temperatures in Celsius."
    assert result["prompt_tokens"] <= 120


def test_rules_obey_scopes_filters_and_expiry_and_are_in_the_profile(agent):
    load(agent, [RULE], "rule", scope="a")
    load(agent, ["Always sign off as Max."], "rule", expires_at="2001-01-01T00:00:00Z")
    assert agent.selected("What is 17 times 23?", scope="a") == [RULE]
    assert agent.selected("What is 17 times 23?", scope="b") == []
    assert agent.selected("What is 17 times 23?", tags=["maths"]) == []
    agent.store(ALLERGY, kind="safety")
    profile = ok(agent.get("/profile", user_id="ilse"))
    assert [[fact["text"] for fact in profile[name]] for name in ("rules", "safety")] == [[RULE], [ALLERGY]]
    assert ok(agent.get("/profile", user_id="ilse", scope="b"))["rules"] == []


@given(
    st.lists(st.tuples(st.integers(1, 60), st.floats(0, 1), *[st.booleans()] * 2), max_size=30),
    st.integers(0, 400),
)
def test_unnamed_rules_take_at_most_a_third_of_the_budget(rows, budget):
    items = [
        Item(str(n), "x" * length, score, False, score >= 0.5, standing or score < 0.5, always)
        for n, (length, score, standing, always) in enumerate(rows)
    ]
    packed = pack(items, budget=budget, limit=None, heading=DEFAULT_HEADING, estimate=len)
    assert packed.prompt_tokens <= budget
    assert sum(len(f"\n- {item.text}") for item in packed.selected if not item.relevant) <= budget / 3


def test_no_score_depends_on_the_budget_or_the_limit(agent):
    chance = random.Random(0)
    for kind, texts in (("fact", FILLER[:200]), ("safety", FILLER[200:])):
        load(agent, texts, kind, source="notes")
    for turn in chance.sample(FILLER, 8):
        widest = agent.select(turn, token_budget=100_000, min_score=0)
        for options in ({"token_budget": chance.randrange(4_000)}, {"limit": chance.randrange(1, 200)}, {}):
            result = agent.select(turn, min_score=0, **options)
            assert result["scores"] == {id_: widest["scores"][id_] for id_ in result["scores"]}
            assert result["memories"][0] == widest["memories"][0]


def test_no_fact_is_selected_for_sitting_near_relevant_ones(agent):
    facts = ["I prefer aisle seats on flights.", "My daughter loves astronomy.", "I drive a Skoda."]
    facts += ["My budget for hotels is 180 euros a night.", "I use Neovim.", "I eat vegetarian meals."]
    agent.batch(facts, force=True, kind="fact", source="chat")
    agent.batch(facts, force=True, kind="fact", user_id="apart")
    turn = "Book me a flight and a hotel for the conference, with meals I can eat."
    assert set(agent.selected(turn)) <= set(agent.selected(turn, user_id="apart"))


def test_a_code_is_found_however_it_is_written(crowded):
    crowded.store("Ticket KLM-4821 belongs to Cleo.")
    assert crowded.selected("klm4821")[0] == "Ticket KLM-4821 belongs to Cleo."


def test_a_question_about_a_speaker_prefers_what_they_said(agent):
    for speaker in ("Annika", "Bodhi"):
        agent.store("I drink green tea.", speaker=speaker)
    assert agent.select("What does Annika drink?")["memories"][0]["speaker"] == "Annika"


def test_the_preview_says_why_and_equals_select_at_any_budget(crowded, operator):
    load(crowded, ["Always use tabs."], "rule")
    turn, saved = "Where do I live?", {}
    for budget in (3_000, 40, 900):
        page = operator.post(
            "/preview/fit/", {"user_id": "ilse", "state": turn, "token_budget": budget, **saved}
        )
        assert page.context["selection"].prompt == crowded.select(turn, token_budget=budget)["prompt"]
        assert "Relevant to the turn" in page.text
        saved = {"refit": "1", "saved_scores": page.context["saved_scores"]}
    strict = {"user_id": "ilse", "state": turn, "options": '{"min_score": 0.9}'}
    assert "A rule for every reply" in operator.post("/preview/fit/", strict).text


@pytest.mark.parametrize(
    ("fact", "turn"),
    [
        ("User is severely allergic to shellfish.", "order me some pad thai"),
        ("User is severely allergic to shellfish.", "whats a good paella recipe"),
        ("User does not drive.", "best way to get to the lake district for the weekend"),
        (RULE, "Explain how vaccines work."),
        ("Never push to a remote without asking me first.", "Fix the failing date parser and wrap up."),
    ],
)
def test_what_a_turn_needs_but_does_not_name_is_in_the_prompt(crowded, fact, turn):
    crowded.store(fact)
    assert fact in crowded.selected(turn, token_budget=120)
