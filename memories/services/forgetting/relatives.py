"""The facts that go with a forgotten one: its edits, and those that say the same."""

from collections.abc import Callable, Iterable, Iterator
from uuid import UUID

from django.db.models import Q, QuerySet

from memories.models import Memory, Review, Status, Verdict
from memories.models.chunks import in_chunks
from memories.services.store.editing import REPLACED

Load = Callable[[QuerySet[Memory]], list[Memory]]


def with_edits(memories: list[Memory], load: Load = list) -> dict[UUID, Memory]:
    """With their earlier versions, and with the later ones that were taken back."""
    found: dict[UUID, Memory] = {}
    while memories:
        found |= {memory.id: memory for memory in memories}
        memories = [memory for rows in _edits(memories) for memory in load(rows) if memory.id not in found]
    return found


def _edits(memories: list[Memory]) -> Iterator[QuerySet[Memory]]:
    for chunk in in_chunks(memories):
        yield Memory.objects.filter(edited_into__in=chunk)
        # Undoing an edit, or restoring the original, clears its link. The verdict still names the copy.
        edits = Verdict.objects.filter(memory__in=chunk, reason=REPLACED).values_list("memory", "other_id")
        standing = {(memory.id, memory.edited_into_id) for memory in chunk}
        for ids in in_chunks({copy for original, copy in edits if (original, copy) not in standing}):
            yield Memory.objects.filter(id__in=ids).exclude(status=Status.ACTIVE)


def twins_of(memories: Iterable[Memory]) -> list[Memory]:
    """The unkeyed facts that a judge has found to restate these, unless a person has said that they don't."""
    twins: list[Memory] = []
    for chunk in in_chunks(memory.id for memory in memories):
        cases = Review.objects.filter(kind=Review.Kind.DUPLICATE, settled_in=None).exclude(score=None)
        pairs = cases.filter(Q(memory__in=chunk) | Q(other__in=chunk)).values_list("memory", "other")
        for ids in in_chunks({id_ for pair in pairs for id_ in pair}.difference(chunk)):
            twins += Memory.objects.filter(id__in=ids, key="", pinned=False)
    return twins
