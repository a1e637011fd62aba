"""Where a summary may end: between turns, and never between a tool call and its result."""

from typing import Any, NamedTuple

from memories.models.conversations import Conversation, Message
from memories.services.conversations.messages.window import call_id, first_position, last_turn

# This much of the threshold stays unsummarised.
KEPT_SHARE = 0.3


class Outline(NamedTuple):
    """A message without its content."""

    position: int
    turn: int
    role: str
    tokens: int
    tool_calls: list[dict[str, Any]] | None
    tool_call_id: str


def stops(conversation: Conversation, threshold: int, step_tokens: int) -> list[int]:
    """The positions to summarise up to, about `step_tokens` apart. The latest turn is never covered."""
    first = first_position(conversation)
    rows = conversation.messages.filter(position__gte=conversation.summarised_count).order_by("position")
    # An agent's one long turn passes the threshold on every append, and must not be read again each time.
    if last_turn(conversation) == first:
        return []
    messages = [*map(Outline._make, rows.values_list(*Outline._fields))]
    boundaries = {position for position in _boundaries(messages) if position > first}
    last, found = max(boundaries, default=None), list[int]()
    left, in_step = sum(message.tokens for message in messages), 0
    for message in messages:
        if message.position in boundaries:
            if left <= KEPT_SHARE * threshold or message.position == last:
                return [*found, message.position]
            if in_step >= step_tokens:
                found, in_step = [*found, message.position], 0
        left, in_step = left - message.tokens, in_step + message.tokens
    return []


def _boundaries(messages: list[Outline]) -> list[int]:
    """Where a turn starts or, if the user never speaks, where the assistant does."""
    starts = {message.position for message in messages if message.position == message.turn} or {
        message.position for message in messages if message.role == Message.Role.ASSISTANT
    }
    called = {call_id(call) for message in messages for call in message.tool_calls or ()}
    awaited, found = set[str](), []
    for message in reversed(messages):
        if message.role == Message.Role.TOOL and message.tool_call_id in called:
            awaited.add(message.tool_call_id)
        awaited.difference_update(map(call_id, message.tool_calls or ()))
        if message.position in starts and not awaited:
            found.append(message.position)
    return found
