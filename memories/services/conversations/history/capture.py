"""Offering the user's own sentences to the write gate, and linking what it keeps to their messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import QuerySet

from memories import limits
from memories.errors import LimitExceeded
from memories.models import Correction, Memory, Status, Tombstone
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Message
from memories.packing import BULLET, DEFAULT_HEADING
from memories.screening import MASK
from memories.search import split_sentences
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate
from memories.services.conversations.messages.content import at_both_ends, text_of
from memories.services.conversations.recall.passages import RECALL_HEADING
from memories.services.gates import write
from memories.services.gates.write.admission import Outcome
from memories.services.gates.write.drafts import Draft
from memories.services.store.change import Change
from memories.services.store.corrections import corrections_changed
from memories.services.store.snapshot import Fact

SENTENCES_PER_MESSAGE = 200
_LIST_NUMBER = re.compile(r"\d{1,3}\.")
# An agent may paste a context into the user's turn, and what it recalls is not being said again.
_OUR_BLOCKS = re.compile(rf"(?:{DEFAULT_HEADING}|{RECALL_HEADING})(?:\r?\n{BULLET}.*)+")


class Offer(NamedTuple):
    message: Message
    draft: Draft


@dataclass(frozen=True)
class Captured:
    message_id: str
    outcome: Outcome
    memory: Fact | None
    reason: str
    superseded: list[Fact]


def prepare_offers(
    access: Access, user_id: str, source: str, scope: str, messages: Iterable[Message]
) -> list[Offer]:
    """Asks the judge, so keep it out of transactions. A message without a timestamp is being said now."""
    said = [(message, sentence) for message in messages for sentence in _sentences(message)]
    if len(said) > limits.BATCH_ITEMS:
        raise LimitExceeded(f"One request may capture from at most {limits.BATCH_ITEMS:,} sentences.")
    candidates = [
        Candidate(
            user_id=user_id,
            text=sentence,
            speaker=message.name.strip()[: limits.NAME_CHARACTERS] or None,
            scope=scope,
            source=source,
            occurred_at=message.local_timestamp,
        )
        for message, sentence in said
    ]
    drafts, _ = write.prepare(access, candidates)
    return [Offer(message, draft) for (message, _), draft in zip(said, drafts, strict=True)]


def _sentences(message: Message) -> list[str]:
    if message.role != Message.Role.USER:
        return []
    sentences = dict.fromkeys(split_sentences(_OUR_BLOCKS.sub("", text_of(message.content))))
    return at_both_ends([*filter(_could_be_a_fact, sentences)], SENTENCES_PER_MESSAGE)


def _could_be_a_fact(sentence: str) -> bool:
    gave_a_credential = MASK in sentence
    return (
        len(sentence) <= limits.FACT_CHARACTERS
        and not gave_a_credential
        and not _LIST_NUMBER.fullmatch(sentence)
    )


def admit_offers(change: Change, offers: list[Offer]) -> list[Captured]:
    """Run the write gate on the offers. Those of a message that turned out to be a retry are skipped."""
    offers = [offer for offer in offers if offer.message.pk]
    if not offers:
        return []
    results = list(zip(offers, write.admit(change, [offer.draft for offer in offers]), strict=True))
    Capture.objects.bulk_create(
        (Capture(message=offer.message, memory_id=r.memory.id) for offer, r in results if r.memory),
        ignore_conflicts=True,
    )
    return [Captured(o.message.public_id, r.outcome, r.memory, r.reason, r.superseded) for o, r in results]


def rejected_from(messages: QuerySet[Message]) -> QuerySet[Memory]:
    return Memory.objects.filter(status=Status.REJECTED, captures__message__in=messages).distinct()


def drop_rejected(change: Change, candidates: list[Memory]) -> None:
    """A rejected candidate is a copy of part of a message, so it goes when that does."""
    if any(Correction.objects.filter(memory__in=chunk).exists() for chunk in in_chunks(candidates)):
        corrections_changed(change.access.space)
    # A candidate that changed since its capture may once have been active, and so be in a worker's index.
    Tombstone.objects.bulk_create(
        Tombstone(owner=memory.owner, memory_id=memory.id, revision=change.next_revision(memory.owner))
        for memory in candidates
        if memory.revision != memory.position
    )
    change.delete(candidates)
