"""Counting API requests. Each worker counts in memory, and adds to the database every few seconds."""

from bisect import bisect_left
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from memories.buffer import Buffer
from memories.models import Space
from memories.models.metrics import RequestCount

BUCKETS_MS = (5, 10, 25, 50, 100, 250, 1_000, 5_000, 30_000)
BOUNDS_MS = (*BUCKETS_MS, 2**31 - 1)


class Series(NamedTuple):
    space_id: int
    endpoint: str
    status: int
    within_ms: int


def observe(space: Space, endpoint: str, status: int, ms: float) -> None:
    _buffer.add((Series(space.pk, endpoint, status, BOUNDS_MS[bisect_left(BUCKETS_MS, ms)]), 1, ms))


def _write(counts: list[tuple[Series, int, float]]) -> None:
    totals: dict[Series, tuple[int, float]] = {}
    for series, count, ms in counts:
        earlier_count, earlier_ms = totals.get(series, (0, 0.0))
        totals[series] = earlier_count + count, earlier_ms + ms
    try:
        _save(totals)
    except Exception:
        # Counts outlast a database outage: they are written with the next ones.
        for series, (count, ms) in totals.items():
            _buffer.add((series, count, ms))
        raise


_buffer = Buffer(_write, most=100_000)
flush = _buffer.flush


@transaction.atomic
def _save(totals: dict[Series, tuple[int, float]]) -> None:
    spaces = Space.objects.in_bulk({series.space_id for series in totals})
    # In one order, so that two workers cannot deadlock.
    for series, (count, ms) in sorted(totals.items()):
        row = RequestCount.objects.filter(**series._asdict())
        more = {"count": F("count") + count, "ms": F("ms") + ms}
        if series.space_id in spaces and not row.update(**more):
            RequestCount.objects.bulk_create([RequestCount(**series._asdict())], ignore_conflicts=True)
            row.update(**more)
