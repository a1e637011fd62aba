"""Bar charts as percentages, which templates draw in SVG."""

from collections import Counter
from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

from memories.dashboard.queries import figures
from memories.dashboard.queries.focus import Focus
from memories.dashboard.shell import link
from memories.models import Status

BAR_SHARE = 0.8
LOWEST_BAR, TALLEST_BAR = 2.0, 88.0


class BarBlock(NamedTuple):
    series: str
    y: float
    height: float


class Bar(NamedTuple):
    x: float
    width: float
    label: str
    figure: str
    href: str
    blocks: list[BarBlock]

    @property
    def middle(self) -> float:
        return round(self.x + self.width / 2, 2)

    @property
    def top(self) -> float:
        return self.blocks[-1].y


class Column(NamedTuple):
    name: str
    href: str
    counts: Counter[str]


def bars(columns: list[Column], scale: Callable[[float], float] = float) -> list[Bar]:
    tallest = max(scale(column.counts.total()) for column in columns) or 1
    slot = 100 / len(columns)
    return [
        Bar(
            round(slot * (at + (1 - BAR_SHARE) / 2), 2),
            round(slot * BAR_SHARE, 2),
            f"{name}: {', '.join(f'{count:,} {series}' for series, count in counts.items())}",
            _short(counts.total()),
            href,
            _stacked(counts, max(LOWEST_BAR, TALLEST_BAR * scale(counts.total()) / tallest)),
        )
        for at, (name, href, counts) in enumerate(columns)
        if counts.total()
    ]


def histogram(focus: Focus, score: str) -> list[Bar]:
    """Heights go by the square root, because most scores crowd at the ends."""
    columns = [
        Column(f"{low:.2f} to {high:.2f}", scored_link(focus, score, low, high, "all"), counts)
        for (low, high), counts in zip(figures.BINS, figures.histogram(focus, score), strict=True)
    ]
    return bars(columns, sqrt)


def scored_link(focus: Focus, score: str, low: float, high: float, status: Status | str, **more: bool) -> str:
    return link(focus, "facts", status=status, score=score, low=low, high=high, **more)


def _short(count: int) -> str:
    for unit, size in (("M", 1_000_000), ("k", 1_000)):
        if count >= size:
            return f"{count / size:.{int(count < 10 * size)}f}{unit}"
    return str(count)


def _stacked(counts: Counter[str], height: float) -> list[BarBlock]:
    blocks, top = [], 100.0
    for series, count in sorted(counts.items()):
        share = height * count / counts.total()
        top -= share
        blocks.append(BarBlock(series, round(top, 2), round(share, 2)))
    return blocks
