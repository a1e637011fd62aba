"""Reading new messages for what must not be kept or quoted: credentials, and what is off the record."""

from collections.abc import Iterator, Sequence
from functools import partial

from memories.cores import on_all_cores
from memories.judges.local.reader import get_reader
from memories.judges.local.windows import TURNS_BEFORE
from memories.models.conversations import Message
from memories.models.fields import digest
from memories.pieces import is_readable
from memories.search import content_text, split_sentences
from memories.search.state import Turn
from memories.services.conversations.history.capture import SPEAKING_ROLES
from memories.services.conversations.messages.content import OFF_THE_RECORD
from memories.services.conversations.messages.masking import without_stated_secrets
from memories.services.conversations.messages.parts import RESULTS, parts_of
from memories.services.conversations.messages.sizing import count_tokens


def read_new_messages(new: list[Message], earlier: Sequence[Message], *, capturing: bool) -> None:
    """Slow, so keep it out of transactions. The replies to what is off the record are off it too."""
    turns: list[Turn] = []
    readings = []
    for at, message in enumerate([*earlier, *new]):
        if message.role in SPEAKING_ROLES and (text := content_text(message.content)).strip():
            if message.role == Message.Role.USER and at >= len(earlier):
                readings.append(partial(_read, message, turns[-TURNS_BEFORE:], capturing))
            turns.append(Turn(message.role, text))
    on_all_cores(readings)
    is_off = bool(earlier) and _is_off_the_record(earlier[-1])
    for message in new:
        if message.role == Message.Role.USER and not parts_of(message.content, *RESULTS):
            is_off = _is_off_the_record(message)
        elif is_off:
            message.withheld = sorted({*message.withheld, OFF_THE_RECORD})


def _is_off_the_record(message: Message) -> bool:
    return any(mark.startswith(OFF_THE_RECORD) for mark in message.withheld)


def _read(message: Message, before: list[Turn], capturing: bool) -> None:
    message.content, count = without_stated_secrets(message.content, before)
    if count:
        message.masked += count
        message.tokens = count_tokens(message.content, message.tool_calls)
    if capturing:
        asides = _asides(content_text(message.content), before)
        message.withheld = sorted({*message.withheld, *(OFF_THE_RECORD + digest(said) for said in asides)})


def _asides(text: str, before: list[Turn]) -> Iterator[str]:
    """The sentences of which any part is off the record."""
    spans = get_reader().read(text, before).off_the_record if is_readable(text) else []
    end = 0
    for sentence in split_sentences(text) if spans else ():
        start = text.index(sentence, end)
        end = start + len(sentence)
        if any(span.start < end and start < span.end for span in spans):
            yield sentence
