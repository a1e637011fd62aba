"""Background work: the judge's slower model settles the pairs that a write left in doubt."""

from collections import defaultdict

from memories.judges.base import Relation
from memories.models import Job, Memory, Review
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.runtime import get_judge
from memories.services.gates.neighbours import act_on, pairs_between, strongest
from memories.services.store.change import Action, Change, changing
from memories.services.store.grounds import Grounds, compared


def ask_second_opinion(change: Change, flagged: list[Memory]) -> None:
    by_owner = defaultdict(list)
    for memory in flagged:
        by_owner[memory.owner].append(str(memory.id))
    for owner, ids in by_owner.items():
        jobs.enqueue(give_second_opinion, owner=owner, memory_ids=ids)


def give_second_opinion(job: Job) -> None:
    assert job.owner is not None
    access = Access(job.owner.space, "background")
    doubts = Review.objects.open().filter(kind=Review.Kind.STALE).exclude(other=None)
    for doubt in doubts.filter(memory__in=job.payload["memory_ids"]).select_related("memory", "other"):
        assert doubt.other is not None
        relation = _reconsider(doubt.memory, doubt.other)
        if relation is not None:
            with changing(access, [job.owner.user_id]) as change:
                if doubts.filter(pk=doubt.pk).exists():
                    _apply(change, doubt, relation)


def _reconsider(old: Memory, new: Memory) -> Relation | None:
    pairs = pairs_between(old.full_text, new.text, new.lead_in)
    merged = None
    for relation in get_judge().assess([], pairs, thorough=True).relations:
        if relation is not None:
            merged = strongest(merged, relation, whole=len(pairs) == 1)
    return merged


def _apply(change: Change, doubt: Review, relation: Relation) -> None:
    assert doubt.other_id is not None
    facts = change.by_id([doubt.memory_id, doubt.other_id])
    older, newer = facts[str(doubt.memory_id)], facts[str(doubt.other_id)]
    judge, threshold = get_judge().name, change.access.space.evict_threshold
    if act_on(change, older, newer, relation, cause=doubt.cause, judge=judge) is None:
        change.withdraw_doubts(older, doubt.cause)
        comparison = compared("Eviction score", relation.supersedes, "evict", threshold)
        reason = f"Cleared on a second look: {comparison}."
        grounds = Grounds(reason, relation.supersedes, threshold, judge, newer)
        change.decide(older, Action.KEPT, grounds, eviction_score=relation.supersedes)
