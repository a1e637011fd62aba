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
    items: Sequence[Item], *, budget: int | None, limit: int | None, heading: str, estimate: TokenEstimator
) -> Packed:
    """Take every pin, then the facts worth most for their length, skipping those that don't fit.

    Pins count towards `limit` and `budget`, but neither keeps one out. `tokens` is each text's own cost.
    """
    ranked = sorted(items, key=lambda item: (not item.pinned, -item.score))
    lines = [line(item.text) for item in ranked]
    costs = [estimate(item.text) for item in ranked]
    pins = sum(item.pinned for item in ranked)
    room = len(ranked) if limit is None else max(limit, pins)
    chosen = list(range(min(room, len(ranked))))
    skipped: list[int] = []
    if budget is not None and estimate(_block(lines[:room], heading)) > budget:
        queue = sorted(range(pins, len(ranked)), key=lambda at: -_priority(ranked[at].score, costs[at]))
        chosen, skipped = _Shelf(lines, costs, heading, estimate, budget).fill(list(range(pins)), queue, room)
    prompt = _block([lines[at] for at in chosen], heading)
    prompt_tokens = estimate(prompt) if prompt else 0
    return Packed(
        selected=[ranked[at] for at in chosen],
        dropped=[ranked[at] for at in skipped],
        tokens={item.id: cost for item, cost in zip(ranked, costs, strict=True)},
        prompt=prompt,
        prompt_tokens=prompt_tokens,
        over_budget=budget is not None and prompt_tokens > budget,
    )


def _priority(score: float, tokens: int) -> float:
    """The logarithm of value per token, where value grows exponentially with the score."""
    return score - LENGTH_PENALTY * math.log(max(tokens, 1))


def _block(lines: list[str], heading: str) -> str:
    return "\n".join([heading, *lines] if heading and lines else lines)


class _Shelf(NamedTuple):
    """Greedy filling that prices the block as rendered, since no estimator need add up line by line."""

    lines: list[str]
    costs: list[int]
    heading: str
    estimate: TokenEstimator
    budget: int

    def fill(self, chosen: list[int], queue: list[int], room: int) -> tuple[list[int], list[int]]:
        """Add from the queue, in order, until `room` are chosen. Returns those, and those passed over."""
        skipped: list[int] = []
        # A text alone costs more than inside a block by at most its rounding and any fixed charge.
        slack = 1 + self.estimate("")
        while queue and len(chosen) < room:
            run = self._longest_run(chosen, queue[: room - len(chosen)])
            chosen, queue = chosen + queue[:run], queue[run:]
            if queue and len(chosen) < room:
                left = self.budget - self._price(chosen) + slack
                misfits = next((n for n in range(1, len(queue)) if self.costs[queue[n]] <= left), len(queue))
                skipped, queue = skipped + queue[:misfits], queue[misfits:]
        return sorted(chosen), sorted(skipped)

    def _longest_run(self, chosen: list[int], queue: list[int]) -> int:
        """How many from the head of the queue fit together, by bisection."""
        if self._price(chosen + queue[:1]) > self.budget:
            return 0
        fits, too_many = 1, len(queue) + 1
        while too_many - fits > 1:
            middle = (fits + too_many) // 2
            if self._price(chosen + queue[:middle]) <= self.budget:
                fits = middle
            else:
                too_many = middle
        return fits

    def _price(self, chosen: list[int]) -> int:
        return self.estimate(_block([self.lines[at] for at in sorted(chosen)], self.heading))
