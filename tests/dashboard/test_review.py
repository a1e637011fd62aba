"""The review queue, compaction runs, thresholds and corrections."""

from datetime import timedelta

import pytest
from django.utils import timezone

from memories import services
from memories.judges.base import Relation
from memories.models import Correction, Review
from memories.models.activity import CompactionRun
from memories.services.curation import runs
from memories.services.gates.neighbours import act_on
from memories.services.store.change import changing
from tests.dashboard.support import act, doubt, listed, now, post, scored, start_run, store, toast, undo
from tests.support.background import run_due_jobs
from tests.support.storage import stored_anywhere

OLD, NEW = "I live in Lisbon.", "I no longer live in Lisbon, I moved to Rotterdam."


def answer(client, name):
    return post(client, client.get("/review/").context["settle"], answer=name)


def waiting(client):
    return client.get("/review/").context["queue"].total


def test_the_most_doubtful_case_comes_first_and_skipping_wraps_around(access, operator):
    doubt(access, "I own a kayak.", "I own a canoe.", supersedes=0.35)
    scored(access, "I might take up pottery.", 0.58)
    doubt(access, OLD, NEW, supersedes=0.5)
    shown = [operator.get(f"/review/?skipped={n}").context["case"].memory.text for n in range(4)]
    assert shown == ["I might take up pottery.", OLD, "I own a kayak.", "I might take up pottery."]


@pytest.mark.parametrize("scores", [{"supersedes": 0.45}, {"supersedes": 0.0, "restates": 0.8}])
@pytest.mark.parametrize(("name", "left"), [("both", [NEW, OLD]), ("new", [NEW]), ("old", [OLD])])
def test_settling_a_pair_and_undoing_it(access, operator, scores, name, left):
    old, _ = doubt(access, OLD, NEW, **scores)
    flag = now(old).review
    settled = answer(operator, name)
    assert (listed(operator), waiting(operator), now(old).review) == (left, 0, "")
    undo(operator, settled)
    assert (listed(operator), waiting(operator), now(old).review) == ([NEW, OLD], 1, flag)


def test_a_settled_pair_never_returns_as_either_kind(access, operator):
    facts = doubt(access, OLD, NEW)
    url = operator.get("/review/").context["settle"]
    post(operator, url, answer="both")
    assert post(operator, url, answer="new").status_code == 409
    assert services.compact(access, user_id="ilse").evicted == []
    with changing(access, ["ilse"]) as change:
        older, newer = change.by_id(fact.id for fact in facts).values()
        act_on(change, older, newer, Relation(0.0, 0.9), cause=newer.digest, judge="test")
    assert (waiting(operator), listed(operator)) == (0, [NEW, OLD])


def test_keeping_the_old_fact_never_evicts_a_pinned_new_one(access, operator):
    _, new = doubt(access, OLD, NEW)
    act(operator, "pin", new)
    assert answer(operator, "old").status_code == 409
    assert waiting(operator) == 1


@pytest.mark.parametrize(
    ("name", "status", "corrections"), [("store", "active", 1), ("reject", "rejected", 0)]
)
def test_settling_a_borderline_rejection(access, operator, name, status, corrections):
    fact = scored(access, "I might take up pottery.", 0.5)
    settled = answer(operator, name)
    assert (now(fact).status, Correction.objects.count(), waiting(operator)) == (status, corrections, 0)
    undo(operator, settled)
    assert (now(fact).status, Correction.objects.count(), waiting(operator)) == ("rejected", 0, 1)


def expired(access, text):
    return store(access, text, expires_at=timezone.now() - timedelta(days=1))


