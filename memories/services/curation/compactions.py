"""Compaction in the background, as a program starts it and follows it."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID

from memories.errors import Conflict
from memories.models import Job
from memories.models.activity import CompactionRun
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.curation import runs
from memories.services.curation.plans import Proposal

ALIVE = (Job.State.QUEUED, Job.State.RUNNING)
WORKING = (runs.Stage.SURVEYING, runs.Stage.APPLYING)


@dataclass(frozen=True)
class CompactionStatus:
    id: str
    user_id: str
    state: Literal["running", "done", "failed"]
    # How many of the user's unpinned facts have been compared, of how many.
    done: int
    total: int
    is_applied: bool
    evicted: list[str]
    flagged: list[str]
    error: str | None


def start_compaction(access: Access, request: CompactRequest) -> CompactionStatus:
    owner = access.find_owner(access.writer(request.user_id))
    alive = Job.objects.filter(owner=owner, state__in=ALIVE).values("pk")
    their_runs = CompactionRun.objects.filter(owner=owner, stage__in=WORKING, job_id__in=alive)
    if running := their_runs.values_list("pk", flat=True).first():
        raise Conflict(f"This user's compaction {running} is still running.")
    return compaction_status(access, runs.begin(access, request).pk)


def compaction_status(access: Access, run_id: UUID) -> CompactionStatus:
    run = runs.find_run(access, run_id)
    job = (
        Job.objects.defer("payload").filter(pk=run.job_id).first() if run.is_working and run.job_id else None
    )
    if run.is_working and job is None:
        # Either its job has just ended, or it was dropped.
        job_id, run = run.job_id, runs.find_run(access, run_id)
        if run.is_working and run.job_id != job_id:
            return compaction_status(access, run_id)
    state: Literal["running", "done", "failed"] = "done"
    error = None
    if run.is_working:
        state = "running" if job and job.state in ALIVE else "failed"
        error = (
            (job.error or None) if job else "It was stopped, since its state may quote what was forgotten."
        )
    is_counting = run.stage == runs.Stage.SURVEYING
    done, total = (job.done, job.total) if job and is_counting else (run.judged, run.judged)
    proposals = [] if run.is_working else [*map(Proposal._make, run.proposals)]
    return CompactionStatus(
        id=str(run.pk),
        user_id=run.owner.user_id,
        state=state,
        done=done,
        total=total,
        is_applied=run.stage == runs.Stage.APPLIED,
        evicted=[p.memory_id for p in proposals if p.action in ("evict", "expire")],
        flagged=[p.memory_id for p in proposals if p.action in ("flag", "duplicate")],
        error=error,
    )
