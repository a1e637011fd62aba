"""Counting API requests. Each worker counts in memory, and adds to the database every few seconds."""

import threading
from bisect import bisect_left
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from memories.models import Space
from memories.models.metrics import RequestCount

BUCKETS_MS = (5, 10, 25, 50, 100, 250, 1_000, 5_000, 30_000)
BOUNDS_MS = (*BUCKETS_MS, 2**31 - 1)


class Series(NamedTuple):
    space_id: int
    endpoint: str
    status: int
    within_ms: int


_lock = threading.Lock()
_unsaved: dict[Series, tuple[int, float]] = {}


def observe(space: Space, endpoint: str, status: int, ms: float) -> None:
    _add(Series(space.pk, endpoint, status, BOUNDS_MS[bisect_left(BUCKETS_MS, ms)]), 1, ms)


def flush() -> None:
    with _lock:
        taken = dict(_unsaved)
        _unsaved.clear()
    try:
        if taken:
            _save(taken)
    except Exception:
        for series, (count, ms) in taken.items():
            _add(series, count, ms)
        raise


def _add(series: Series, count: int, ms: float) -> None:
    with _lock:
        earlier_count, earlier_ms = _unsaved.get(series, (0, 0.0))
        _unsaved[series] = earlier_count + count, earlier_ms + ms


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
