"""Background work: kinds for the facts that were stored without one."""

from memories.models import Job, Memory
from memories.services.base import jobs
from memories.services.base.access import Access
from memories.services.gates.reading import understand
from memories.services.store.batches import in_batches
from memories.services.store.change import Change

FACTS_PER_STEP = 300


def give_kinds(job: Job) -> None:
    """Does one step and queues the next, so that other jobs get their turn."""
    assert job.space is not None
    access = Access(job.space, "background")
    rows = access.memories().filter(kind="").values_list("id", "text", "lead_in")[:FACTS_PER_STEP]
    fields = {id_: understand(text, lead_in).kind_fields() for id_, text, lead_in in list(rows)}

    def assign(change: Change, memories: list[Memory]) -> None:
        for memory in memories:
            if not memory.kind:
                change.assign(memory, **fields[memory.id])

    in_batches(access, fields, assign)
    if len(fields) == FACTS_PER_STEP:
        jobs.enqueue(give_kinds, space=job.space, key=job.key)
