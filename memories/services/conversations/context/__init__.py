"""The three layers of memory, fitted into one token budget as messages for a chat model."""

from dataclasses import dataclass
from itertools import dropwhile, islice
from typing import Any

from memories.models.conversations import Message
from memories.search import content_text
from memories.search.state import Turn
from memories.services.base.access import Access
from memories.services.base.inputs import SelectRequest
from memories.services.base.stopwatch import Stopwatch
from memories.services.conversations.context.recent_turns import Exchange, Recent, total
from memories.services.conversations.context.semantic_recall import Excerpts, SemanticRecall
from memories.services.conversations.context.working_memory import Facts, WorkingMemory
from memories.services.conversations.history.reading import look_up
from memories.services.conversations.inputs import ContextRequest
from memories.services.conversations.messages.masking import masked, without_stated_secrets
from memories.services.conversations.messages.sizing import MESSAGE_OVERHEAD, ChatMessage, clipped, cost
from memories.services.conversations.messages.window import read_lines
from memories.services.conversations.suppression.retired import current_summary

DEFAULT_BUDGET = 8_000
# Each part of a context gets this share of the tokens that the parts before it leave unused.
INSTRUCTIONS_SHARE = 0.5
WORKING_SHARE = 0.25
LATEST_TURN_SHARE = 0.75
SUMMARY_SHARE = 0.35
RECENT_SHARE = 0.1
RECALL_SHARE = 0.25
# In a small budget, working memory may take up to half, so that a few facts still fit.
FEW_FACTS_TOKENS = 100
# Facts and excerpts are ranked against the input and this many messages before it.
STATE_MESSAGES = 4
SUMMARY_HEADING = "Summary of the conversation so far:\n"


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
    system: str | None = None


def build_context(access: Access, conversation_id: str, request: ContextRequest) -> Context:
    """A conversation that doesn't exist yet counts as empty."""
    return Assembly(access, conversation_id, request).build(request.token_budget)


def _input_message(content: Any, latest: list[ChatMessage]) -> ChatMessage:
    """The input, masked as it will be when stored. The newest of `latest` may be this same message."""
    earlier = dropwhile(lambda message: message["role"] == Message.Role.USER, latest)
    before = [Turn(m["role"], text) for m in earlier if (text := content_text(m["content"]))][::-1]
    content = masked({"content": content})[0]["content"]
    return {"role": Message.Role.USER.value, "content": without_stated_secrets(content, before)[0]}


def _system(text: str) -> list[ChatMessage]:
    return [{"role": Message.Role.SYSTEM.value, "content": text}] if text else []


def _messages(exchanges: list[Exchange]) -> list[ChatMessage]:
    return [message for exchange in exchanges for message in exchange.messages]


def _tokens(text: str) -> int:
    return sum(map(cost, _system(text)))


