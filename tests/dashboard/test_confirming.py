"""An action does what was shown, no more and no less."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from memories import services
from memories.models import Memory, Review, Space
from memories.models.conversations import Conversation
from memories.models.journal import Activity
from tests.dashboard.support import act, doubt, listed, now, post, scored, start_run, store, toast, undo
from tests.support.agent import ok

CAT, DOG, TEA = "I have a cat called Miso.", "I have a dog.", "I prefer green tea."
OLD, NEW = "I live in Lisbon.", "I no longer live in Lisbon, I moved to Rotterdam."


def say_yes(client, asked):
    form = {}
    for name, value in re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)">', asked.text):
        form.setdefault(name, []).append(value)
    return post(client, asked.wsgi_request.get_full_path(), **form)


def on_all_that_match(client, page, do, **fields):
    return act(
        client, do, url=page["act"], all_matching_at=page["seen_at"], total=page["listing"].total, **fields
    )


def test_forgetting_all_that_match_spares_what_an_agent_evicts_meanwhile(access, operator):
    store(access, CAT, key="pet"), store(access, DOG, key="pet"), store(access, TEA, key="drink")
    page = operator.get("/facts/?status=evicted").context
    store(access, "I prefer coffee.", key="drink")
    asked = on_all_that_match(operator, page, "forget", ask="yes")
    assert (
        "Forget 1 fact?" in asked.text
        and "In the space default: ilse (1)" in asked.text
        and CAT in asked.text
    )
    store(access, "I have a parrot.", key="pet")
    assert toast(say_yes(operator, asked))["message"] == "Forgot 1 fact."
    assert listed(operator, status="evicted") == [TEA, DOG]


def test_a_fact_pinned_while_the_question_is_open_brings_the_question_back(access, operator):
    edited = services.replace(access, store(access, CAT).id, DOG)
    asked = act(operator, "forget", edited, ask="yes")
    assert "It also removes 1 other fact" in asked.text and CAT in asked.text
    services.set_pinned(access, edited.id)
    again = say_yes(operator, asked)
    assert "Things have changed" in again.text and "That includes 1 pinned fact." in again.text
    assert Memory.objects.count() == 2
    assert toast(say_yes(operator, again))["message"] == "Forgot 2 facts."


def test_the_question_names_a_restatement_that_would_go_too(access, operator):
    fact = store(access, "I am a vegetarian.")
    asked = act(operator, "forget", fact, ask="yes")
    store(access, "I am a vegetarian!")
    again = say_yes(operator, asked)
    assert "Things have changed" in again.text and "I am a vegetarian!" in again.text
    assert toast(say_yes(operator, again))["message"] == "Forgot 2 facts."


def test_all_that_match_says_what_it_left_out_and_never_takes_more(access, operator):
    cat, _ = store(access, CAT), store(access, TEA)
    page = operator.get("/facts/").context
    services.update(access, cat.id, tags=["pets"])
    assert "Left out 1 fact that changed" in toast(on_all_that_match(operator, page, "evict"))["message"]

    page = operator.get("/facts/").context
    Memory.objects.filter(id=store(access, DOG).id).update(
        created_at="2020-01-01T00:00Z", updated_at="2020-01-01T00:00Z"
    )
    assert on_all_that_match(operator, page, "evict").status_code == 409
    assert listed(operator) == [CAT, DOG]


def test_restoring_facts_that_share_a_key_says_what_happened(access, operator):
    *evicted, _ = (store(access, f"I have {count} cats.", key="pet") for count in range(2, 6))
    assert toast(act(operator, "restore", *evicted))["message"] == (
        "Restored 1 fact. Skipped 2 facts: A newer one of them has the same key. "
        "Evicted 1 fact that held the same key."
    )
    assert listed(operator) == ["I have 4 cats."]


def test_a_dry_run_is_stale_once_the_threshold_has_moved(access, operator):
    old, _ = store(access, OLD), store(access, NEW)
    url = start_run(operator)
    post(operator, "/thresholds/settings/", evict_threshold=0.1)
    refused = post(operator, f"{url}apply/", ids=[old.id])
    assert (refused.status_code, "stale" in refused.text, now(old).status) == (409, True, "active")


def test_applying_does_nothing_that_the_dry_run_did_not_list(access, operator):
    old, _ = store(access, OLD, tags=["a"]), store(access, NEW, tags=["b"])
    voucher = store(access, "The voucher is valid.", expires_at="2999-01-01T00:00Z")
    url = start_run(operator)
    assert [row.proposal.action for row in operator.get(url).context["rows"]] == ["flag"]
    services.update(access, old.id, tags=[])
    services.update(access, voucher.id, expires_at="2020-01-01T00:00Z")
    post(operator, f"{url}apply/", ids=[old.id])
    assert operator.get(url).context["run"].stage == "applied"
    assert Memory.objects.active().count() == 3


def test_a_dry_run_lists_the_cases_it_would_open_and_undo_closes_them(access, operator):
    store(access, "I am a vegetarian."), store(access, "I'm a vegetarian.")
    url = start_run(operator)
    (row,) = operator.get(url).context["rows"]
    assert (row.proposal.action, row.memory.text) == ("duplicate", "I'm a vegetarian.")
    post(operator, f"{url}apply/", ids=[row.memory.id])
    assert Review.objects.open().count() == 1
    post(operator, f"/activity/{Activity.objects.get().pk}/undo/")
    assert not Review.objects.exists()


def test_a_fact_unticked_as_still_true_outlasts_the_next_compaction(access, operator):
    (
        store(access, OLD),
        store(access, NEW),
        store(access, "The voucher is valid.", expires_at="2020-01-01T00:00Z"),
    )
    url = start_run(operator)
    assert len(operator.get(url).context["rows"]) == 2
    post(operator, f"{url}apply/")
    compaction = services.compact(access, user_id="ilse")
    assert (compaction.evicted, compaction.flagged, Memory.objects.active().count()) == ([], [], 3)


def test_store_anyway_settles_the_fact_that_it_updates(access, operator):
    old, new = store(access, OLD), scored(access, NEW, 0.5)
    page = operator.get("/review/")
    assert f"/facts/{new.id}/neighbours/" in page.text
    assert OLD in operator.get(f"/facts/{new.id}/neighbours/").text
    stored = post(operator, page.context["settle"], answer="store")
    assert "Evicted 1 fact that it outdates." in toast(stored)["message"]
    assert str(now(old).superseded_by_id) == new.id
    undo(operator, stored)
    assert listed(operator) == [OLD]


def test_a_case_settled_in_another_tab_leaves_this_one(access, operator):
    doubt(access, OLD, NEW)
    url = operator.get("/review/").context["settle"]
    post(operator, url, answer="both")
    assert "changed" in post(operator, url, answer="new")["HX-Trigger"]


def test_a_retention_says_what_it_deletes_and_asks(access, agent, operator):
    def idle(name):
        ok(
            agent.post(
                f"/conversations/{name}/messages",
                user_id="ilse",
                messages=[{"role": "user", "content": "Hi"}],
            )
        )
        Conversation.objects.update(updated_at=timezone.now() - timedelta(days=40))

    idle("first")
    asked = post(operator, "/thresholds/settings/", retention_days=30, write_threshold=0.7)
    assert "deletes 1 conversation " in asked.text and "ilse (1)" in asked.text
    idle("second")
    again = say_yes(operator, asked)
    assert "deletes 2 conversations" in again.text
    assert Space.objects.values_list("retention_days", "write_threshold").get() == (None, 0.6)
    say_yes(operator, again)
    assert Space.objects.values_list("retention_days", "write_threshold").get() == (30, 0.7)

    lifted = post(operator, "/thresholds/settings/", retention_days="")
    assert undo(operator, lifted).status_code == 409


def test_an_old_tab_saves_only_what_was_changed_in_it(access, operator):
    post(operator, "/thresholds/settings/", write_threshold=0.7)
    post(operator, "/thresholds/settings/", write_threshold=0.6, was_write_threshold=0.6, evict_threshold=0.5)
    assert Space.objects.values_list("write_threshold", "evict_threshold").get() == (0.7, 0.5)


@pytest.mark.parametrize("threshold", [0.8, 1])
def test_a_threshold_links_to_exactly_the_facts_that_it_counts(access, operator, threshold):
    scored(access, CAT, 0.7), scored(access, TEA, 1.0)
    services.set_pinned(access, scored(access, DOG, 0.7).id)
    shown = operator.get("/thresholds/flips/", {"score": "durability", "value": threshold}).context
    assert shown["flips"].count == operator.get(shown["everything"]).context["listing"].total == 1
