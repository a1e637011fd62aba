"""Forgetting and erasing: the only actions that cannot be undone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from memories.models import Correction, Job, Memory, Review, Tombstone
from memories.models.chunks import in_chunks
from memories.models.memory import LINKS
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser
from memories.services.base.shared_cache import JudgeAnswers
from memories.services.base.telemetry import traces
from memories.services.conversations.messages import window
from memories.services.forgetting.scrubbing import Scrub
from memories.services.store.batches import in_batches
from memories.services.store.change import Change, lock_owner
from memories.services.store.corrections import corrections_changed
from memories.services.store.reading import find_memory
from memories.services.store.residue import leave_no_copy


@dataclass(frozen=True)
class Erased:
    facts: int
    conversations: int


def forget(access: Access, memory_id: UUID | str) -> None:
    access.require_write()
    forget_all(access, [find_memory(access, memory_id).id])


def forget_all(access: Access, memory_ids: Iterable[UUID | str]) -> int:
    """Remove these facts and their earlier edits from everywhere. Return how many went."""
    access.require_write()
    memory_ids, counts = list(memory_ids), []
    seen = [memory for ids in in_chunks(memory_ids) for memory in access.memories().filter(id__in=ids)]
    scrub = Scrub(_with_earlier_edits(seen, list).values())
    in_batches(access, memory_ids, lambda change, memories: counts.append(_forget(change, memories, scrub)))
    transaction.on_commit(scrub.finish)
    transaction.on_commit(leave_no_copy)
    return sum(counts)


def erase(access: Access, user_id: str | None = None) -> Erased:
    """Remove everything held about one user."""
    user_id = access.writer(ForUser.parse(user_id=user_id).user_id)
    with transaction.atomic():
        owner = lock_owner(access.space, user_id)
        conversations = list(owner.conversations.values_list("pk", flat=True))
        erased = Erased(facts=owner.memories.count(), conversations=len(conversations))
        if Correction.objects.filter(memory__owner=owner).exists():
            corrections_changed(access.space)
        traces.purge([owner])
        owner.delete()
    transaction.on_commit(partial(window.discard, conversations))
    transaction.on_commit(JudgeAnswers.retire)
    transaction.on_commit(leave_no_copy)
    return erased


def _forget(change: Change, memories: list[Memory], scrub: Scrub) -> int:
    doomed = _with_earlier_edits(memories, change.load)
    scrub.apply(change, doomed.values())
    for ids in in_chunks(doomed):
        _unlink(change, ids)
        if Correction.objects.filter(memory__in=ids).exists():
            corrections_changed(change.access.space)
    Tombstone.objects.bulk_create(
        Tombstone(owner=memory.owner, memory_id=memory.id, revision=change.next_revision(memory.owner))
        for memory in doomed.values()
    )
    traces.purge(change.owners.values())
    # A compaction that is waiting to run holds its state.
    Job.objects.filter(owner__in=change.owners.values(), payload__has_key="state").delete()
    change.delete(doomed.values())
    return len(doomed)


def _with_earlier_edits(
    memories: list[Memory], load: Callable[[QuerySet[Memory]], list[Memory]]
) -> dict[UUID, Memory]:
    found: dict[UUID, Memory] = {}
    while memories:
        found |= {memory.id: memory for memory in memories}
        earlier = (Memory.objects.filter(edited_into__in=ids) for ids in in_chunks(m.id for m in memories))
        memories = [memory for rows in earlier for memory in load(rows) if memory.id not in found]
    return found


def _unlink(change: Change, ids: list[UUID]) -> None:
    for link in LINKS:
        for memory in change.load(Memory.objects.filter(**{f"{link}__in": ids})):
            change.assign(memory, **{f"{link}_id": None})
    change.refresh_flags(Review.objects.filter(other__in=ids).values_list("memory_id", flat=True))
