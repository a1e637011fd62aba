"""Compaction with a person in the loop: a dry run, then applying part of it, then perhaps undoing it."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from memories.errors import Conflict, NotFound
from memories.judges.base import State
from memories.models import Job
from memories.models.activity import CompactionRun, Tally
from memories.screening import mask_secrets
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.base.stopwatch import Stopwatch
from memories.services.base.telemetry import traces
from memories.services.curation.undo import undo
from memories.services.gates import evict
from memories.services.store.batches import Applied
from memories.services.store.change import changing
from memories.services.store.snapshot import Fact

Stage = CompactionRun.Stage
MOST_FACTS_IN_REQUEST = 40
MOST_SHOWN = 100


class Proposal(NamedTuple):
    memory_id: str
    other_id: str | None
    score: float
    action: str  # "evict", "expire" or "flag"


def find_run(access: Access, run_id: UUID) -> CompactionRun:
    run = (
        access.visible(CompactionRun.objects.select_related("owner").defer("plan")).filter(pk=run_id).first()
    )
    if run is None:
        raise NotFound("No such compaction. Runs are kept for 7 days.")
    return run


def start(access: Access, user_id: str | None, state: State | None) -> CompactionRun:
    request = CompactRequest.parse(user_id=user_id, state=state)
    owner = access.find_owner(access.writer(request.user_id))
    if owner is None:
        raise NotFound("This user has no facts to compact.")
    with transaction.atomic():
        run = CompactionRun.objects.create(space=access.space, owner=owner, actor=access.actor)
        _enqueue(run, survey_run, **({"state": mask_secrets(request.state)[0]} if state else {}))
    return run


def apply(access: Access, run_id: UUID, ticked: Collection[str], *, unshown_too: bool) -> None:
    access.require_write()
    run = find_run(access, run_id)
    ids = [Proposal(*row).memory_id for row in run.proposals]
    chosen = {*ticked, *(ids[MOST_SHOWN:] if unshown_too else ())}
    with transaction.atomic():
        if not _advance(run.pk, Stage.PROPOSED, Stage.APPLYING, actor=access.actor):
            raise Conflict("This run has already been applied.")
        _enqueue(run, apply_run, spared=[id_ for id_ in ids if id_ not in chosen])


def undo_run(access: Access, run_id: UUID) -> Applied:
    if find_run(access, run_id).stage != Stage.APPLIED:
        raise Conflict("Only an applied run can be undone.")
    applied = undo(access, run_id)
    _advance(run_id, Stage.APPLIED, Stage.UNDONE)
    return applied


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


def survey_run(job: Job) -> None:
    run = CompactionRun.objects.get(pk=job.payload["run_id"])
    access, user_id, stopwatch = Access(run.space, run.actor), run.owner.user_id, Stopwatch()
    request = CompactRequest(user_id=user_id, state=job.payload.get("state"))
    plan, usage = evict.survey(access, request, partial(jobs.report, job))
    traces.count(access, user_id, Tally.Gate.EVICT, usage, stopwatch.ms())
    proposals = _rehearse(access, user_id, plan)
    is_braked = any(p.action == "flag" and p.score >= run.space.evict_threshold for p in proposals)
    found = {"plan": plan.model_dump_json(), "judged": len(plan.scores), "is_braked": is_braked}
    _advance(run.pk, Stage.SURVEYING, Stage.PROPOSED, **found, **_summary(proposals))


def apply_run(job: Job) -> None:
    run = CompactionRun.objects.get(pk=job.payload["run_id"])
    if run.stage != Stage.APPLYING:
        return
    plan, spared = evict.Plan.model_validate_json(run.plan), set(job.payload["spared"])
    # A spared fact stays in the plan only where it supersedes another.
    plan.findings = [finding for finding in plan.findings if finding.memory_id not in spared]
    left_alone = spared - {finding.other_id for finding in plan.findings}
    plan.positions = {id_: place for id_, place in plan.positions.items() if id_ not in left_alone}
    with changing(Access(run.space, run.actor), [run.owner.user_id], run.pk) as change:
        evicted, flagged = evict.apply_plan(change, plan, may_evict=not run.is_braked)
        _advance(
            run.pk, Stage.APPLYING, Stage.APPLIED, plan="", **_summary(_proposals(plan, evicted, flagged))
        )


def _rehearse(access: Access, user_id: str, plan: evict.Plan) -> list[Proposal]:
    """Carry out the part of the plan that can evict or flag, and roll it back."""
    involved = {id_ for finding in plan.findings for id_ in (finding.memory_id, finding.other_id)}
    # An expired fact scores 1 and has no finding.
    positions = {id_: at for id_, at in plan.positions.items() if id_ in involved or plan.scores[id_] == 1}
    with changing(access, [user_id], dry_run=True) as change:
        return _proposals(plan, *evict.apply_plan(change, plan.model_copy(update={"positions": positions})))


def _proposals(plan: evict.Plan, evicted: list[Fact], flagged: list[Fact]) -> list[Proposal]:
    ranked = sorted(plan.findings, key=lambda finding: finding.relation.supersedes)
    causes = {finding.memory_id: finding.other_id for finding in ranked}
    proposals = [
        Proposal(
            fact.id, causes.get(fact.id), plan.scores[fact.id], action if fact.id in causes else "expire"
        )
        for action, facts in (("evict", evicted), ("flag", flagged))
        for fact in facts
    ]
    return sorted(proposals, key=lambda proposal: -proposal.score)


def _summary(proposals: list[Proposal]) -> dict[str, Any]:
    flagged = sum(proposal.action == "flag" for proposal in proposals)
    return {"proposals": proposals, "flagged": flagged, "evicted": len(proposals) - flagged}
