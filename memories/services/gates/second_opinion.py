"""Background work: a compaction of just the facts that a write stored, by the judge's slower model."""

from collections import defaultdict
from typing import Any
from uuid import UUID

from memories.models import Job, Memory
from memories.models.chunks import in_chunks
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.gates.evict import apply_plan, survey
from memories.services.store.change import changing
from memories.services.store.journal import recorded

# Few, so that the jobs of other spaces get their turn.
FACTS_PER_JOB = 200


def ask_second_opinion(access: Access, memories: list[Memory]) -> None:
    """What comes of it is part of the access's activity, if it has one, and so is undone with that."""
    activity: dict[str, Any] = {"activity_id": str(access.activity.id)} if access.activity else {}
    by_owner = defaultdict(list)
    for memory in memories:
        by_owner[memory.owner].append(str(memory.id))
    for owner, ids in by_owner.items():
        for chunk in in_chunks(ids, FACTS_PER_JOB):
            jobs.enqueue(give_second_opinion, owner=owner, memory_ids=list(chunk), **activity)


def give_second_opinion(job: Job) -> None:
    assert job.owner is not None
    access = Access(job.owner.space, "background")
    if activity_id := job.payload.get("activity_id"):
        access = recorded(access, "Compared new facts with the stored ones.", activity_id=UUID(activity_id))
    compare_with_store(access, job.owner.user_id, job.payload["memory_ids"])


def compare_with_store(access: Access, user_id: str, memory_ids: list[str]) -> None:
    plan, _ = survey(access, CompactRequest(user_id=user_id), among=memory_ids)
    if plan.positions:
        with changing(access, [user_id]) as change:
            apply_plan(change, plan)
