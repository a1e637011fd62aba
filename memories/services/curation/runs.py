"""Compaction as jobs: a dry run, and then applying all of it, or the part that a person ticks."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from memories.errors import Conflict, NotFound
from memories.judges.base import State, Usage
from memories.models import Job
from memories.models.activity import CompactionRun, Tally
from memories.screening import mask_secrets
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.base.stopwatch import Stopwatch
from memories.services.base.telemetry import traces
from memories.services.conversations.inputs import storable
from memories.services.curation import plans
from memories.services.curation.activity import describe
from memories.services.curation.choice import counted
from memories.services.curation.plans import Proposal
from memories.services.gates import evict
from memories.services.gates.evict.survey import compaction_stamp
from memories.services.store.change import changing
from memories.services.store.journal import recorded

Stage = CompactionRun.Stage
MOST_FACTS_IN_REQUEST = 40
MOST_SHOWN = 100
FACTS_PER_STEP = 200
# Then the job saves its place and lets others have a turn.
SURVEY_MS = 10_000
OPTIONS = ("scope", "speaker", "max_questions_per_call")


def find_run(access: Access, run_id: UUID) -> CompactionRun:
    run = (
        access.visible(CompactionRun.objects.select_related("owner").defer("plan")).filter(pk=run_id).first()
    )
    if run is None:
        raise NotFound("No such compaction. Runs are kept for 7 days.")
    return run


def start(access: Access, user_id: str | None, state: State | None) -> CompactionRun:
    return begin(access, CompactRequest.parse(user_id=user_id, state=state, dry_run=True))


def begin(access: Access, request: CompactRequest) -> CompactionRun:
    owner = access.find_owner(access.writer(request.user_id))
    if owner is None:
        raise NotFound("This user has no facts to compact.")
    payload = request.model_dump(include=set(OPTIONS), exclude_none=True)
    if request.state:
        payload["state"] = storable(mask_secrets(request.state)[0])
    with transaction.atomic():
        run = CompactionRun.objects.create(space=access.space, owner=owner, actor=access.actor)
        _enqueue(run, survey_run, applies=not request.dry_run, **payload)
    return run


def apply(access: Access, run_id: UUID, ticked: Collection[str], *, unshown_too: bool) -> None:
    access.require_write()
    run = find_run(access, run_id)
    if run.stage == Stage.PROPOSED:
        _current_plan(run)
    ids = [Proposal(*row).memory_id for row in run.proposals]
    unticked = [id_ for id_ in ids[:MOST_SHOWN] if id_ not in ticked]
    with transaction.atomic():
        if not _advance(run.pk, Stage.PROPOSED, Stage.APPLYING, actor=access.actor):
            raise Conflict("This run has already been applied.")
        _enqueue(run, apply_run, upheld=unticked, spared=[] if unshown_too else ids[MOST_SHOWN:])


def _current_plan(run: CompactionRun) -> evict.Plan:
    plan = evict.Plan.model_validate_json(run.plan)
    if plan.stamp != compaction_stamp(run.space):
        raise Conflict("This dry run is stale: the evict threshold or the judge has changed. Start another.")
    return plan


def _enqueue(run: CompactionRun, handler: jobs.Handler, **payload: Any) -> None:
    """Queue a job for the run. A small store's runs in this request; a worker takes it only if that dies."""
    is_small = run.owner.active_count <= MOST_FACTS_IN_REQUEST
    due_at = timezone.now() + timedelta(minutes=5 if is_small else 0)
    job = jobs.enqueue(handler, owner=run.owner, due_at=due_at, run_id=str(run.pk), **payload)
    CompactionRun.objects.filter(pk=run.pk).update(job_id=job.pk)
    if is_small:
        transaction.on_commit(partial(jobs.run, job))


def _advance(run_id: UUID, stage: Stage, next_stage: Stage, **fields: Any) -> bool:
    return bool(CompactionRun.objects.filter(pk=run_id, stage=stage).update(stage=next_stage, **fields))


def survey_run(job: Job) -> object:
    run = CompactionRun.objects.get(pk=job.payload["run_id"])
    if run.stage != Stage.SURVEYING:
        return None
    access, user_id, stopwatch = Access(run.space, run.actor), run.owner.user_id, Stopwatch()
    request = CompactRequest(user_id=user_id, **{name: job.payload.get(name) for name in ("state", *OPTIONS)})
    compared, usage = evict.Compared.model_validate_json(run.plan or "{}"), Usage()
    total = run.owner.memories.active().filter(pinned=False).count()

    def report() -> None:
        jobs.report(job, max(0, total - len(evict.uncompared(access, user_id, compared))), total)

    report()
    while (spent := evict.take_step(access, request, compared, FACTS_PER_STEP)) is not None:
        usage += spent
        report()
        if stopwatch.ms() > SURVEY_MS:
            _advance(run.pk, Stage.SURVEYING, Stage.SURVEYING, plan=compared.model_dump_json())
            traces.count(access, user_id, Tally.Gate.EVICT, usage, stopwatch.ms())
            return jobs.UNFINISHED
    plan, spent = evict.survey(access, request, after=compared)
    traces.count(access, user_id, Tally.Gate.EVICT, usage + spent, stopwatch.ms())
    proposals = plans.rehearse(access, user_id, plan)
    is_braked = any(p.action == "flag" and p.score >= run.space.evict_threshold for p in proposals)
    found = {"plan": plan.model_dump_json(), "judged": len(plan.scores), "is_braked": is_braked}
    stage = Stage.APPLYING if job.payload.get("applies") else Stage.PROPOSED
    with transaction.atomic():
        if (
            _advance(run.pk, Stage.SURVEYING, stage, **found, **_summary(proposals))
            and stage == Stage.APPLYING
        ):
            _enqueue(run, apply_run, spared=[])
    return None


def apply_run(job: Job) -> None:
    run = CompactionRun.objects.get(pk=job.payload["run_id"])
    if run.stage != Stage.APPLYING:
        return
    plan, user_id, may_evict = _current_plan(run), run.owner.user_id, not run.is_braked
    access = recorded(Access(run.space, run.actor), "Applied a compaction.", activity_id=run.pk)
    listed = {(proposal.memory_id, proposal.action) for proposal in map(Proposal._make, run.proposals)}
    upheld = set(job.payload.get("upheld", ()))
    evict.save_scores(access, user_id, plan)
    with changing(access, [user_id]) as change:
        # The store has moved on since the dry run, and what it did not list must not happen.
        rehearsed = plans.rehearse(access, user_id, plan, may_evict=may_evict)
        unlisted = {p.memory_id for p in rehearsed if (p.memory_id, p.action) not in listed}
        plans.uphold(change, plan, upheld)
        plans.leave_out(change, plan, {*upheld, *job.payload["spared"], *unlisted})
        done = _summary(plans.carry_out(change, plan, may_evict=may_evict))
        _advance(run.pk, Stage.APPLYING, Stage.APPLIED, plan="", **done)
    counts = (
        f"evicted {counted(done['evicted'], 'fact')}, flagged {done['flagged']:,} and kept {len(upheld):,}"
    )
    describe(access, f"Applied a compaction, which {counts}.")


def _summary(proposals: list[Proposal]) -> dict[str, Any]:
    flagged = sum(proposal.action in ("flag", "duplicate") for proposal in proposals)
    return {"proposals": proposals, "flagged": flagged, "evicted": len(proposals) - flagged}
