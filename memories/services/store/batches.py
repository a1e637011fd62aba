"""Changing many facts, in several short transactions."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from uuid import UUID

from memories.errors import Conflict
from memories.models import Memory
from memories.models.fields import ordered_uuid
from memories.services.base.access import Access
from memories.services.store.change import Change, changing

Step = Callable[[Change, Memory], None]

FACTS_PER_TRANSACTION = 1_000


@dataclass
class Applied:
    change_id: UUID = field(default_factory=ordered_uuid)
    changed: int = 0
    removed: list[UUID] = field(default_factory=list)  # these count as changed too
    conversations: int = 0
    refusals: Counter[str] = field(default_factory=Counter)


def apply_to_all(access: Access, memory_ids: Iterable[UUID | str], step: Step) -> Applied:
    """Run `step` on each of these facts that the caller can see, skipping those that refuse it."""
    applied = Applied()

    def run(change: Change, memories: list[Memory]) -> None:
        for memory in memories:
            revision = memory.revision
            try:
                step(change, memory)
            except Conflict as refusal:
                applied.refusals[str(refusal)] += 1
            applied.changed += memory.revision != revision

    in_batches(access, memory_ids, run, applied.change_id)
    return applied


def in_batches(
    access: Access,
    memory_ids: Iterable[UUID | str],
    run: Callable[[Change, list[Memory]], None],
    change_id: UUID | None = None,
) -> None:
    """Several short transactions, so that other writers get their turn during a large action."""
    access.require_write()
    remaining = iter(list(memory_ids))
    while ids := list(islice(remaining, FACTS_PER_TRANSACTION)):
        user_ids = access.memories().filter(id__in=ids).values_list("owner__user_id", flat=True)
        with changing(access, set(user_ids), change_id) as change:
            run(change, list(change.by_id(ids).values()))
