"""Running the steps in `editing` on one fact or on many."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any
from uuid import UUID

from memories.errors import Conflict, NotFound
from memories.models import Memory
from memories.models.fields import ordered_uuid
from memories.search import extract
from memories.services.access import Access
from memories.services.facts import editing
from memories.services.facts.change import Change, changing
from memories.services.facts.reading import find_memory
from memories.services.facts.snapshot import Fact, snapshot
from memories.services.inputs import Patch, Replacement
from memories.services.runtime import get_encoder

Step = Callable[[Change, Memory], None]
FACTS_PER_TRANSACTION = 1_000


@dataclass
class Applied:
    change_id: UUID = field(default_factory=ordered_uuid)
    changed: int = 0
    refusals: Counter[str] = field(default_factory=Counter)


def update(access: Access, memory_id: UUID | str, **fields: Any) -> Fact:
    """Change any of `pinned`, `tags`, `metadata` and `expires_at`."""
    changes = Patch.parse(**fields)
    with _locked(access, memory_id) as (change, memory):
        editing.patch(change, memory, changes)
    return snapshot(memory)


def set_pinned(access: Access, memory_id: UUID | str, pinned: bool = True) -> Fact:
    return update(access, memory_id, pinned=pinned)


def restore(access: Access, memory_id: UUID | str) -> Fact:
    with _locked(access, memory_id) as (change, memory):
        editing.restore(change, memory)
    return snapshot(memory)


def replace(access: Access, memory_id: UUID | str, text: str) -> Fact:
    features = extract(get_encoder(), Replacement.parse(text=text).text)
    with _locked(access, memory_id) as (change, memory):
        version = editing.replace(change, memory, text, features)
    return snapshot(version)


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


@contextmanager
def _locked(access: Access, memory_id: UUID | str) -> Iterator[tuple[Change, Memory]]:
    access.require_write()
    seen = find_memory(access, memory_id)
    with changing(access, [seen.owner.user_id]) as change:
        memory = change.by_id([seen.id]).get(str(seen.id))
        if memory is None:
            raise NotFound("No such memory.")
        yield change, memory
