"""The history layer: the recent messages that fit a budget, in a form that a chat model accepts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from memories.models.conversations import Conversation, Message
from memories.services.conversations.messages import extras, parts, window
from memories.services.conversations.messages.content import FORGOTTEN, without_withheld
from memories.services.conversations.messages.sizing import ChatMessage, cost, shortened, texts_of
from memories.services.conversations.messages.window import Line, call_id
from memories.services.conversations.suppression.asked_to_forget import ScreenedLines


class Exchange(NamedTuple):
    """One message with the results of its tool calls. It is taken whole or not at all."""

    lines: list[Line]
    messages: list[ChatMessage]
    tokens: int

    @classmethod
    def of(cls, lines: list[Line]) -> "Exchange":
        return cls._priced(lines, [*map(_chat_message, lines)])

    @classmethod
    def _priced(cls, lines: list[Line], messages: list[ChatMessage]) -> "Exchange":
        return cls(lines, messages, sum(map(cost, messages)))

    @property
    def opens_turn(self) -> bool:
        """Before the user first speaks, each exchange is a turn of its own."""
        return self.lines[0].opens_turn or self.lines[0].turn < 0

    def cut_to(self, budget: int) -> "Exchange | None":
        """With its texts shortened evenly, if that makes it fit and leaves some text."""
        if self.tokens <= budget:
            return self
        room = budget - self._shortened(0).tokens
        shorter = self._shortened(room // max(1, self._text_count()))
        return shorter if shorter.tokens <= budget and shorter._text_count() else None

    def _shortened(self, tokens_each: int) -> "Exchange":
        messages = [shortened(message, tokens_each) for message in self.messages]
        return self._priced(self.lines, messages)

    def _text_count(self) -> int:
        return sum(len(texts_of(message["content"])) for message in self.messages)


def total(exchanges: Iterable[Exchange]) -> int:
    return sum(exchange.tokens for exchange in exchanges)


def _chat_message(line: Line) -> ChatMessage:
    message = {"role": line.role, "content": without_withheld(line.content, line.withheld, FORGOTTEN)}
    labels = {"name": line.name, "tool_calls": line.tool_calls, "tool_call_id": line.tool_call_id}
    own = extras.for_a_model(line.public_id, line.content, line.extras)
    return message | {name: value for name, value in labels.items() if value} | own


def _exchanges_backwards(lines: Iterable[Line], has_moved_on: bool) -> Iterator[Exchange]:
    """Chat models refuse a result without its call, and an unanswered call that other messages follow."""
    results: defaultdict[str, list[Line]] = defaultdict(list)
    for line in lines:
        if answered := line.answered_ids:
            for id_ in answered:
                # Of two results with one id the newer counts. Results without ids all count.
                if not id_ or id_ not in results:
                    results[id_].append(line)
            continue
        ids = line.call_ids
        if has_moved_on and ids:
            line = _with_calls(line, results)
        has_moved_on |= not ids
        own = {result.position: result for id_ in line.call_ids for result in results.pop(id_, ())}
        if line.content is not None or line.tool_calls:
            yield Exchange.of([line, *(own[position] for position in sorted(own))])


def _with_calls(line: Line, ids: Collection[str]) -> Line:
    """The message without its other tool calls."""
    line = line._replace(tool_calls=[call for call in line.tool_calls or () if call_id(call) in ids])
    unanswered = {
        id_ for part in parts.parts_of(line.content, *parts.CALLS) if (id_ := parts.pair_id(part)) not in ids
    }.intersection(line.call_ids)
    if not unanswered:
        return line
    return line._replace(
        content=[part for part in line.content if not parts.is_about(part, unanswered)] or None
    )


def _whole_responses(exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
    """OpenAI's Responses gives reasoning, text and calls as items, and takes them back only together."""
    run: list[Exchange] = []
    for exchange in exchanges:
        is_item = exchange.lines[0].role == Message.Role.ASSISTANT and "type" in exchange.messages[0]
        if run and not (is_item and exchange.lines[0].position + 1 == run[-1].lines[0].position):
            yield from _joined(run)
            run = []
        if not is_item:
            yield exchange
        elif run or exchange.messages[0]["type"] != "reasoning":  # which is refused with nothing after it
            run.append(exchange)
    yield from _joined(run)


def _joined(run: list[Exchange]) -> list[Exchange]:
    lines = sorted((line for exchange in run for line in exchange.lines), key=lambda line: line.position)
    return [Exchange.of(lines)] if lines else []


class Recent:
    """The messages after the summary. It reads only as far back as it is asked to."""

    def __init__(self, conversation: Conversation | None, *, has_moved_on: bool) -> None:
        """`has_moved_on` says that a new message will follow these."""
        self._conversation = conversation
        self.screened = ScreenedLines(conversation)
        lines = map(self.screened, window.backwards(conversation) if conversation else ())
        self._unread = _whole_responses(_exchanges_backwards(lines, has_moved_on))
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
        asked = window.read_lines(self._conversation, turn, turn + 1)
        request = [Exchange.of([self.screened(line)]) for line in asked]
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
