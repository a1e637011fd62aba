"""The three layers of memory, fitted into one token budget as messages for a chat model."""

import logging
from dataclasses import dataclass
from itertools import islice
from typing import Any

from memories.conf import config
from memories.errors import ConfigError, Unavailable
from memories.models.conversations import Message
from memories.packing import Item, pack
from memories.search import MIN_SCORE, build_query, state_text
from memories.services.access import Access
from memories.services.conversations import outside, recall
from memories.services.conversations.content import clipped, masked, text_of
from memories.services.conversations.inputs import ContextRequest
from memories.services.conversations.reading import look_up
from memories.services.conversations.recall import Recalled
from memories.services.conversations.retired import current_summary
from memories.services.conversations.turns import MESSAGE_OVERHEAD, ChatMessage, Exchange, Recent, cost, total
from memories.services.conversations.window import read_lines
from memories.services.conversations.working import Facts, WorkingMemory
from memories.services.runtime import get_encoder, get_estimator
from memories.services.stopwatch import Stopwatch

logger = logging.getLogger(__name__)

DEFAULT_BUDGET = 8_000
# Shares of what the input leaves. Each layer's unused part goes to the others.
INSTRUCTIONS_SHARE = 0.5
WORKING_SHARE = 0.25
SUMMARY_SHARE = 0.35
RECENT_SHARE = 0.1
LATEST_TURN_SHARE = 0.75
WHOLE_HISTORY_SHARE = 0.6
# Beyond this, more recall is mostly noise, and the recent turns make better use of the room.
MOST_RECALL_TOKENS = 2_000
PASSAGE_TOKENS = 28
STATE_TURNS = 4
SUMMARY_HEADING = "Summary of the conversation so far:\n"
RECALL_HEADING = "Excerpts from earlier messages:"


@dataclass(frozen=True)
class SemanticRecall:
    items: list[Recalled]
    prompt: str
    tokens: int


@dataclass(frozen=True)
class History:
    summary: str | None
    summarized_up_to_message_id: str | None
    summary_tokens: int
    message_ids: list[str]
    tokens: int


@dataclass(frozen=True)
class Layers:
    working_memory: WorkingMemory
    semantic_recall: SemanticRecall
    history: History


@dataclass(frozen=True)
class Context:
    messages: list[ChatMessage]
    tokens: int
    token_budget: int
    over_budget: bool
    degraded: bool
    layers: Layers
    ms: float


def context(access: Access, conversation_id: str, **options: Any) -> Context:
    """The options are the fields of `ContextRequest`. A conversation that doesn't exist yet is empty."""
    return context_for(access, conversation_id, ContextRequest.parse(**options))


def context_for(access: Access, conversation_id: str, request: ContextRequest) -> Context:
    return _Assembly(access, conversation_id, request).build()


def input_message(content: Any) -> ChatMessage:
    return masked({"role": Message.Role.USER.value, "content": content})[0]


def _system(text: str) -> list[ChatMessage]:
    return [{"role": Message.Role.SYSTEM.value, "content": text}] if text else []


def _tokens(text: str) -> int:
    return sum(map(cost, _system(text)))


