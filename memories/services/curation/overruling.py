"""A fact that is stored anyway meets the stored facts, as it would have had the gate let it in."""

from collections import defaultdict
from collections.abc import Collection
from uuid import UUID

from memories.errors import JudgeUnavailable
from memories.models import Memory, Status
from memories.models.chunks import in_chunks
from memories.services.base.access import Access
from memories.services.curation.choice import counted
from memories.services.gates.second_opinion import ask_second_opinion, compare_with_store

MOST_AT_ONCE = 10
LATER = "Comparing with the stored facts goes on in the background."


def settle_stored(access: Access, memory_ids: Collection[UUID]) -> str:
    """Return what came of it, if anything did."""
    facts = [
        m for ids in in_chunks(memory_ids) for m in Memory.objects.filter(id__in=ids).select_related("owner")
    ]
    if len(facts) > MOST_AT_ONCE:
        ask_second_opinion(access, facts)
        return LATER
    by_user = defaultdict(list)
    for memory in facts:
        by_user[memory.owner.user_id].append(str(memory.id))
    try:
        for user_id, ids in by_user.items():
            compare_with_store(access, user_id, ids)
    except JudgeUnavailable:
        ask_second_opinion(access, facts)
        return LATER
    counts = {
        "Evicted {} that it outdates.": Memory.objects.filter(superseded_by__in=memory_ids),
        "Flagged {} that it may outdate.": Memory.objects.filter(suspected_by__in=memory_ids),
        "A newer fact outdates {}, now evicted.": Memory.objects.filter(
            id__in=memory_ids, status=Status.EVICTED
        ),
    }
    return " ".join(
        line.format(counted(count, "fact")) for line, rows in counts.items() if (count := rows.count())
    )
