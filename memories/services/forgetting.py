"""Forgetting and erasing: the only actions that cannot be undone."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db import connection, transaction

from memories.errors import StorageError
from memories.models import Correction, Job, Memory, Review, Tombstone
from memories.models.memory import LINKS
from memories.services import index_cache, jobs, traces
from memories.services.access import Access
from memories.services.change import Change, in_chunks, lock_owner
from memories.services.curation import in_batches
from memories.services.inputs import ForUser
from memories.services.lessons import corrections_changed
from memories.services.reading import find_memory


@dataclass(frozen=True)
class Erased:
    facts: int
    conversations: int


def forget(access: Access, memory_id: UUID | str) -> None:
    access.require_write()
    forget_all(access, [find_memory(access, memory_id).id])


def forget_all(access: Access, memory_ids: Iterable[UUID | str]) -> int:
    """Remove these facts and their earlier edits from everywhere. Return how many went."""
    counts = []
    in_batches(access, memory_ids, lambda change, memories: counts.append(_forget(change, memories)))
    transaction.on_commit(leave_no_copy)
    return sum(counts)


def erase(access: Access, user_id: str | None = None) -> Erased:
    """Remove everything held about one user."""
    user_id = access.writer(ForUser.parse(user_id=user_id).user_id)
    with transaction.atomic():
        owner = lock_owner(access.space, user_id)
        erased = Erased(facts=owner.memories.count(), conversations=0)
        if Correction.objects.filter(memory__owner=owner).exists():
            corrections_changed(access.space)
        owner.delete()
    transaction.on_commit(leave_no_copy)
    return erased


def _forget(change: Change, memories: list[Memory]) -> int:
    doomed = _with_earlier_edits(change, memories)
    for ids in in_chunks(doomed):
        _unlink(change, ids)
        if Correction.objects.filter(memory__in=ids).exists():
            corrections_changed(change.access.space)
    Tombstone.objects.bulk_create(
        Tombstone(owner=memory.owner, memory_id=memory.id, revision=change.next_revision(memory.owner))
        for memory in doomed.values()
    )
    traces.purge(change.owners.values())
    change.delete(doomed.values())
    return len(doomed)


def _with_earlier_edits(change: Change, memories: list[Memory]) -> dict[UUID, Memory]:
    found: dict[UUID, Memory] = {}
    while memories:
        found |= {memory.id: memory for memory in memories}
        earlier = Memory.objects.filter(edited_into__in=[memory.id for memory in memories])
        memories = [memory for memory in change.load(earlier) if memory.id not in found]
    return found


def _unlink(change: Change, ids: list[UUID]) -> None:
    for link in LINKS:
        for memory in change.load(Memory.objects.filter(**{f"{link}__in": ids})):
            change.assign(memory, **{f"{link}_id": None})
    change.refresh_flags(Review.objects.filter(other__in=ids).values_list("memory_id", flat=True))


def leave_no_copy() -> None:
    """Clear deleted text from this process's indexes and from SQLite's write-ahead log."""
    index_cache.sweep()
    if not _truncate_log():
        jobs.enqueue(truncate_log_later, key="truncate-log")


def truncate_log_later(job: Job) -> None:
    if not _truncate_log():
        raise StorageError("A long read is still holding the write-ahead log.")


def _truncate_log() -> bool:
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        was_blocked, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not was_blocked
