"""Choosing the recent messages that fit a budget, in a form that a chat model accepts."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from memories.models.conversations import Conversation, Message
from memories.services.conversations import window
from memories.services.conversations.content import FORGOTTEN, clipped, count_tokens, text_of, usable
from memories.services.conversations.window import Line
from memories.services.runtime import get_estimator

ChatMessage = dict[str, Any]

# What chat formats spend on a message's role and delimiters.
MESSAGE_OVERHEAD = 4


def cost(message: ChatMessage) -> int:
    estimate = get_estimator()
    label = estimate(message["name"]) if "name" in message else 0
    return MESSAGE_OVERHEAD + label + count_tokens(message["content"], message.get("tool_calls"), estimate)


def call_ids(tool_calls: list[dict[str, Any]] | None) -> list[str]:
    return [str(call.get("id")) for call in tool_calls or ()]


class Exchange(NamedTuple):
    """One message with the results of its tool calls. It is taken whole or not at all."""

    lines: list[Line]
    messages: list[ChatMessage]
    tokens: int

    @classmethod
    def of(cls, lines: list[Line]) -> "Exchange":
        messages = [*map(_chat_message, lines)]
        return cls(lines, messages, sum(map(cost, messages)))

    @property
    def opens_turn(self) -> bool:
        return self.lines[0].role == Message.Role.USER or self.lines[0].turn < 0

    def cut_to(self, budget: int) -> "Exchange | None":
        """With its texts shortened evenly, if that makes it fit."""
        if self.tokens <= budget:
            return self
        bare = sum(cost(message | {"content": ""}) for message in self.messages)
        share = (budget - bare) // max(1, sum(bool(line.content) for line in self.lines))
        texts = [text_of(usable(line.content, line.withheld, FORGOTTEN)) for line in self.lines]
        cut = [clipped(text, share, get_estimator()) for text in texts]
        shorter = Exchange.of(
            [line._replace(content=line.content and t) for line, t in zip(self.lines, cut, strict=True)]
        )
        return shorter if shorter.tokens <= budget and any(cut) else None


def total(exchanges: Iterable[Exchange]) -> int:
    return sum(exchange.tokens for exchange in exchanges)


def _chat_message(line: Line) -> ChatMessage:
    message = {"role": line.role, "content": usable(line.content, line.withheld, FORGOTTEN)}
    extras = {"name": line.name, "tool_calls": line.tool_calls, "tool_call_id": line.tool_call_id}
    return message | {name: value for name, value in extras.items() if value}


def exchanges_backwards(lines: Iterable[Line], has_moved_on: bool) -> Iterator[Exchange]:
    """Chat models refuse a result without its call, and a call that the talk went past unanswered."""
    results: dict[str, Line] = {}
    for line in lines:
        if line.role == Message.Role.TOOL:
            results.setdefault(line.tool_call_id, line)
            continue
        ids = call_ids(line.tool_calls)
        if has_moved_on and line.tool_calls:
            answered = [call for call, id_ in zip(line.tool_calls, ids, strict=True) if id_ in results]
            line = line._replace(tool_calls=answered)
        has_moved_on |= not ids
        own = sorted((results.pop(id_) for id_ in ids if id_ in results), key=lambda result: result.position)
        if line.content is not None or line.tool_calls:
            yield Exchange.of([line, *own])


class Recent:
    """The messages after the summary. It reads only as far back as it is asked to."""

    def __init__(self, conversation: Conversation | None, *, has_moved_on: bool) -> None:
        self._conversation = conversation
        self._unread = exchanges_backwards(
            window.backwards(conversation) if conversation else (), has_moved_on
        )
        self._read: list[Exchange] = []

    def newest_first(self) -> Iterator[Exchange]:
        yield from self._read.copy()
        for exchange in self._unread:
            self._read.append(exchange)
            yield exchange

    def whole_turns(self, budget: int) -> list[Exchange]:
        """The newest turns that fit, oldest first. If not even one does, as much of it as will."""
        fitting: list[Exchange] = []
        whole, left = 0, budget
        for exchange in self.newest_first():
            left -= exchange.tokens
            if left < 0:
                return fitting[:whole][::-1] or self._part_of_latest(budget)
            fitting.append(exchange)
            whole = len(fitting) if exchange.opens_turn else whole
        return fitting[::-1]

    def latest_turn_tokens(self, most: int) -> int:
        tokens = 0
        for exchange in self.newest_first():
            tokens += exchange.tokens
            if exchange.opens_turn or tokens >= most:
                break
        return min(tokens, most)

    def _part_of_latest(self, budget: int) -> list[Exchange]:
        """The user's request, and the newest of the steps taken on it."""
        newest = self._read[0]
        if newest.opens_turn or self._conversation is None:
            return [*filter(None, [newest.cut_to(budget)])]
        turn = newest.lines[0].turn
        request = [Exchange.of([line]) for line in window.read_lines(self._conversation, turn, turn + 1)]
        room = max(budget // 2, budget - newest.tokens)
        kept = [cut for exchange in request if (cut := exchange.cut_to(room) or exchange.cut_to(budget))]
        steps: list[Exchange] = []
        left = budget - total(kept)
        for exchange in self._read:
            step = exchange if steps else exchange.cut_to(left)
            if exchange.opens_turn or step is None or step.tokens > left:
                break
            steps.append(step)
            left -= step.tokens
        return kept + steps[::-1]
