"""`GET /memories?q=`, and the index behind it."""

import pytest
from django.db import connection

from memories.models import Memory, Owner, memory
from memories.models.spellings import Spelling
from tests.support.agent import ok
from tests.support.storage import stored_anywhere

FACTS = [
    "I meet Jo at the Café in Zürich.",
    "I don’t eat STRAßE pretzels.",
    "Ticket KLM-4821 belongs to Cleo.",
    "I write C++ on 100% of days.",
    "我对芒果过敏",
    "Я живу в Казани",
]


@pytest.mark.parametrize("rare_word", [0, memory.RARE_WORD], ids=["common", "rare"])
def test_words_are_found_however_they_are_spelt(agent, monkeypatch, rare_word):
    monkeypatch.setattr(memory, "RARE_WORD", rare_word)
    agent.batch(FACTS, force=True)
    agent.batch(FACTS, force=True, user_id="noor")
    queries = [
        ("cafe", "zurich CAFÉ", "zur"),
        ("don't", "dont", "strasse"),
        ("klm4821", "KLM-4821", "4821 cleo"),
        ("c++", "%", "100%"),
        ("芒果", "敏", "对芒果过"),
        ("казани", "КАЗАН"),
    ]
    for fact, spellings in zip(FACTS, queries, strict=True):
        assert {q: agent.texts(q=q) for q in spellings} == {q: [fact] for q in spellings}
    assert agent.texts(q="cafe cleo") == agent.texts(q="_") == agent.texts(q="果芒") == []


def test_a_lead_in_and_a_speaker_are_searched_too(agent):
    agent.store("yes", lead_in="Are you vegetarian?", speaker="Annika")
    assert agent.texts(q="vegetarian annika") == ["yes"]


def test_forgetting_and_erasing_leave_no_word(agent):
    fact = agent.store("I keep a Zither.")
    agent.store("I keep a Theremin.", user_id="noor")
    assert stored_anywhere("zither") or connection.vendor != "sqlite"
    ok(agent.delete(f"/memories/{fact['id']}"))
    ok(agent.post("/erase", user_id="noor"))
    assert not Spelling.objects.exists()
    assert not stored_anywhere("zither") and not stored_anywhere("theremin")


def test_a_rare_word_is_found_without_a_scan_of_the_users_facts(agent):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL rightly scans a table this small.")
    agent.batch([f"Ledger {number} is closed." for number in range(40)], force=True)
    found = (
        Memory.objects.containing("ledger", list(Owner.objects.all())).active().order_by("created_at", "id")
    )
    plan = found[:51].explain()
    assert "(id=?)" in plan and "SCAN" not in plan