class _Assembly:
    def __init__(self, access: Access, conversation_id: str, request: ContextRequest) -> None:
        self.stopwatch = Stopwatch()
        self.access, self.conversation_id = access, conversation_id
        self.user_id = access.reader(request.user_id)
        self.conversation = look_up(access, conversation_id, self.user_id)
        self.owner = self.conversation.owner if self.conversation else access.find_owner(self.user_id)
        self.recent = Recent(self.conversation)
        latest = [
            m for exchange in islice(self.recent.newest_first(), STATE_TURNS) for m in exchange.messages[:1]
        ]
        self.asked = [input_message(request.input)] if request.input else []
        if [{"role": m["role"], "content": m["content"]} for m in latest[:1]] == self.asked:
            self.asked = []  # the caller has already appended it
        self.state = [*reversed(latest), *self.asked]
        self.budget = request.token_budget
        if self.budget is None:
            self.budget = DEFAULT_BUDGET + sum(map(cost, self.asked))
        self.facts = Facts(access, self.owner, self.state)
        self.degraded = self.facts.degraded

    def build(self) -> Context:
        budget = self.budget or 0
        pins = self.facts.fit(0, MESSAGE_OVERHEAD).tokens
        is_input_kept = sum(map(cost, self.asked)) <= budget
        asked = self.asked if is_input_kept else []
        left = budget - sum(map(cost, asked))
        instructions = self._instructions(int((left - pins) * INSTRUCTIONS_SHARE))
        left -= total(instructions)
        working = self.facts.fit(max(int(left * WORKING_SHARE), min(left // 2, 100)), MESSAGE_OVERHEAD)
        summary, recalled, turns = self._divide(left - working.tokens, working)

        said = [message for exchange in turns for message in exchange.messages]
        opening = [message for exchange in instructions for message in exchange.messages]
        blocks = [*_system(working.prompt), *_system(recalled.prompt), *_system(summary)]
        history = self._history(summary, [*instructions, *turns])
        tokens = working.tokens + recalled.tokens + history.tokens + sum(map(cost, asked))
        return Context(
            messages=[*opening, *blocks, *said, *asked],
            tokens=tokens,
            token_budget=budget,
            over_budget=tokens > budget or not is_input_kept,
            degraded=self.degraded,
            layers=Layers(working, recalled, history),
            ms=self.stopwatch.ms(),
        )

    def _divide(self, room: int, working: WorkingMemory) -> tuple[str, SemanticRecall, list[Exchange]]:
        """The summary and the newest turns get their shares, then recall, and older turns what is left."""
        whole_summary = current_summary(self.conversation) if self.conversation else ""
        latest = self.recent.latest_turn_tokens(int(room * LATEST_TURN_SHARE))
        summary = _summary_block(whole_summary, min(int(room * SUMMARY_SHARE), room - latest))
        share = WHOLE_HISTORY_SHARE if self._is_short(room) else RECENT_SHARE
        reserved = min(max(latest, int(room * share)), room - _tokens(summary))
        turns = self.recent.whole_turns(reserved)
        recall_budget = min(room - _tokens(summary) - total(turns), MOST_RECALL_TOKENS)
        found = self._candidates(recall_budget, turns, working)
        recalled = self._pack(found, recall_budget, turns)
        if summary != SUMMARY_HEADING + whole_summary:
            summary = _summary_block(whole_summary, room - recalled.tokens - total(turns))
        longer = self.recent.whole_turns(room - _tokens(summary) - recalled.tokens)
        if total(longer) > total(turns):
            turns, recalled = longer, self._pack(recalled.items, recalled.tokens, longer)
        return summary, recalled, turns

    def _is_short(self, room: int) -> bool:
        """Whether all that follows the summary fits with room to spare."""
        if self.conversation is None:
            return True
        count = self.conversation.message_count - self.conversation.summarised_count
        tokens = self.conversation.total_tokens - self.conversation.summarised_tokens
        return tokens + count * MESSAGE_OVERHEAD <= room * WHOLE_HISTORY_SHARE

    def _instructions(self, budget: int) -> list[Exchange]:
        """The system messages that open a conversation hold for all of it, so no summary replaces them."""
        lines = (
            read_lines(self.conversation, 0, self.conversation.instruction_count) if self.conversation else []
        )
        kept: list[Exchange] = []
        for line in lines:
            kept += filter(None, [Exchange.of([line]).cut_to(budget - total(kept))])
        return kept

    def _candidates(self, budget: int, turns: list[Exchange], working: WorkingMemory) -> list[Recalled]:
        if budget <= MESSAGE_OVERHEAD or not self.state:
            return []
        found, floor = [], self.access.space.min_score
        if self.owner is not None:
            query, limit = build_query(get_encoder(), self.state), budget // PASSAGE_TOKENS + len(turns) + 4
            found = recall.earlier_messages(self.owner, query, limit, MIN_SCORE if floor is None else floor)
        if config().mem0_recall:
            found += self._from_mem0()
        known = {fact.text for fact in working.memories} | {text_of(m["content"]) for m in self.asked}
        return [item for item in found if item.text not in known]

    def _from_mem0(self) -> list[Recalled]:
        requests = [message for message in self.state if message["role"] == Message.Role.USER]
        try:
            results = outside.search(self.owner, self.user_id, state_text(requests[-1:]))
        except Unavailable as error:
            if isinstance(error, ConfigError):
                raise
            logger.warning("Recalling without Mem0: %s", error)
            self.degraded = True
            return []
        return recall.from_mem0(self.owner, results)

    def _pack(self, found: list[Recalled], budget: int, turns: list[Exchange]) -> SemanticRecall:
        shown = {(self.conversation_id, line.public_id) for exchange in turns for line in exchange.lines}
        lines = {item.line: item for item in reversed(found) if (item.conversation_id, item.id) not in shown}
        packed = pack(
            [Item(line, line, item.score) for line, item in reversed(lines.items())],
            budget=max(0, budget - MESSAGE_OVERHEAD),
            limit=None,
            heading=RECALL_HEADING,
            estimate=get_estimator(),
        )
        return SemanticRecall([lines[i.id] for i in packed.selected], packed.prompt, _tokens(packed.prompt))

    def _history(self, summary: str, exchanges: list[Exchange]) -> History:
        return History(
            summary.removeprefix(SUMMARY_HEADING) or None,
            self.conversation.last_summarised_id if self.conversation and summary else None,
            _tokens(summary),
            [line.public_id for exchange in exchanges for line in exchange.lines],
            _tokens(summary) + total(exchanges),
        )


def _summary_block(summary: str, budget: int) -> str:
    block = clipped(SUMMARY_HEADING + summary, budget - MESSAGE_OVERHEAD, get_estimator()) if summary else ""
    return block if len(block) > 2 * len(SUMMARY_HEADING) or block == SUMMARY_HEADING + summary else ""
