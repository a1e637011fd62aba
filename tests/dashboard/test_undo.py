"""The Activity page, and that undoing any action leaves the store as it was."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from memories import services
from memories.models import Correction, Memory, Owner, Review, Space
from memories.models.conversations import Capture
from memories.models.journal import Activity, Effect
from memories.services.base.telemetry import traces
from memories.services.curation import undo as undoing
from memories.services.store import batches
from tests.dashboard.support import act, doubt, listed, now, post, scored, start_run, store, toast, undo
from tests.support.background import run_due_jobs
from tests.support.storage import stored_anywhere

CAT, DOG, NUTS = "I have a cat called Miso.", "I have a dog.", "I am allergic to peanuts."
LEEDS, MOVED = "I live in Leeds.", "I no longer live in Leeds, I moved to Rotterdam."
TEXTS = [CAT, DOG, NUTS, LEEDS, MOVED, "I prefer green tea.", "Thanks!"]
NOT_RESTORED = ("revision", "updated_at", "compacted_by", "corrections_revision")


def everything():
    cells = {
        (model.__name__, row["id"], name): value
        for model in (Memory, Review, Correction, Capture, Space)
        for row in model.objects.values()
        for name, value in row.items()
        if name not in NOT_RESTORED
    }
    return cells | dict(Owner.objects.values_list("user_id", "active_count"))


def latest():
    return Activity.objects.order_by("created_at").last()


def undo_entry(client, activity):
    return post(client, f"/activity/{activity.pk}/undo/")


def any_action(client, chance):
    facts = list(Memory.objects.order_by("position", "owner"))
    some, one = chance.sample(facts, chance.randint(1, 5)), chance.choice([f for f in facts if f.is_active])
    match chance.choice(
        ["status"] * 5 + ["label", "label", "edit", "edit", "add", "review", "compact", "other"]
    ):
        case "status":
            act(
                client,
                chance.choice(["pin", "unpin", "evict", "restore", "restore", "store", "reject"]),
                *some,
            )
        case "label":
            do = chance.choice(["tag", "expire", "kind", "scope", "speaker"])
            values = {"expires_at": "2001-01-01T00:00", "kind": "safety", "scope": "work", "speaker": "Ada"}
            act(client, do, *some, tags=f"t{chance.randrange(3)}", **values)
        case "edit":
            post(
                client, f"/facts/{one.id}/edit/", text=chance.choice(TEXTS), scope=chance.choice(["", "work"])
            )
        case "add":
            options = {name: "on" for name in ("pin", "force") if chance.random() < 0.3}
            text, key = chance.choice(TEXTS), chance.choice(["", "pet"])
            post(client, "/facts/add/", text=text, key=key, user_id="ilse", **options)
        case "review" if "case" in (shown := client.get("/review/").context):
            post(client, shown["settle"], answer=chance.choice(shown["answers"]).name)
        case "compact":
            url = start_run(client)
            rows = client.get(url).context["rows"]
            post(client, f"{url}apply/", ids=[row.memory.id for row in rows if chance.random() < 0.6])
        case _ if correction := Correction.objects.order_by("pk").first():
            post(client, f"/corrections/{correction.pk}/withdraw/")
        case _:
            post(client, "/thresholds/settings/", write_threshold=chance.randint(40, 70) / 100)
    run_due_jobs()


@pytest.mark.parametrize("seed", range(4))
def test_any_actions_are_undone_in_turn_and_leave_the_store_as_it_was(access, operator, monkeypatch, seed):
    monkeypatch.setattr(batches, "FACTS_PER_TRANSACTION", 2)
    monkeypatch.setattr(undoing, "FACTS_PER_TRANSACTION", 2)
    for text in (CAT, DOG, "I have a parrot."):
        store(access, text, key="pet", metadata={"n": 1})
    store(access, NUTS, pin=True), store(access, CAT, user_id="omar")
    doubt(access, "My car is red.", "My car is blue."), doubt(access, "I swim.", "I go swimming.", 0.0, 0.8)
    store(access, LEEDS), scored(access, MOVED, 0.5), scored(access, "Thanks!", 0.1)
    run_due_jobs()
    chance, history = random.Random(seed), []
    for _ in range(20):
        before, last = everything(), latest()
        any_action(operator, chance)
        if latest() == last:
            assert everything() == before
        else:
            history.append((latest(), before))
    assert len(history) > 8
    for activity, before in reversed(history):
        assert "Skipped" not in toast(undo_entry(operator, activity))["message"], activity
        assert everything() == before, activity
    assert not Effect.objects.exists()


def test_undoing_an_edit_into_a_pinned_fact_leaves_the_pin(access, operator):
    store(access, NUTS, pin=True)
    typo = store(access, "I am allergic to peanuts,")
    before = everything()
    post(operator, f"/facts/{typo.id}/edit/", text=NUTS)
    assert listed(operator) == [NUTS]
    undo_entry(operator, latest())
    assert everything() == before


def test_undoing_store_anyway_brings_back_the_earlier_correction(access, operator):
    facts = store(access, CAT), store(access, NUTS)
    act(operator, "reject", *facts)
    before = everything()
    undo(operator, act(operator, "store", *facts))
    assert everything() == before
    assert list(Correction.objects.values_list("durable", flat=True)) == [False, False]


def test_an_edit_stays_whole_once_its_new_version_has_changed(access, operator):
    post(operator, f"/facts/{store(access, CAT).id}/edit/", text=DOG)
    services.set_pinned(access, Memory.objects.get(text=DOG).id)
    assert undo_entry(operator, latest()).status_code == 409
    assert listed(operator) == [DOG]


def test_what_an_undo_skipped_can_be_undone_later(access, operator):
    evicted = act(operator, "evict", store(access, CAT, key="pet"), store(access, NUTS))
    holder = store(access, DOG, key="pet")
    assert "Skipped 1 fact: Another fact holds its key" in toast(undo(operator, evicted))["message"]
    assert "Undo the rest" in operator.get("/activity/").text
    services.forget(access, holder.id)
    undo(operator, evicted)
    assert listed(operator) == [NUTS, CAT]


def test_an_added_fact_that_superseded_another_later_is_not_removed(access, operator):
    fact = store(access, CAT)
    added = post(operator, "/facts/add/", text=NUTS, user_id="ilse")
    services.replace(access, fact.id, NUTS)
    assert undo(operator, added).status_code == 409
    assert listed(operator) == [NUTS]


def test_an_undone_addition_is_no_longer_selected(access, operator):
    added = post(operator, "/facts/add/", text=NUTS, user_id="ilse", pin="on")
    assert services.select(access, "Dinner?", user_id="ilse").memories
    undo(operator, added)
    assert not services.select(access, "Dinner?", user_id="ilse").memories


def test_the_activity_page_says_who_did_what_and_keeps_nothing_of_an_erased_user(access, operator):
    fact, other = store(access, CAT, user_id="zanzibar"), store(access, NUTS)
    act(operator, "tag", fact, tags="timbuktu")
    assert operator.get(f"/activity/{latest().pk}/").context["rows"] == [(now(fact), ["tags"])]
    act(operator, "forget", other)
    assert undo_entry(operator, latest()).status_code == 409

    def entries(**query):
        return [
            (a.actor, a.summary, a.first_user)
            for a in operator.get("/activity/", query).context["page"].items
        ]

    forgot, tagged = (
        ("operator:mira", "Forgot 1 fact.", "ilse"),
        ("operator:mira", "Tagged 1 fact.", "zanzibar"),
    )
    assert (entries(), entries(user="zanzibar")) == ([forgot, tagged], [tagged])
    services.erase(access, "zanzibar")
    assert not stored_anywhere("zanzibar") and not stored_anywhere("timbuktu")

    Activity.objects.update(created_at=timezone.now() - timedelta(days=31))
    traces.prune()
    assert entries() == []
