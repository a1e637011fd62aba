"""A conversation's newest messages, which workers share through the cache.

A shared window names the revision that it was read at and the database names the current one, so a stale
window is never served, whatever the cache missed while it was away.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from uuid import UUID

import orjson

from memories.models.conversations import Conversation, Message
from memories.models.lookups import Rows
from memories.models.prepared import prepared
from memories.services.base import shared_cache
from memories.services.conversations.messages.parts import CALLS, RESULTS, pair_id, parts_of

MESSAGES = 48
OLDER_PER_READ = 200
LARGEST_SHARED_BYTES = 512 * 1024


class Line(NamedTuple):
    """What a context or a summary needs of a message."""

    public_id: str
    position: int
    turn: int
    role: str
    content: Any
    name: str
    tool_calls: list[dict[str, Any]] | None
    tool_call_id: str
    tokens: int
    withheld: list[str]
    extras: dict[str, Any]

    @property
    def opens_turn(self) -> bool:
        return self.position == self.turn

    @property
    def call_ids(self) -> list[str]:
        """The ids of its tool calls, but for those that the provider ran, whose results it holds too."""
        own = {pair_id(part) for part in parts_of(self.content, *RESULTS)}
        in_parts = [pair_id(part) for part in parts_of(self.content, *CALLS)]
        return [*map(call_id, self.tool_calls or ()), *(id_ for id_ in in_parts if id_ not in own)]

    @property
    def answered_ids(self) -> list[str]:
        """The ids of other messages' tool calls whose results it holds."""
        if self.role == Message.Role.ASSISTANT:
            return []
        in_parts = [pair_id(part) for part in parts_of(self.content, *RESULTS)]
        if self.role == Message.Role.TOOL and (self.tool_call_id or not in_parts):
            return [self.tool_call_id]
        return in_parts


def call_id(call: dict[str, Any]) -> str:
    """A tool call's id. It is empty in formats that have none, such as Ollama's."""
    return str(call.get("id") or "")


def read_lines(conversation: Conversation, start: int, stop: int) -> list[Line]:
    rows = _between(conversation.owner_id, conversation.public_id, start, stop) if start < stop else []
    return [*map(Line._make, rows)]


@prepared
def _between(owner_pk: int, public_id: str, start: int, stop: int) -> Rows:
    own = Message.objects.filter(conversation__owner=owner_pk, conversation__public_id=public_id)
    return own.filter(position__gte=start, position__lt=stop).order_by("position").values_list(*Line._fields)


def backwards(conversation: Conversation) -> Iterator[Line]:
    """The messages that follow the summary and the opening instructions, newest first."""
    yield from reversed(_shared(conversation) or refresh(conversation))
    first = first_position(conversation)
    for stop in range(conversation.message_count - MESSAGES, first, -OLDER_PER_READ):
        yield from reversed(read_lines(conversation, max(first, stop - OLDER_PER_READ), stop))


def refresh(conversation: Conversation) -> list[Line]:
    stop = conversation.message_count
    lines = read_lines(conversation, max(first_position(conversation), stop - MESSAGES), stop)
    if lines and shared_cache.is_reachable():
        _share(conversation, lines)
    return lines


def last_turn(conversation: Conversation) -> int:
    """The position at which the latest turn starts, or -1 if the user has not spoken."""
    return max(conversation.messages.order_by("-position").values_list("turn", flat=True)[:1], default=-1)


def discard(conversation_pks: Iterable[UUID]) -> None:
    shared_cache.discard([_key(pk) for pk in conversation_pks])


def first_position(conversation: Conversation) -> int:
    """The position of the first message after the opening instructions and the summary."""
    return max(conversation.summarised_count, conversation.instruction_count)


def _shared(conversation: Conversation) -> list[Line] | None:
    packed = shared_cache.get(_key(conversation.pk))
    revision, rows = orjson.loads(packed) if packed else (None, [])
    return [*map(Line._make, rows)] if revision == conversation.revision else None


def _share(conversation: Conversation, lines: list[Line]) -> None:
    packed = orjson.dumps([conversation.revision, [*map(tuple, lines)]])
    if len(packed) > LARGEST_SHARED_BYTES:
        return
    shared_cache.put(_key(conversation.pk), packed.decode())
    # Text that was removed after it was read here would otherwise outlive its removal.
    if not Conversation.objects.filter(pk=conversation.pk, removals=conversation.removals).exists():
        discard([conversation.pk])


def _key(conversation_pk: UUID) -> str:
    return f"window:2:{conversation_pk}"
