"""Offering what the reader finds in the user's messages to the write gate, and linking it to them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from django.db.models import QuerySet

from memories import limits
from memories.cores import on_all_cores
from memories.errors import LimitExceeded
from memories.judges.local.reader import Span
from memories.judges.local.windows import TURNS_BEFORE
from memories.models import Correction, Memory, Status, Tombstone
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Message
from memories.packing import BULLET, DEFAULT_HEADING
from memories.screening import MASK
from memories.search import content_text
from memories.search.state import Turn
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate, Imported
from memories.services.conversations.messages.content import at_both_ends
from memories.services.conversations.recall.passages import RECALL_HEADING
from memories.services.gates import write
from memories.services.gates.reading import Understanding, spans_worth_offering
from memories.services.gates.write.admission import Outcome
from memories.services.gates.write.drafts import Draft
from memories.services.store.change import Change
from memories.services.store.corrections import corrections_changed
from memories.services.store.snapshot import Fact

SPANS_PER_MESSAGE = 200
SPEAKING_ROLES = (Message.Role.USER, Message.Role.ASSISTANT)
# Tool steps say nothing, so the turns before a message may lie this many messages back.
MESSAGES_LOOKED_BACK = 8
# An agent may paste a context into the user's turn, and what it recalls is not being said again.
_OUR_BLOCKS = re.compile(rf"(?:{DEFAULT_HEADING}|{RECALL_HEADING})(?:\r?\n{BULLET}.*)+")


class Offer(NamedTuple):
    message: Message
    span: Span  # in `content_text(message.content)`
    draft: Draft


@dataclass(frozen=True)
class Captured:
    message_id: str
    outcome: Outcome
    memory: Fact | None
    reason: str
    superseded: list[Fact]


def latest_spoken(messages: QuerySet[Message]) -> list[Message]:
    """As many of a conversation's last messages as the reader needs, oldest first."""
    return list(messages.filter(role__in=SPEAKING_ROLES).order_by("-position")[:MESSAGES_LOOKED_BACK])[::-1]


def prepare_offers(
    access: Access,
    messages: Sequence[Message],
    *,
    user_id: str,
    source: str,
    scope: str,
    earlier: Sequence[Message],
    is_imported: bool = False,
) -> list[Offer]:
    """Asks the judge, so keep it out of transactions. A message without a timestamp is being said now."""
    turns = [turn for turn in map(_turn, earlier) if turn]
    asked, readings = [], []
    for message in messages:
        if turn := _turn(message):
            if message.role == Message.Role.USER:
                asked.append(message)
                readings.append(partial(_spans, turn.text, turns[-TURNS_BEFORE:]))
            turns.append(turn)
    said = [
        (message, span, understanding)
        for message, spans in zip(asked, on_all_cores(readings), strict=True)
        for span, understanding in spans
    ]
    if len(said) > limits.BATCH_ITEMS:
        raise LimitExceeded(f"One request may capture at most {limits.BATCH_ITEMS:,} facts.")
    candidates = [
        (Imported if is_imported else Candidate)(
            user_id=user_id,
            text=content_text(message.content)[span.start : span.end],
            speaker=message.name.strip()[: limits.NAME_CHARACTERS] or None,
            scope=scope,
            source=source,
            occurred_at=message.local_timestamp,
        )
        for message, span, _ in said
    ]
    drafts, _ = write.prepare(access, candidates, captured=[understanding for _, _, understanding in said])
    return [Offer(message, span, draft) for (message, span, _), draft in zip(said, drafts, strict=True)]


def _turn(message: Message) -> Turn | None:
    """The message as the reader's turn. Our prompt blocks become line breaks, which keeps the offsets."""
    if message.role not in SPEAKING_ROLES:
        return None
    text = _OUR_BLOCKS.sub(lambda block: "\n" * len(block[0]), content_text(message.content))
    return Turn(message.role, text) if text.strip() else None


def _spans(text: str, before: list[Turn]) -> list[tuple[Span, Understanding]]:
    def could_be_a_fact(span: Span, understanding: Understanding) -> bool:
        # A mask stands where a credential was given. The reader may end a span just before it.
        near = text[span.start : span.end + len(MASK) + 2]
        return (
            span.end - span.start <= limits.FACT_CHARACTERS and MASK not in f"{understanding.lead_in} {near}"
        )

    return at_both_ends(
        [found for found in spans_worth_offering(text, before) if could_be_a_fact(*found)], SPANS_PER_MESSAGE
    )


def admit_offers(change: Change, offers: list[Offer]) -> list[Captured]:
    """Run the write gate on the offers. Those of a message that turned out to be a retry are skipped."""
    offers = [offer for offer in offers if offer.message.pk]
    if not offers:
        return []
    results = list(zip(offers, write.admit(change, [offer.draft for offer in offers]), strict=True))
    Capture.objects.bulk_create(
        (
            Capture(message=offer.message, memory_id=fact.id, start=offer.span.start, end=offer.span.end)
            for offer, result in results
            # A request to forget repeats the fact, so it must go when that does.
            for fact in ([result.memory] if result.memory else result.superseded)
        ),
        ignore_conflicts=True,
    )
    return [
        Captured(offer.message.public_id, result.outcome, result.memory, result.reason, result.superseded)
        for offer, result in results
        if result.memory or result.superseded or offer.draft.asks_to_forget
    ]


def rejected_from(messages: QuerySet[Message]) -> QuerySet[Memory]:
    return Memory.objects.filter(status=Status.REJECTED, captures__message__in=messages).distinct()


def drop_rejected(change: Change, candidates: list[Memory]) -> None:
    """Delete rejected candidates with their message, since each is a copy of part of it."""
    if any(Correction.objects.filter(memory__in=chunk).exists() for chunk in in_chunks(candidates)):
        corrections_changed(change.access.space)
    # A candidate that changed since its capture may once have been active, and so be in a worker's index.
    Tombstone.objects.bulk_create(
        Tombstone(owner=memory.owner, memory_id=memory.id, revision=change.next_revision(memory.owner))
        for memory in candidates
        if memory.revision != memory.position
    )
    change.delete(candidates)
