"""What an operator does to one fact. Each also returns the id of its activity, so that it can be undone."""

import re
from typing import Any
from uuid import UUID

from memories import limits
from memories.errors import InvalidInput, NotFound
from memories.models.conversations import Capture, Message
from memories.screening import MASK
from memories.search import content_text
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate, FactText, Input, LeadIn, LongName, Name
from memories.services.curation import facts
from memories.services.curation.activity import describe
from memories.services.gates import write
from memories.services.store import corrections
from memories.services.store.change import changing
from memories.services.store.journal import recorded
from memories.services.store.reading import find_memory
from memories.services.store.snapshot import Fact

LINE_BREAK = re.compile(r"\r\n?|\n")
NO_SUCH_MESSAGE = "The conversation has no such message by its user."


class Revision(Input):
    text: FactText
    lead_in: LeadIn | None = None
    speaker: Name | None = None
    scope: LongName | None = None


def add(access: Access, text: str, **options: Any) -> tuple[write.Remembered, UUID | None]:
    access = recorded(access, "Added a fact.")
    result = write.remember(access, text, **options)
    return result, describe(access, _line_for(result, "Added a fact."))


def edit(access: Access, memory_id: UUID, **typed: str) -> tuple[Fact, UUID | None]:
    """`typed` holds the text, and any of the other fields of a `Revision`. An empty one is removed."""
    Revision.parse(**{name: value for name, value in typed.items() if value or name == "text"})
    memory, access = find_memory(access, memory_id), recorded(access, "Edited a fact.")
    # A form cannot tell one kind of line break from another, so such a difference is no edit.
    altered = {
        name: value
        for name, value in typed.items()
        if LINE_BREAK.split(value) != LINE_BREAK.split(getattr(memory, name))
    }
    return facts.revise(access, memory_id, altered.pop("text", memory.text), altered), describe(access)


def keep(
    access: Access, message: Message, words: str, **options: Any
) -> tuple[write.Remembered, UUID | None]:
    """Store words of a user's message that capture passed over."""
    if message.role != Message.Role.USER:
        raise NotFound(NO_SUCH_MESSAGE)
    conversation, lines = message.conversation, LINE_BREAK.split(words.strip())
    said = re.search(f"(?:{LINE_BREAK.pattern})".join(map(re.escape, lines)), content_text(message.content))
    if not said or not said[0] or MASK in said[0]:
        raise InvalidInput(
            "Keep an unbroken stretch of the message, as it stands, with no masked credential."
        )
    candidate = Candidate.parse(
        text=said[0],
        user_id=conversation.owner.user_id,
        speaker=message.name.strip()[: limits.NAME_CHARACTERS] or None,
        scope=conversation.scope,
        source=conversation.public_id,
        occurred_at=message.local_timestamp,
        force=True,
        **options,
    )
    access = recorded(access, "Kept words from a conversation.")
    drafts, _ = write.prepare(access, [candidate])
    with changing(access, [conversation.owner.user_id]) as change:
        # The words may have been forgotten or deleted while the judge read them.
        if Message.objects.filter(pk=message.pk).values_list("content", flat=True).first() != message.content:
            raise NotFound(NO_SUCH_MESSAGE)
        (result,) = write.admit(change, drafts)
        if result.memory:
            span = {"start": said.start(), "end": said.end()}
            Capture.objects.get_or_create(message=message, memory_id=result.memory.id, defaults=span)
    return result, describe(access, _line_for(result, "Kept words from a conversation."))


def withdraw_correction(access: Access, correction_id: int) -> UUID | None:
    access = recorded(access, f"Withdrew correction #{correction_id}.")
    corrections.withdraw_correction(access, correction_id)
    return describe(access)


def _line_for(result: write.Remembered, stored: str) -> str:
    if result.stored:
        return stored
    return "Offered a fact that was " + ("already known." if result.outcome == "duplicate" else "rejected.")
