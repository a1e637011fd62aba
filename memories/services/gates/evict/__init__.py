"""The evict gate: which facts are stale?"""

from dataclasses import dataclass

from memories import limits
from memories.judges.base import State, Usage
from memories.models import Memory, Review
from memories.models.activity import Tally
from memories.models.chunks import in_chunks
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.base.stopwatch import Stopwatch
from memories.services.base.telemetry import traces
from memories.services.gates.evict.steps import take_step, uncompared
from memories.services.gates.evict.survey import Compared, Finding, Plan, survey
from memories.services.gates.neighbours import act_on, settled_cases
from memories.services.store.change import Action, Change, changing
from memories.services.store.editing import evict_if_expired
from memories.services.store.grounds import Grounds
from memories.services.store.snapshot import Fact, snapshot

__all__ = [
    "Compaction",
    "Compared",
    "Finding",
    "Plan",
    "apply_plan",
    "compact",
    "save_scores",
    "survey",
    "take_step",
    "uncompared",
]

# A judge that would evict more than this many facts, and more than this share, is not believed.
BRAKE_FACTS = 10
BRAKE_SHARE = 0.25
SCORES_PER_CHANGE = 500


@dataclass(frozen=True)
class Compaction:
    evicted: list[Fact]
    flagged: list[Fact]
    kept: list[str]
    eviction_scores: dict[str, float]
    usage: Usage
    ms: float


def compact(
    access: Access,
    *,
    user_id: str | None = None,
    state: State | None = None,
    scope: str | None = None,
    speaker: str | None = None,
    dry_run: bool = False,
    max_questions_per_call: int | None = None,
) -> Compaction:
    """Evict or flag the facts that newer ones, or `state`, supersede."""
    request = CompactRequest.parse(
        user_id=user_id,
        state=state,
        scope=scope,
        speaker=speaker,
        dry_run=dry_run,
        max_questions_per_call=max_questions_per_call,
    )
    stopwatch = Stopwatch()
    user_id = access.reader(request.user_id) if request.dry_run else access.writer(request.user_id)
    compared, usage = Compared(), Usage()
    while (spent := take_step(access, request, compared, limits.COMPACTED_AT_ONCE)) is not None:
        usage += spent
    plan, spent = survey(access, request, after=compared)
    usage += spent
    evicted: list[Fact] = []
    flagged: list[Fact] = []
    if plan.scores:
        save_scores(access, user_id, plan, dry_run=request.dry_run)
        with changing(access, [user_id], dry_run=request.dry_run) as change:
            evicted, flagged = apply_plan(change, plan)
    gone = {fact.id for fact in evicted}
    kept = [id_ for id_ in (*plan.pinned, *plan.scores) if id_ not in gone]
    ms = stopwatch.ms()
    traces.count(access, user_id, Tally.Gate.EVICT, usage, ms)
    return Compaction(evicted, flagged, kept, plan.scores, usage, ms)


def save_scores(access: Access, user_id: str, plan: Plan, *, dry_run: bool = False) -> None:
    """Take from the plan the facts that only get a score, and save those a batch at a time.

    They are most of a store, and one transaction for all of them would hold up every other writer.
    """
    involved = {id_ for finding in plan.findings for id_ in (finding.memory_id, finding.other_id)}
    involved |= set(map(str, access.memories().expired().values_list("id", flat=True)))
    scored = [id_ for id_ in plan.positions if id_ not in involved]
    for ids in in_chunks(scored, SCORES_PER_CHANGE):
        part = plan.model_copy(update={"findings": [], "positions": {i: plan.positions.pop(i) for i in ids}})
        if not dry_run:
            with changing(access, [user_id]) as change:
                _note_scores(change, part, _unchanged(change, part))


def apply_plan(change: Change, plan: Plan, *, may_evict: bool = True) -> tuple[list[Fact], list[Fact]]:
    """Apply a plan to the store as it is now, and return the evicted and the flagged facts.

    Whatever was pinned, forgotten, said again or settled since the survey is left alone.
    """
    facts = _unchanged(change, plan)
    settled = settled_cases({finding.memory_id for finding in plan.findings})
    findings = [
        finding
        for finding in plan.findings
        if finding.memory_id in facts
        and (finding.other_id is None or finding.other_id in facts)
        and (finding.memory_id, finding.cause) not in settled
    ]
    threshold = change.access.space.evict_threshold
    condemned = {finding.memory_id for finding in findings if finding.relation.supersedes >= threshold}
    may_evict &= len(condemned) <= max(BRAKE_FACTS, BRAKE_SHARE * plan.store_size)

    for memory in facts.values():
        evict_if_expired(change, memory)
    flagged = set()
    # Strongest first, so that a fact links to its likeliest successor.
    for finding in sorted(findings, key=lambda finding: -finding.relation.supersedes):
        older, newer = facts[finding.memory_id], facts[finding.other_id] if finding.other_id else None
        if newer is None and not older.is_active:
            _keep_case(change, older, finding)
        action = act_on(
            change, older, newer, finding.relation, cause=finding.cause, judge=plan.judge, may_evict=may_evict
        )
        if action == Action.FLAGGED:
            flagged.add(finding.memory_id)
        elif action is None and older.review and older.is_active:
            change.withdraw_doubts(older, finding.cause)
    _note_scores(change, plan, facts)
    return (
        [snapshot(memory) for memory in facts.values() if not memory.is_active],
        [snapshot(memory) for id_, memory in facts.items() if id_ in flagged and memory.is_active],
    )


def _keep_case(change: Change, evicted: Memory, finding: Finding) -> None:
    """Restoring the fact must settle every statement of the state that outdates it, not just the first."""
    if finding.relation.supersedes >= change.access.space.flag_threshold:
        grounds = Grounds("May be superseded by the state.", finding.relation.supersedes)
        change.queue(evicted, Review.Kind.STALE, grounds, finding.cause)
        change.assign(evicted, review="")


def _unchanged(change: Change, plan: Plan) -> dict[str, Memory]:
    facts = change.by_id([*plan.positions]).items()
    return {id_: m for id_, m in facts if m.is_active and not m.pinned and m.position == plan.positions[id_]}


def _note_scores(change: Change, plan: Plan, facts: dict[str, Memory]) -> None:
    for id_, memory in facts.items():
        if memory.is_active:
            change.assign(memory, eviction_score=plan.scores[id_])
            if plan.checked is None or id_ in plan.checked:
                change.assign(memory, compacted_by=plan.stamp)
