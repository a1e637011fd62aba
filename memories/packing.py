"""Choosing the facts that fit a token budget, and rendering them as a prompt block."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from memories.tokens import TokenEstimator

DEFAULT_HEADING = "Remembered facts:"
BULLET = "- "
# What a fact gives up in rank for being e times longer. Over all lengths it adds up to less than one of Jev's
# levels (0.25), so a weak fact never goes before a clearly stronger one.
LENGTH_PENALTY = 0.02
# Rules and safety facts have a third of what the pins leave, or this many tokens where there is no budget.
STANDING_PART = 3
STANDING_TOKENS = 400

# Everything that `str.splitlines` breaks on.
_ESCAPES = {mark: mark.encode("unicode_escape").decode() for mark in "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"}
_UNESCAPES = {escape: mark for mark, escape in _ESCAPES.items()}
_LINE_BREAK = re.compile("|".join(_ESCAPES))
_ESCAPE = re.compile("|".join(map(re.escape, _UNESCAPES)))
_ESCAPE_OR_BACKSLASH = re.compile(rf"\\\\|{_ESCAPE.pattern}")


class Item(NamedTuple):
    id: str
    text: str
    score: float
    pinned: bool = False
    relevant: bool = True
    standing: bool = False  # it may use the share kept for rules and safety facts, even if it isn't relevant
    for_every_reply: bool = False


class Packed(NamedTuple):
    selected: list[Item]
    dropped: list[Item]
    tokens: dict[str, int]
    prompt: str
    prompt_tokens: int
    over_budget: bool


def line(text: str) -> str:
    """The fact as one bullet. A fact with line breaks has them, and its backslashes, escaped."""
    if text.isprintable() or not _LINE_BREAK.search(text):
        return BULLET + text
    return BULLET + _LINE_BREAK.sub(lambda mark: _ESCAPES[mark[0]], text.replace("\\", "\\\\"))


def unline(bullet: str) -> list[str]:
    """The texts that `line` turns into this bullet: itself, and perhaps one with line breaks."""
    shown = bullet.removeprefix(BULLET)
    unescaped = _ESCAPE_OR_BACKSLASH.sub(lambda escape: _UNESCAPES.get(escape[0], "\\"), shown)
    return [text for text in dict.fromkeys((shown, unescaped)) if line(text) == bullet]


def pack(
    items: Sequence[Item],
    *,
    budget: int | None,
    limit: int | None,
    heading: str,
    estimate: TokenEstimator,
    keep_order: bool = False,
) -> Packed:
    """Take every pin, then the facts worth most for their length, skipping those that don't fit.

    Pins count towards `limit` and `budget`, but neither keeps one out. `tokens` is each text's own cost.
    Lines are shown best first, unless told to `keep_order`.
    """
    shown = list(items) if keep_order else sorted(items, key=lambda item: (not item.pinned, -item.score))
    packer = _Packer(shown, heading, estimate)
    chosen, skipped = packer.choose(budget, len(shown) if limit is None else limit)
    prompt = packer.block(chosen)
    prompt_tokens = estimate(prompt) if prompt else 0
    return Packed(
        selected=[shown[at] for at in sorted(chosen)],
        dropped=[shown[at] for at in sorted(skipped)],
        tokens={item.id: cost for item, cost in zip(shown, packer.costs, strict=True)},
        prompt=prompt,
        prompt_tokens=prompt_tokens,
        over_budget=budget is not None and prompt_tokens > budget,
    )


class _Packer:
    """Greedy filling that prices the block as rendered, since no estimator need add up line by line."""

    def __init__(self, items: list[Item], heading: str, estimate: TokenEstimator) -> None:
        self.items, self.heading, self.estimate = items, heading, estimate
        self.lines = [line(item.text) for item in items]
        self.costs = [estimate(item.text) for item in items]

    def choose(self, budget: int | None, limit: int) -> tuple[list[int], list[int]]:
        """The places of the chosen items, and of the relevant ones that did not fit."""
        chosen = [at for at, item in enumerate(self.items) if item.pinned]
        unpinned = [at for at, item in enumerate(self.items) if not item.pinned]
        queue = sorted(
            (at for at in unpinned if self.items[at].relevant), key=lambda at: -self.items[at].score
        )
        room, most = max(limit, len(chosen)), math.inf if budget is None else budget
        if self._price(chosen + queue[: room - len(chosen)]) > most:
            queue.sort(key=self._rank)
        if standing := [at for at in unpinned if self.items[at].standing]:
            share = STANDING_TOKENS if budget is None else (budget - self._price(chosen)) // STANDING_PART
            # A rule or safety fact that would be chosen on its score alone uses none of the reserved share.
            seats = room - len(chosen) - (room - len(chosen)) // STANDING_PART
            chosen += queue[: self._longest_run(chosen, queue[:seats], most - share)]
            spent = max(self._price(chosen), self.estimate(self.heading))
            waiting = sorted(set(standing).difference(chosen))
            chosen = self._with_standing(chosen, waiting, room, min(most, spent + share))
        taken = set(chosen)
        return self._fill(chosen, [at for at in queue if at not in taken], room, most)

    def block(self, chosen: list[int]) -> str:
        lines = [self.lines[at] for at in sorted(chosen)]
        return "\n".join([self.heading, *lines] if self.heading and lines else lines)

    def _with_standing(self, chosen: list[int], waiting: list[int], room: int, budget: float) -> list[int]:
        """Rules for every reply go first, unless they are too many: then whatever fits the turn does."""
        always = [at for at in waiting if self.items[at].for_every_reply]
        if len(chosen + always) <= room and self._price(chosen + always) <= budget:
            chosen, waiting = chosen + always, [at for at in waiting if not self.items[at].for_every_reply]
        return self._fill(chosen, sorted(waiting, key=self._rank), room, budget)[0]

    def _rank(self, at: int) -> float:
        """By the logarithm of value per token, where value grows exponentially with the score."""
        return LENGTH_PENALTY * math.log(max(self.costs[at], 1)) - self.items[at].score

    def _fill(
        self, chosen: list[int], queue: list[int], room: int, budget: float
    ) -> tuple[list[int], list[int]]:
        """Add from the queue, in order, until `room` are chosen. Returns those, and those passed over."""
        skipped: list[int] = []
        # A text alone costs more than inside a block by at most its rounding and any fixed charge.
        slack = 1 + self.estimate("")
        while queue and len(chosen) < room:
            run = self._longest_run(chosen, queue[: room - len(chosen)], budget)
            chosen, queue = chosen + queue[:run], queue[run:]
            if queue and len(chosen) < room:
                left = budget - self._price(chosen) + slack
                misfits = next((n for n in range(1, len(queue)) if self.costs[queue[n]] <= left), len(queue))
                skipped, queue = skipped + queue[:misfits], queue[misfits:]
        return chosen, skipped

    def _longest_run(self, chosen: list[int], queue: list[int], budget: float) -> int:
        """How many from the head of the queue fit together, by bisection."""
        if self._price(chosen + queue) <= budget:
            return len(queue)
        if self._price(chosen + queue[:1]) > budget:
            return 0
        fits, too_many = 1, len(queue)
        while too_many - fits > 1:
            middle = (fits + too_many) // 2
            if self._price(chosen + queue[:middle]) <= budget:
                fits = middle
            else:
                too_many = middle
        return fits

    def _price(self, chosen: list[int]) -> int:
        return self.estimate(self.block(chosen))
