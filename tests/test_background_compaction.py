"""A large store is compacted in steps, by a job that a program can follow."""

import pytest
from django.utils import timezone

from memories import limits
from memories.models import Job
from memories.services import compact
from memories.services.base import jobs
from memories.services.curation import runs
from tests.support.agent import ok, refusal
from tests.support.background import run_due_jobs
from tests.support.jev_server import JevServer

OLD = ["I live in Leeds.", "I work as a nurse.", "I drive a Fiat."]
NEW = ["I live in York.", "I work as a teacher.", "I drive a Volvo."]
OTHERS = ["Keeps bees", "Plays the oboe", "Is allergic to peanuts", "Cycles to work"]


@pytest.fixture(autouse=True)
def jev(configure):
    with JevServer() as server:
        server.supersedes = lambda old, new: 0.95 if (old, new) in zip(OLD, NEW, strict=True) else 0.02
        configure(**server.environ)
        yield server


@pytest.fixture
def ids(agent, monkeypatch):
    """A store that counts as large, and whose job saves its place after every three facts."""
    monkeypatch.setattr(limits, "COMPACTED_AT_ONCE", 3)
    for name, value in {"FACTS_PER_STEP": 3, "SURVEY_MS": 0, "MOST_FACTS_IN_REQUEST": 0}.items():
        monkeypatch.setattr(runs, name, value)
    results = agent.batch([*OLD, *OTHERS, *NEW], force=True)
    return {result["memory"]["text"]: result["memory"]["id"] for result in results}


def start(agent, **options):
    started = agent.post("/compactions", user_id="ilse", **options)
    assert started.status_code == 202, started.text
    return lambda: ok(agent.get(f"/compactions/{started.json()['id']}"))


def test_progress_rises_until_the_stale_facts_are_evicted(agent, ids):
    too_large = agent.post("/compact", user_id="ilse")
    assert refusal(too_large) == (413, "LIMIT_EXCEEDED") and "/compactions" in too_large.text

    status, progress = start(agent), []
    assert refusal(agent.post("/compactions", user_id="ilse")) == (409, "CONFLICT")
    while status()["state"] == "running":
        jobs.run(jobs.claim())
        progress.append((status()["done"], status()["total"]))

    assert progress == [(3, 10), (6, 10), (9, 10), (10, 10), (10, 10)]
    assert status()["is_applied"] and set(status()["evicted"]) == {ids[text] for text in OLD}
    assert agent.texts() == [*OTHERS, *NEW]
    assert agent.compact()["usage"]["calls"] == 0


def test_a_dry_run_changes_nothing(agent, ids):
    before, status = agent.get("/export").text, start(agent, dry_run=True)

    run_due_jobs()

    assert (status()["state"], status()["is_applied"], len(status()["evicted"])) == ("done", False, 3)
    assert agent.get("/export").text == before


def test_another_worker_resumes_where_a_dead_one_saved_its_place(agent, ids):
    status = start(agent)
    jobs.run(jobs.claim())
    jobs.run(jobs.claim())
    jobs.claim()
    Job.objects.update(due_at=timezone.now())

    jobs.run(jobs.claim())

    assert status()["done"] == 9
    run_due_jobs()
    assert agent.texts() == [*OTHERS, *NEW]


def test_what_changes_between_steps_is_respected(agent, ids):
    status = start(agent)
    jobs.run(jobs.claim())
    ok(agent.patch(f"/memories/{ids[OLD[0]]}", pinned=True))
    ok(agent.delete(f"/memories/{ids[NEW[1]]}"))

    run_due_jobs()

    assert status()["evicted"] == [ids[OLD[2]]]


def test_steps_find_what_one_pass_finds(access, ids, monkeypatch):
    stepped = compact(access, user_id="ilse", dry_run=True)
    monkeypatch.setattr(limits, "COMPACTED_AT_ONCE", 100)
    whole = compact(access, user_id="ilse", dry_run=True)

    assert {fact.text for fact in stepped.evicted} == {fact.text for fact in whole.evicted} == set(OLD)
    assert stepped.eviction_scores == whole.eviction_scores


def test_a_run_whose_job_was_dropped_is_reported_as_failed(agent, ids):
    status = start(agent, state="I keep bees.")

    ok(agent.delete(f"/memories/{ids['Keeps bees']}"))

    assert status()["state"] == "failed" and status()["error"]
    start(agent)
