"""The evict gate and scheduled expiry, through the API, with the local judge."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memories.models import Memory, Space
from memories.services.background.upkeep import upkeep
from tests.support.agent import ok

OLD = "I live in Lisbon."
CORRECTION = "I no longer live in Lisbon, I moved to Oslo."


def ids(memories):
    return [memory["id"] for memory in memories]


def test_a_newer_fact_evicts_and_is_linked(agent):
    old, other, new = (agent.store(text) for text in (OLD, "I play the cello.", CORRECTION))
    result = agent.compact()

    assert [(memory["id"], memory["superseded_by"]) for memory in result["evicted"]] == [
        (old["id"], new["id"])
    ]
    assert sorted(result["kept"]) == sorted(ids([other, new]))
    assert result["eviction_scores"][old["id"]] >= 0.6 > result["eviction_scores"][other["id"]]
    assert OLD not in agent.selected("Where do I live?")


def test_a_later_arrival_is_compared_with_what_was_compacted(agent):
    old = agent.store(OLD)
    agent.compact()
    agent.store(CORRECTION)

    assert ids(agent.compact()["evicted"]) == [old["id"]]


def test_an_unpinned_fact_meets_what_arrived_while_it_was_pinned(agent):
    old = agent.store(OLD)
    agent.compact()
    ok(agent.patch(f"/memories/{old['id']}", pinned=True))
    agent.store(CORRECTION)
    agent.compact()
    ok(agent.patch(f"/memories/{old['id']}", pinned=False))

    assert ids(agent.compact()["evicted"]) == [old["id"]]


def test_a_dry_run_changes_nothing(agent, new_agent):
    old, _ = agent.store(OLD), agent.store(CORRECTION)

    assert ids(new_agent(read_only=True).compact(dry_run=True)["evicted"]) == [old["id"]]
    assert agent.memory(old) == old


def test_a_correction_buried_in_the_state_is_found(agent):
    old = agent.store(OLD)
    message = f"Thanks for the recipe, it turned out well. {CORRECTION} Can you suggest a film for tonight?"

    assert agent.compact(state=[{"role": "assistant", "content": message}])["evicted"] == []
    assert ids(agent.compact(state=[{"role": "user", "content": message}])["evicted"]) == [old["id"]]


def test_a_change_taken_back_later_in_the_state_does_not_evict(agent):
    agent.store(OLD)

    assert agent.compact(state=f"{CORRECTION} Sorry, that was a joke. {OLD}")["evicted"] == []


@pytest.mark.parametrize("by_state", [False, True])
def test_a_restored_fact_does_not_meet_the_same_verdict(agent, by_state):
    old = agent.store(OLD)
    options = {"state": CORRECTION} if by_state else {}
    if not by_state:
        agent.store(CORRECTION)
    assert ids(agent.compact(**options)["evicted"]) == [old["id"]]

    restored = ok(agent.post(f"/memories/{old['id']}/restore"))
    again = agent.compact(**options)
    assert (restored["status"], restored["superseded_by"], restored["review"]) == ("active", None, None)
    assert (again["evicted"], again["flagged"]) == ([], [])


def test_a_pin_is_never_judged(agent):
    pin = agent.remember(OLD, pin=True, expires_at="2001-01-01T00:00:00Z")["memory"]
    agent.remember(CORRECTION)
    result = agent.compact(state=CORRECTION)

    assert pin["id"] in result["kept"]
    assert pin["id"] not in result["eviction_scores"]


def test_a_doubtful_fact_is_flagged_and_ranks_below_its_successor(agent):
    Space.objects.update(evict_threshold=1.0)
    old, new = agent.store(OLD), agent.store(CORRECTION)

    assert ids(agent.compact()["flagged"]) == [old["id"]]
    assert agent.selected(OLD) == [CORRECTION, OLD]
    ok(agent.delete(f"/memories/{new['id']}"))
    assert agent.memory(old)["review"] is None


def test_expired_facts_go_and_come_back_without_their_expiry(agent):
    expired = agent.store("The guest room is taken.", expires_at="2001-01-01T00:00:00Z")

    assert ids(agent.compact()["evicted"]) == [expired["id"]]
    assert ok(agent.post(f"/memories/{expired['id']}/restore"))["expires_at"] is None


def test_upkeep_evicts_the_expired_and_drops_old_rejections(agent):
    agent.store("The guest room is taken.", expires_at="2001-01-01T00:00:00Z")
    agent.remember("ok thanks")
    long_ago = timezone.now() - timedelta(days=31)
    Memory.objects.update(created_at=long_ago, updated_at=long_ago)
    agent.remember("hello there")
    upkeep()

    assert agent.texts(status="evicted") == ["The guest room is taken."]
    assert agent.texts(status="rejected") == ["hello there"]