def test_a_run_applies_only_what_is_ticked_and_undoes_as_a_whole(access, operator):
    old, _ = store(access, OLD), store(access, NEW)
    lapsed, spared, pinned = (expired(access, f"Voucher {letter} is valid.") for letter in "ABC")
    url = start_run(operator)
    everything = listed(operator)
    assert {row.memory.text for row in operator.get(url).context["rows"]} == set(everything) - {NEW}

    act(operator, "pin", pinned)
    post(operator, f"{url}apply/", ids=[old.id, lapsed.id, pinned.id])
    assert listed(operator) == [pinned.text, spared.text, NEW]
    assert post(operator, f"{url}apply/", ids=[spared.id]).status_code == 409

    post(operator, f"/activity/{CompactionRun.objects.get().pk}/undo/")
    assert listed(operator) == everything
    assert not Review.objects.open().filter(kind="stale").exists()
    assert OLD in [row.memory.text for row in operator.get(start_run(operator)).context["rows"]]


def test_a_long_run_goes_to_the_background(access, operator, monkeypatch):
    monkeypatch.setattr(runs, "MOST_FACTS_IN_REQUEST", 0)
    fact = expired(access, "The voucher is valid.")
    url = start_run(operator, state="The word is zanzibar.")
    assert "Judging in the background" in operator.get(url).text
    run_due_jobs()
    post(operator, f"{url}apply/", ids=[fact.id])
    assert "Applying in the background" in operator.get(url).text
    run_due_jobs()
    assert (now(fact).status, CompactionRun.objects.get().stage) == ("evicted", "applied")
    services.forget(access, fact.id)
    assert operator.get(url).context["rows"] == []


def test_forgetting_reaches_the_state_of_a_waiting_run(access, operator, monkeypatch):
    monkeypatch.setattr(runs, "MOST_FACTS_IN_REQUEST", 0)
    fact = store(access, "The word is zanzibar.")
    url = start_run(operator, state=fact.text)
    services.forget(access, fact.id)
    assert not stored_anywhere("zanzibar")
    assert "The run stopped" in operator.get(url).text


def test_a_threshold_shows_what_would_flip_and_changes_nothing_until_saved(access, operator):
    for score in (0.2, 0.5, 0.6, 0.7, 0.8):
        scored(access, f"Scored {score}.", score)
    doubt(access, OLD, NEW, supersedes=0.45)

    def flipped(score, value):
        flips = operator.get("/thresholds/flips/", {"score": score, "value": value}).context["flips"]
        return flips.instead, [example.memory.text for example in flips.examples]

    assert flipped("durability", 0.8) == ("rejected", ["Scored 0.7.", "Scored 0.6."])
    assert flipped("durability", 0.5) == ("active", ["Scored 0.5."])
    assert flipped("eviction", 0.4) == ("evicted", [OLD])
    assert services.Access.to_space().space.write_threshold == 0.6
    toast(post(operator, "/thresholds/settings/", write_threshold=0.8))
    assert services.Access.to_space().space.write_threshold == 0.8


def test_settings_are_checked_before_any_is_saved(access, operator):
    assert post(operator, "/thresholds/settings/", min_score="0.4", max_sessions="0").status_code == 422
    assert post(operator, "/thresholds/settings/", evict_threshold="0.001").status_code == 422
    toast(post(operator, "/thresholds/settings/", summary_threshold="", retention_days="30", name="other"))
    space = services.Access.to_space().space
    assert (space.pk, space.min_score, space.summary_threshold, space.retention_days) == (
        access.space.pk,
        None,
        None,
        30,
    )


def test_corrections_move_the_gate_until_they_are_withdrawn(access, operator):
    sizes = [f"My shoe size is {size}." for size in (38, 40, 41, 43, 44)]
    act(operator, "reject", *(store(access, text, user_id=text) for text in sizes))
    taught = post(operator, "/facts/add/", text="My shoe size is 39.", user_id="omar")
    assert taught.context["result"].outcome == "rejected"
    assert "/corrections/?space=default&amp;id=" in taught.text

    for correction in operator.get("/corrections/").context["page"].items:
        toast(post(operator, f"/corrections/{correction.pk}/withdraw/"))
    assert post(operator, "/facts/add/", text="My shoe size is 39.", user_id="omar").context["result"].stored