class Assembly:
    def __init__(self, access: Access, conversation_id: str, request: ContextRequest) -> None:
        self.stopwatch = Stopwatch()
        user_id = access.reader(request.user_id)
        self.conversation = look_up(access, conversation_id, user_id)
        owner = self.conversation.owner if self.conversation else access.find_owner(user_id)
        self.recent = Recent(self.conversation, has_moved_on=bool(request.input))
        exchanges = [*islice(self.recent.newest_first(), STATE_MESSAGES)]
        latest = [exchange.messages[0] for exchange in exchanges]
        self.asked = self.input = [_input_message(request.input, latest)] if request.input else []
        self.appended_input_id: str | None = None
        if latest and [{"role": latest[0]["role"], "content": latest[0]["content"]}] == self.asked:
            self.asked, self.appended_input_id = [], exchanges[0].lines[0].public_id
        self.state = [*reversed(latest), *self.asked]
        scope = request.scope or (self.conversation and self.conversation.scope) or None
        wanted = SelectRequest.model_construct(
            user_id=user_id, state=self.state, scope=scope, also_from=request.also_from
        )
        self.facts = Facts(access, owner, wanted)
        self.excerpts = Excerpts(access, user_id, owner, conversation_id, scope)

    def build(self, budget: int | None) -> Context:
        asked, asked_tokens = self.asked, sum(map(cost, self.asked))
        budget = DEFAULT_BUDGET + asked_tokens if budget is None else budget
        if asked_tokens > budget:
            asked, asked_tokens = [], 0
        left = budget - asked_tokens
        instructions = self._instructions(left)
        left -= total(instructions)
        working = self.facts.fit(max(int(left * WORKING_SHARE), min(left // 2, FEW_FACTS_TOKENS)))
        summary, recalled, turns = self._divide(left - working.tokens, working)

        blocks = [*_system(working.prompt), *_system(recalled.prompt), *_system(summary)]
        history = self._history(summary, [*instructions, *turns])
        tokens = working.tokens + recalled.tokens + history.tokens + asked_tokens
        return Context(
            messages=[*_messages(instructions), *blocks, *_messages(turns), *asked],
            tokens=tokens,
            token_budget=budget,
            over_budget=tokens > budget or asked != self.asked,
            degraded=self.facts.degraded or self.excerpts.degraded,
            layers=Layers(working, recalled, history),
            ms=self.stopwatch.ms(),
        )

    def _divide(self, room: int, working: WorkingMemory) -> tuple[str, SemanticRecall, list[Exchange]]:
        """Share the room among the summary, recall and the recent turns.

        The latest turn is served first and the summary next. Older turns give way to recall: up to its
        share, and beyond that for excerpts that are clearly relevant. A cut summary takes what is left over.
        """
        whole_summary = current_summary(self.conversation) if self.conversation else ""
        latest = self.recent.latest_turn_tokens(int(room * LATEST_TURN_SHARE))
        summary = _summary_block(whole_summary, min(int(room * SUMMARY_SHARE), room - latest))
        left = room - _tokens(summary)
        reserved = min(max(latest, int(room * RECENT_SHARE)), left)

        self.excerpts.search(self.state, self.facts.query, left - reserved)
        shown = {f.text for f in working.memories} | {content_text(m["content"]) for m in self.asked}
        self.excerpts.leave_out(lambda item: item.text in shown)
        demand = self.excerpts.demand(self.recent.whole_turns(left), int(room * RECALL_SHARE))
        turns = self.recent.whole_turns(max(reserved, left - demand))
        if summary != SUMMARY_HEADING + whole_summary:
            summary = _summary_block(whole_summary, max(_tokens(summary), room - total(turns) - demand))
        return summary, self.excerpts.fit(turns, room - _tokens(summary) - total(turns)), turns

    def _instructions(self, room: int) -> list[Exchange]:
        """The system messages that open a conversation hold for all of it, so no summary replaces them."""
        if self.conversation is None or not self.conversation.instruction_count:
            return []
        budget = int((room - self.facts.fit(0).tokens) * INSTRUCTIONS_SHARE)
        kept: list[Exchange] = []
        most = min(self.conversation.instruction_count, budget // MESSAGE_OVERHEAD)
        for line in read_lines(self.conversation, 0, most):
            if exchange := Exchange.of([self.recent.screened(line)]).cut_to(budget):
                kept.append(exchange)
                budget -= exchange.tokens
        return kept

    def _history(self, summary: str, exchanges: list[Exchange]) -> History:
        return History(
            summary.removeprefix(SUMMARY_HEADING) or None,
            self.conversation.last_summarised_id if self.conversation and summary else None,
            _tokens(summary),
            [line.public_id for exchange in exchanges for line in exchange.lines],
            _tokens(summary) + total(exchanges),
        )


def _summary_block(summary: str, budget: int) -> str:
    """Empty if so little of the summary fits that it would be shorter than its heading."""
    block = clipped(SUMMARY_HEADING + summary, budget - MESSAGE_OVERHEAD) if summary else ""
    return block if len(block) > 2 * len(SUMMARY_HEADING) or block == SUMMARY_HEADING + summary else ""
