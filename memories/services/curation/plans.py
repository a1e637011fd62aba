"""A compaction's plan as a list that a person can tick, and cut down to what they ticked."""

from collections.abc import Collection
from typing import NamedTuple

from memories.models import Memory, Review
from memories.services.base.access import Access
from memories.services.gates import evict
from memories.services.gates.neighbours import RESTATEMENT_THRESHOLD
from memories.services.store.change import Action, Change, changing
from memories.services.store.grounds import Grounds


class Proposal(NamedTuple):
    memory_id: str
    other_id: str | None
    score: float
    action: str  # "evict", "expire", "flag" or "duplicate"


def rehearse(access: Access, user_id: str, plan: evict.Plan, *, may_evict: bool = True) -> list[Proposal]:
    """Carry out the part of the plan that can evict or flag, and roll it back."""
    involved = {id_ for finding in plan.findings for id_ in (finding.memory_id, finding.other_id)}
    with changing(access, [user_id], dry_run=True) as change:
        involved |= set(map(str, change.owners[user_id].memories.expired().values_list("id", flat=True)))
        positions = {id_: at for id_, at in plan.positions.items() if id_ in involved}
        return carry_out(change, plan.model_copy(update={"positions": positions}), may_evict=may_evict)


def carry_out(change: Change, plan: evict.Plan, *, may_evict: bool) -> list[Proposal]:
    """Return what happened to each fact, strongest first."""
    evicted, flagged = evict.apply_plan(change, plan, may_evict=may_evict)
    ranked = sorted(plan.findings, key=lambda finding: finding.relation.supersedes)
    causes = {finding.memory_id: finding.other_id for finding in ranked}
    done = {
        fact.id: Proposal(
            fact.id, causes.get(fact.id), plan.scores[fact.id], action if fact.id in causes else "expire"
        )
        for action, facts in (("evict", evicted), ("flag", flagged))
        for fact in facts
    }
    twins = {f.other_id: f for f in ranked if f.other_id and _is_restatement(change, f)}
    restating = [
        Proposal(id_, twins[id_].memory_id, twins[id_].relation.restates, "duplicate")
        for id_, memory in change.by_id(twins).items()
        if id_ not in done and memory.is_active and str(memory.twin_id) == twins[id_].memory_id
    ]
    return [*sorted(done.values(), key=lambda p: -p.score), *sorted(restating, key=lambda p: -p.score)]


def leave_out(change: Change, plan: evict.Plan, ids: Collection[str]) -> None:
    """Drop what the plan would do to these facts. They may still supersede others."""
    plan.findings = [finding for finding in plan.findings if _subject(change, finding) not in ids]
    needed = {id_ for finding in plan.findings for id_ in (finding.memory_id, finding.other_id)}
    plan.positions = {
        id_: at
        for id_, at in plan.positions.items()
        if id_ not in ids or (id_ in needed and not _has_expired(change, id_))
    }


def uphold(change: Change, plan: evict.Plan, ids: Collection[str]) -> None:
    """A person says that these facts are still true. As with a restored fact, the verdict does not recur."""
    findings = [finding for finding in plan.findings if _subject(change, finding) in ids]
    facts = change.by_id([*ids, *(id_ for f in findings for id_ in (f.memory_id, f.other_id) if id_)])
    for finding in findings:
        if finding.memory_id in facts and (finding.other_id is None or finding.other_id in facts):
            Review.objects.update_or_create(
                memory=facts[finding.memory_id],
                kind=Review.Kind.STALE,
                cause=finding.cause,
                defaults={"settled_in": change.id},
                create_defaults={
                    "space": change.access.space,
                    "other_id": finding.other_id,
                    "reason": "Unticked in a dry run.",
                    "settled_in": change.id,
                },
            )
    for memory in (facts[id_] for id_ in ids if id_ in facts and facts[id_].is_active):
        expires_at = None if memory.has_expired(change.now) else memory.expires_at
        grounds = Grounds("Unticked in a dry run, as still true.")
        change.decide(memory, Action.KEPT, grounds, eviction_score=None, expires_at=expires_at)
    plan.scores |= dict.fromkeys(ids, 0.0)
    change.refresh_flags(memory.id for memory in facts.values())


def _subject(change: Change, finding: evict.Finding) -> str | None:
    """The fact that the finding is listed under."""
    return finding.other_id if _is_restatement(change, finding) else finding.memory_id


def _is_restatement(change: Change, finding: evict.Finding) -> bool:
    relation = finding.relation
    is_stale = relation.supersedes >= change.access.space.flag_threshold
    return bool(finding.other_id) and not is_stale and relation.restates >= RESTATEMENT_THRESHOLD


def _has_expired(change: Change, memory_id: str) -> bool:
    memory: Memory | None = change.by_id([memory_id]).get(memory_id)
    return memory is not None and memory.has_expired(change.now)
