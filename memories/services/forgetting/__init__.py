"""Forgetting and erasing: the only actions that cannot be undone."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from memories.models import Correction, Job, Memory, Owner, Review, Status, Tombstone
from memories.models.chunks import in_chunks
from memories.models.memory import LINKS
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser
from memories.services.base.keys import revoke_keys_of_erased
from memories.services.base.shared_cache import JudgeAnswers
from memories.services.base.telemetry import traces
from memories.services.conversations.messages import window
from memories.services.conversations.recall import mem0
from memories.services.conversations.suppression.gone import Gone
from memories.services.conversations.suppression.screen import Screen
from memories.services.forgetting import other_facts
from memories.services.forgetting.clues import Clues
from memories.services.forgetting.relatives import twins_of, with_edits
from memories.services.forgetting.scrubbing import Scrub
from memories.services.store.batches import in_batches
from memories.services.store.change import Change, changing, lock_owner
from memories.services.store.corrections import corrections_changed
from memories.services.store.reading import find_memory
from memories.services.store.residue import leave_no_copy

# The judge is asked before the call returns, since nothing of the fact is left to ask about afterwards.
PAIRS_OF_FACTS, PAIRS_OF_SENTENCES = 40, 100
REWRITTEN_PER_STEP = 50


@dataclass(frozen=True)
class Erased:
    facts: int
    conversations: int


def forget(access: Access, memory_id: UUID | str) -> None:
    access.require_write()
    forget_all(access, [find_memory(access, memory_id).id])


def forget_all(access: Access, memory_ids: Iterable[UUID | str]) -> int:
    """Remove these facts, their edits and their restatements from everywhere. Return how many facts went."""
    access.require_write()
    count = sum(_forget(access, own[0].owner, own) for own in _by_owner(access.memories(), memory_ids))
    transaction.on_commit(leave_no_copy)
    return count


def relatives_of(memory_ids: Iterable[UUID]) -> list[Memory]:
    """The other facts that forgetting these would remove. Nothing is changed."""
    relatives = []
    for own in _by_owner(Memory.objects.all(), memory_ids):
        doomed, _ = _with_relatives(own[0].owner, own, Screen(for_good=True))
        relatives += [doomed[id_] for id_ in doomed.keys() - {memory.id for memory in own}]
    return relatives


def erase(access: Access, user_id: str | None = None) -> Erased:
    """Remove everything held about one user, and revoke the keys that are bound to them."""
    user_id = access.writer(ForUser.parse(user_id=user_id).user_id)
    with transaction.atomic():
        owner = lock_owner(access.space, user_id)
        conversations = list(owner.conversations.values_list("pk", flat=True))
        erased = Erased(facts=owner.memories.count(), conversations=len(conversations))
        if Correction.objects.filter(memory__owner=owner).exists():
            corrections_changed(access.space)
        traces.purge([owner])
        owner.delete()
        revoke_keys_of_erased(access.space, user_id)
    transaction.on_commit(partial(window.discard, conversations))
    transaction.on_commit(JudgeAnswers.retire)
    transaction.on_commit(leave_no_copy)
    return erased


def _by_owner(rows: QuerySet[Memory], memory_ids: Iterable[UUID | str]) -> Iterable[list[Memory]]:
    by_owner: defaultdict[int, list[Memory]] = defaultdict(list)
    for ids in in_chunks(memory_ids):
        for memory in rows.filter(id__in=ids):
            by_owner[memory.owner_id].append(memory)
    return by_owner.values()


def _forget(access: Access, owner: Owner, asked: list[Memory]) -> int:
    """All the reading and judging is done outside the user's lock."""
    access.writer(owner.user_id)
    screen = Screen(for_good=True)
    doomed, others = _with_relatives(owner, asked, screen)
    for other in others:
        if other.is_active:
            screen.spare(str(other.id), other.text)
    screen.begin(PAIRS_OF_SENTENCES)
    scrub = Scrub(access, owner, screen)
    scrub.run()
    in_batches(access, other_facts.rejected_quotations(others, screen), _delete_rejected)
    quoting = other_facts.quoting(others, screen)
    for start in range(0, len(quoting), REWRITTEN_PER_STEP):
        with changing(access, [owner.user_id]) as change:
            step = quoting[start : start + REWRITTEN_PER_STEP]
            _delete(change, other_facts.take_out_quotations(change, step, screen))
    other_facts.scrub_earlier_labels(owner, screen)
    traces.purge_in_steps(owner)
    counts = []

    def finish(change: Change, memories: list[Memory]) -> None:
        if memories:
            scrub.catch_up(change)
            counts.append(_delete(change, [*with_edits(memories, change.load).values()]))

    # Those that were asked for go last, so that the same request finishes one that was cut short.
    in_batches(access, reversed(doomed), finish)
    return sum(counts)


def _with_relatives(
    owner: Owner, asked: list[Memory], screen: Screen
) -> tuple[dict[UUID, Memory], list[Memory]]:
    """The facts that go, which the screen is given, and the others that share a word with them."""
    doomed: dict[UUID, Memory] = {}

    def doom(memories: list[Memory]) -> Clues:
        for memory in with_edits(memories).values():
            if doomed.setdefault(memory.id, memory) is memory:
                screen.put(Gone.of(memory, for_good=True))
        return Clues(screen.facts.values())

    screen.begin(PAIRS_OF_FACTS)
    doom(asked)
    others = other_facts.suspects(owner, doomed, doom(twins_of(doomed.values())))
    if restating := other_facts.restating(owner, doomed, others, screen):
        others = other_facts.suspects(owner, doomed, doom(restating))
    return doomed, others


def _delete_rejected(change: Change, memories: list[Memory]) -> None:
    _delete(change, [memory for memory in memories if memory.status == Status.REJECTED])


def _delete(change: Change, memories: list[Memory]) -> int:
    if not memories:
        return 0
    mem0.block_copies(change.access.space, memories)
    for ids in in_chunks(memory.id for memory in memories):
        _unlink(change, ids)
        if Correction.objects.filter(memory__in=ids).exists():
            corrections_changed(change.access.space)
    Tombstone.objects.bulk_create(
        Tombstone(owner=memory.owner, memory_id=memory.id, revision=change.next_revision(memory.owner))
        for memory in memories
    )
    traces.purge(change.owners.values())
    # A compaction that is waiting to run holds its state.
    Job.objects.filter(owner__in=change.owners.values(), payload__has_key="state").delete()
    change.delete(memories)
    return len(memories)


def _unlink(change: Change, ids: list[UUID]) -> None:
    for link in LINKS:
        for memory in change.load(Memory.objects.filter(**{f"{link}__in": ids})):
            change.assign(memory, **{f"{link}_id": None})
    change.refresh_flags(Review.objects.filter(other__in=ids).values_list("memory_id", flat=True))
