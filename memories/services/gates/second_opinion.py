"""Background work: a compaction of just the facts that a write stored, by the judge's slower model."""

from collections import defaultdict

from memories.models import Job, Memory
from memories.models.chunks import in_chunks
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.base.inputs import CompactRequest
from memories.services.gates.evict import apply_plan, survey
from memories.services.store.change import changing


def ask_second_opinion(memories: list[Memory]) -> None:
    by_owner = defaultdict(list)
    for memory in memories:
        by_owner[memory.owner].append(str(memory.id))
    for owner, ids in by_owner.items():
        for chunk in in_chunks(ids):
            jobs.enqueue(give_second_opinion, owner=owner, memory_ids=list(chunk))


def give_second_opinion(job: Job) -> None:
    assert job.owner is not None
    access, user_id = Access(job.owner.space, "background"), job.owner.user_id
    plan, _ = survey(access, CompactRequest(user_id=user_id), among=job.payload["memory_ids"])
    if plan.positions:
        with changing(access, [user_id]) as change:
            apply_plan(change, plan)
