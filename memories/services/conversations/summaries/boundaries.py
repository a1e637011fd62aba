"""Where a summary may end: between turns, and never between a tool call and its result."""

from typing import Any, NamedTuple

from memories.models.conversations import Conversation, Message
from memories.services.conversations.messages.window import call_id, first_position, last_turn

# This much of the threshold stays unsummarised.
KEPT_SHARE = 0.3


class Mark(NamedTuple):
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
    marks = [*map(Mark._make, rows.values_list(*Mark._fields))]
    boundaries = {position for position in _boundaries(marks) if position > first}
    last, found = max(boundaries, default=None), list[int]()
    left, in_step = sum(mark.tokens for mark in marks), 0
    for mark in marks:
        if mark.position in boundaries:
            if left <= KEPT_SHARE * threshold or mark.position == last:
                return [*found, mark.position]
            if in_step >= step_tokens:
                found, in_step = [*found, mark.position], 0
        left, in_step = left - mark.tokens, in_step + mark.tokens
    return []


def _boundaries(marks: list[Mark]) -> list[int]:
    """Where a turn starts or, if the user never speaks, where the assistant does."""
    starts = {mark.position for mark in marks if mark.position == mark.turn} or {
        mark.position for mark in marks if mark.role == Message.Role.ASSISTANT
    }
    called = {call_id(call) for mark in marks for call in mark.tool_calls or ()}
    awaited, found = set[str](), []
    for mark in reversed(marks):
        if mark.role == Message.Role.TOOL and mark.tool_call_id in called:
            awaited.add(mark.tool_call_id)
        awaited.difference_update(map(call_id, mark.tool_calls or ()))
        if mark.position in starts and not awaited:
            found.append(mark.position)
    return found
