from datetime import timedelta

from django.utils import timezone

from memories.models import Job, Memory
from memories.services.background.upkeep import schedule_upkeep
from memories.services.base import jobs
from tests.production import handlers
from tests.support.background import run_due_jobs


def let_time_pass():
    Job.objects.update(due_at=timezone.now())


def test_a_job_is_taken_again_only_once_its_claim_lapses(access):
    jobs.enqueue(handlers.succeed)
    abandoned = jobs.claim()
    assert jobs.claim() is None

    let_time_pass()
    run_due_jobs()
    jobs.run(abandoned)

    assert list(Job.objects.values_list("state", "result")) == [("done", 2)]


def test_a_failing_job_is_retried_and_then_given_up(access):
    jobs.enqueue(handlers.fail, text="A payload may hold users' words")
    for _ in range(jobs.MOST_ATTEMPTS + 1):
        assert run_due_jobs() == 1
        let_time_pass()

    assert list(Job.objects.values_list("state", "payload", "error")) == [("failed", {}, "It is down.")]


def test_jobs_that_wait_behind_failing_ones_hold_up_no_others(access):
    for _ in range(2):
        for key in "abcdefghijkl":
            jobs.enqueue(handlers.fail, key=key)
        run_due_jobs()

    job = jobs.enqueue(handlers.succeed)

    assert jobs.claim() == job


def test_upkeep_that_many_workers_schedule_runs_once_and_expires_facts(agent):
    agent.store("Is in Lisbon this week", expires_at=(timezone.now() + timedelta(days=1)).isoformat())
    Memory.objects.update(expires_at=timezone.now())
    for _ in range(3):
        schedule_upkeep()

    let_time_pass()

    assert run_due_jobs() == 1
    assert agent.texts(status="evicted") == ["Is in Lisbon this week"]
