"""The overview's numbers. Each comes from an index or from a small table, never from reading every fact."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

from django.db.models import Count, Sum, Value
from django.utils import timezone

from memories.dashboard.queries.browsing import SCORES, start_of
from memories.dashboard.queries.focus import Focus
from memories.models import Status, Verdict
from memories.models.activity import Tally, Trace
from memories.models.memory import MemoryQuerySet
from memories.services.base.telemetry.tallies import TOTALS

DAYS = 14
BINS = list(pairwise(step / 20 for step in range(21)))
SELECTS_TIMED = 1_000


class Latency(NamedTuple):
    median: float
    p95: float


@dataclass(frozen=True)
class Figures:
    days: list[date]
    statuses: dict[str, int]
    pinned: int
    secrets: int
    added: list[Counter[str]]  # on each day, by present status
    selects: list[int]  # on each day
    gates: dict[str, Counter[str]]  # each gate's tallies over the days
    latency: Latency | None


def figures(focus: Focus) -> Figures:
    today = timezone.now().date()
    days = [today - timedelta(days=back) for back in reversed(range(DAYS))]
    gates: dict[str, Counter[str]] = {gate: Counter() for gate in Tally.Gate.values}
    selects = Counter[date]()
    tallies = focus.narrow(Tally.objects.filter(day__gte=days[0]))
    for day, gate, *totals in tallies.values_list("day", "gate").annotate(*(Sum(name) for name in TOTALS)):
        gates[gate].update(dict(zip(TOTALS, totals, strict=True)))
        selects[day] += totals[0] if gate == Tally.Gate.RETRIEVE else 0
    midnights = [start_of(day) for day in (*days, today + timedelta(days=1))]
    refusals = Verdict.objects.filter(space=focus.space, action=Verdict.Action.SECRET)
    return Figures(
        days=days,
        statuses=dict(focus.memories().values_list("status").annotate(count=Count("*"))),
        pinned=focus.pins().count(),
        secrets=focus.narrow(refusals).count(),
        added=_counts(focus.memories(), "created_at", midnights),
        selects=[selects[day] for day in days],
        gates=gates,
        latency=_latency(focus),
    )


def histogram(focus: Focus, score: str) -> list[Counter[str]]:
    """The facts in each of `BINS`, by status."""
    return _counts(focus.scored_memories(), SCORES[score], [*(low for low, _ in BINS), inf])


def _counts(rows: MemoryQuerySet, field: str, edges: list[Any]) -> list[Counter[str]]:
    """Count each range of an index, in one query. Grouping by a formula instead would sort every row."""
    ranges = [
        rows.filter(status__in=Status.values, **{f"{field}__gte": low, f"{field}__lt": high})
        .values_list("status")
        .annotate(count=Count("*"), place=Value(place))
        for place, (low, high) in enumerate(pairwise(edges))
    ]
    counts = [Counter[str]() for _ in ranges]
    for status, count, place in ranges[0].union(*ranges[1:], all=True):
        counts[place][status] = count
    return counts


def _latency(focus: Focus) -> Latency | None:
    recent = focus.narrow(Trace.objects.order_by("-pk")).values_list("ms", flat=True)
    times = sorted(recent[:SELECTS_TIMED])
    return Latency(times[len(times) // 2], times[len(times) * 95 // 100]) if times else None
