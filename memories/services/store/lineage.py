"""A fact's history: its versions, what it superseded and what superseded it."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from memories import limits
from memories.models import Memory
from memories.services.base.access import Access
from memories.services.store.reading import find_memory
from memories.services.store.snapshot import Fact, snapshot


@dataclass(frozen=True)
class Lineage:
    items: list[Fact]
    truncated: bool


def history_of(access: Access, memory_id: UUID | str) -> Lineage:
    """Each fact comes before its successor. Of a long history, it gives the nearest on either side."""
    memory = find_memory(access, memory_id)
    seen = {memory.id}
    later, earlier = _later(memory, seen), _earlier(memory, seen)
    most = limits.PAGE_ITEMS
    nearest = [*reversed(earlier[:most]), memory, *later[:most]]
    facts = [snapshot(fact, memory.owner.user_id) for fact in nearest]
    return Lineage(facts, truncated=max(len(earlier), len(later)) > most)


def _later(memory: Memory, seen: set[UUID]) -> list[Memory]:
    found: list[Memory] = []
    while len(found) <= limits.PAGE_ITEMS:
        next_id = memory.edited_into_id or memory.superseded_by_id
        if next_id is None or next_id in seen or not (successor := Memory.objects.filter(id=next_id).first()):
            break
        seen.add(next_id)
        found.append(memory := successor)
    return found


def _earlier(memory: Memory, seen: set[UUID]) -> list[Memory]:
    """The facts that led to this one, by edits or by being superseded, nearest first."""
    found: list[Memory] = []
    generation = [memory]
    while generation and len(found) <= limits.PAGE_ITEMS:
        rows = Memory.objects.filter(Q(superseded_by__in=generation) | Q(edited_into__in=generation))
        unseen = [row for row in rows[: limits.PAGE_ITEMS + 1] if row.id not in seen]
        generation = sorted(unseen, key=lambda row: row.recency, reverse=True)
        seen.update(row.id for row in generation)
        found += generation
    return found
