"""Each pair of actions is tried at its worst moment, while the judge is being asked, and in a free race."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from memories.models import Memory, Owner
from tests.support.agent import ok
from tests.support.crashing import later_versions_supersede
from tests.support.storage import stored_anywhere


def together(*actions):
    start = threading.Barrier(len(actions))

    def run(action):
        start.wait()
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def while_judging(jev, slow, meanwhile, *, when=lambda request: True):
    """Run `meanwhile` from start to end while `slow` is waiting for the judge."""
    asked, answer = threading.Event(), threading.Event()

    def hold(request):
        if when(request):
            asked.set()
            answer.wait()

    def interrupt():
        try:
            assert asked.wait(60)
            return meanwhile()
        finally:
            answer.set()

    jev.on_request = hold
    return together(slow, interrupt)


def outdated(agent, subject):
    old, _ = (agent.store(f"{subject} is at version {version}") for version in "12")
    return old


def import_notes(agent, count, **options):
    file = "\n".join(json.dumps({"text": f"Imported zither note {number}"}) for number in range(count))
    return ok(agent.http.post("/import", params={"user_id": "ilse", **options}, content=file))


def test_a_fact_pinned_while_it_is_being_judged_stays(agent, jev):
    jev.supersedes = later_versions_supersede
    pinned, other = outdated(agent, "The roster"), outdated(agent, "The menu")

    compaction, _ = while_judging(
        jev, agent.compact, lambda: ok(agent.patch(f"/memories/{pinned['id']}", pinned=True))
    )

    assert [memory["id"] for memory in compaction["evicted"]] == [other["id"]]
    assert agent.selected("anything", token_budget=0) == [pinned["text"]]


def test_either_the_pin_or_the_compaction_wins_whole(agent, jev):
    jev.supersedes = later_versions_supersede
    for number in range(8):
        old = outdated(agent, f"Plan {number}")

        compaction, pin = together(
            agent.compact, lambda old=old: agent.patch(f"/memories/{old['id']}", pinned=True)
        )

        now = agent.memory(old)
        outcome = (pin.status_code, now["status"], now["pinned"], len(compaction["evicted"]))
        assert outcome in [(200, "active", True, 0), (409, "evicted", False, 1)]


def test_a_select_that_overlaps_forgetting_leaves_no_copy(agent, jev):
    memory = agent.store("Plays the zither on Sundays")

    while_judging(
        jev,
        lambda: agent.select("What happens on Sundays?"),
        lambda: ok(agent.delete(f"/memories/{memory['id']}")),
    )

    assert agent.selected("What happens on Sundays?") == []
    assert not stored_anywhere("zither")


def test_no_select_that_starts_after_forgetting_returns_the_fact(agent):
    memories = [result["memory"] for result in agent.batch([f"Zither {n}" for n in range(5)], pin=True)]
    forgotten, finished = set(), threading.Event()

    def forget():
        try:
            for memory in memories:
                ok(agent.delete(f"/memories/{memory['id']}"))
                forgotten.add(memory["text"])
        finally:
            finished.set()

    def select():
        while not finished.wait(0.005):
            assert forgotten.copy().isdisjoint(agent.selected("music"))

    together(forget, select, select)

    assert agent.selected("music") == []
    assert not stored_anywhere("Zither")


def test_an_import_does_not_bring_back_a_user_erased_halfway(agent, jev):
    def erase():
        return ok(agent.post("/erase", user_id="ilse"))

    def is_second_batch(request):
        return "Imported zither note 105" in request.facts

    report, erased = while_judging(jev, lambda: import_notes(agent, 110), erase, when=is_second_batch)

    assert report["stored"] == erased["facts"] == 100
    assert [row["kind"] for row in report["skipped"]] == ["refused"] * 10
    assert not Owner.objects.exists() and not stored_anywhere("zither")


def test_every_imported_fact_is_either_erased_or_kept(agent):
    for _ in range(5):
        agent.store("Keeps bees")

        report, erased = together(
            lambda: import_notes(agent, 5, force=True), lambda: ok(agent.post("/erase", user_id="ilse"))
        )

        assert 1 + report["stored"] == erased["facts"] + Memory.objects.count()
        assert Memory.objects.count() in (0, 5)
        ok(agent.post("/erase", user_id="ilse"))
