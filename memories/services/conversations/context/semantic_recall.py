"""The recall layer: one turn's candidate excerpts, packed as facts are packed."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from memories.errors import ConfigError, Unavailable
from memories.models import Owner
from memories.models.conversations import Message
from memories.packing import Item, line, pack
from memories.search import MIN_SCORE, Query, read_turn, state_text
from memories.services.base.access import Access
from memories.services.base.runtime import get_encoder, get_estimator
from memories.services.conversations.context.recent_turns import Exchange
from memories.services.conversations.messages.sizing import MESSAGE_OVERHEAD, ChatMessage
from memories.services.conversations.recall import mem0
from memories.services.conversations.recall.index import Recalled, earlier_messages
from memories.services.conversations.recall.passages import RECALL_HEADING

logger = logging.getLogger(__name__)

# Beyond this, more recall is mostly noise, and the recent turns make better use of the room.
MOST_TOKENS = 2_000
TYPICAL_TOKENS = 40
# Hits among the recent turns are wasted, so the search asks for a few more.
SPARE_HITS = 12
CLEARLY_RELEVANT = 0.4
QUESTION_MARKS = ("?", "？", "؟")
# Follows a question whose answer was left out, or the next excerpt would read as the answer.
UNANSWERED = " [reply omitted]"


@dataclass(frozen=True)
class SemanticRecall:
    items: list[Recalled]
    prompt: str
    tokens: int


class Excerpts:
    """The excerpts in the running for one turn."""

    def __init__(
        self, access: Access, user_id: str, owner: Owner | None, conversation_id: str, scope: str | None
    ) -> None:
        self._space, self._user_id, self._owner = access.space, user_id, owner
        self._conversation_id, self._scope = conversation_id, scope
        self._found: list[tuple[str, Recalled]] = []
        self.degraded = False

    def search(self, state: list[ChatMessage], query: Query | None, budget: int) -> None:
        """`query` is the state as the search for facts encoded it, if there was one."""
        if budget <= MESSAGE_OVERHEAD or not state:
            return
        found = []
        if self._owner is not None and self._owner.messages_revision:
            limit = min(budget, MOST_TOKENS) // TYPICAL_TOKENS + SPARE_HITS
            floor = MIN_SCORE if self._space.min_score is None else self._space.min_score
            found = earlier_messages(
                self._owner, query or read_turn(get_encoder(), state), limit, floor, self._scope
            )
        if mem0.serves(self._space):
            found += self._from_mem0(state)
        self._found = [(item.line, item) for item in found]

    def leave_out(self, is_unwanted: Callable[[Recalled], bool]) -> None:
        self._found = [(shown, item) for shown, item in self._found if not is_unwanted(item)]

    def demand(self, turns: list[Exchange], share: int) -> int:
        """The tokens that recall asks for: its `share`, or more if clearly relevant excerpts need it."""
        estimate = get_estimator()
        costs = [(estimate(_longest_line(item)) + 1, item.score) for item in self._not_in(turns).values()]
        if not costs:
            return 0
        frame = MESSAGE_OVERHEAD + estimate(RECALL_HEADING)
        clear = sum(cost for cost, score in costs if score >= CLEARLY_RELEVANT)
        return min(max(frame + clear, share), frame + sum(cost for cost, _ in costs), MOST_TOKENS)

    def fit(self, turns: list[Exchange], budget: int) -> SemanticRecall:
        lines = self._not_in(turns)
        packed = pack(
            [Item(item.line, _longest_line(item), item.score) for item in _in_order([*lines.values()])],
            budget=max(0, min(budget, MOST_TOKENS) - MESSAGE_OVERHEAD),
            limit=None,
            heading=RECALL_HEADING,
            estimate=get_estimator(),
            keep_order=True,
        )
        items = [lines[item.id] for item in packed.selected]
        if not items:
            return SemanticRecall([], "", 0)
        shown = [
            _longest_line(item) if _has_gap(item, after) else item.line for item, after in pairwise(items)
        ]
        prompt = "\n".join([RECALL_HEADING, *map(line, [*shown, items[-1].line])])
        best_first = sorted(items, key=lambda item: -item.score)
        return SemanticRecall(best_first, prompt, get_estimator()(prompt) + MESSAGE_OVERHEAD)

    def _not_in(self, turns: list[Exchange]) -> dict[str, Recalled]:
        """Each distinct line that the turns don't already show."""
        shown = {(self._conversation_id, said.public_id) for exchange in turns for said in exchange.lines}
        lines: dict[str, Recalled] = {}
        for text, item in self._found:
            if (item.conversation_id, item.id) not in shown:
                lines.setdefault(text, item)
        return lines

    def _from_mem0(self, state: list[ChatMessage]) -> list[Recalled]:
        requests = [message for message in state if message["role"] == Message.Role.USER]
        try:
            return mem0.search(self._owner, self._user_id, state_text(requests[-1:]))
        except ConfigError:
            raise
        except Unavailable as error:
            logger.warning("Recalling without Mem0: %s", error)
            self.degraded = True
            return []


def _in_order(items: list[Recalled]) -> list[Recalled]:
    """Conversations from the oldest, each with its excerpts together and in the order they were said."""
    starts: dict[str | None, float] = {}
    for item in items:
        said_at = item.timestamp.timestamp() if item.timestamp else -math.inf
        starts[item.conversation_id] = min(said_at, starts.get(item.conversation_id, said_at))
    return sorted(
        items, key=lambda i: (starts[i.conversation_id], i.conversation_id or "", i.position or 0, i.part)
    )


def _longest_line(item: Recalled) -> str:
    """The excerpt's line at its longest: a question is charged for a note that it may turn out to need."""
    return item.line + UNANSWERED if item.text.rstrip().endswith(QUESTION_MARKS) else item.line


def _has_gap(item: Recalled, after: Recalled) -> bool:
    return item.conversation_id != after.conversation_id or (after.position or 0) > (item.position or 0) + 1
