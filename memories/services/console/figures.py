"""The overview's numbers. Each comes from an index or from a small table, never from reading every fact."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Count, Q, Sum, Value
from django.utils import timezone

from memories.models import Status, Verdict
from memories.models.activity import Tally, Trace
from memories.models.memory import MemoryQuerySet
from memories.services.console.browsing import SCORES, created_on, score_between
from memories.services.console.focus import Focus
from memories.services.tallies import TOTALS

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
    for day, gate, *totals in tallies.values_list("day", "gate").annotate(*map(Sum, TOTALS)):
        gates[gate].update(dict(zip(TOTALS, totals, strict=True)))
        selects[day] += totals[0] if gate == Tally.Gate.RETRIEVE else 0
    refusals = Verdict.objects.filter(space=focus.space, action=Verdict.Action.SECRET)
    return Figures(
        days=days,
        statuses=dict(focus.memories().values_list("status").annotate(count=Count("*"))),
        pinned=focus.pins().count(),
        secrets=focus.narrow(refusals).count(),
        added=_counts(focus.memories(), [created_on(day) for day in days]),
        selects=[selects[day] for day in days],
        gates=gates,
        latency=_latency(focus),
    )


def histogram(focus: Focus, score: str) -> list[Counter[str]]:
    """The facts in each of `BINS`, by status."""
    return _counts(focus.scored_memories(), [score_between(SCORES[score], *ends) for ends in BINS])


def _counts(rows: MemoryQuerySet, ranges: list[Q]) -> list[Counter[str]]:
    """One query that counts each range of an index. Grouping by a formula would sort every row."""
    by_status = rows.filter(status__in=Status.values).values_list("status").annotate(count=Count("*"))
    first, *rest = (by_status.filter(within).annotate(place=Value(at)) for at, within in enumerate(ranges))
    counts = [Counter[str]() for _ in ranges]
    for status, count, place in first.union(*rest, all=True):
        counts[place][status] = count
    return counts


def _latency(focus: Focus) -> Latency | None:
    recent = focus.narrow(Trace.objects.order_by("-pk")).values_list("ms", flat=True)
    times = sorted(recent[:SELECTS_TIMED])
    return Latency(times[len(times) // 2], times[len(times) * 95 // 100]) if times else None
