"""The open review cases, in the order that a person should see them."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import F, QuerySet
from django.db.models.functions import Abs

from memories.dashboard.queries.focus import Focus
from memories.models import Review

UP_NEXT = 5


@dataclass(frozen=True)
class Queue:
    counts: Counter[str]
    total: int
    place: int
    cases: list[Review]  # the one at `place`, and the next few


def open_cases(focus: Focus) -> QuerySet[Review]:
    return focus.narrow(Review.objects.open().filter(space=focus.space), "memory__owner")


def queue_of(focus: Focus, kind: str | None, skipped: int) -> Queue:
    """The most doubtful case is the one whose score lies closest to its threshold."""
    distance = Abs(F("score") - F("threshold")).asc(nulls_last=True)
    ranked = list(open_cases(focus).order_by(distance, "pk").values_list("pk", "kind"))
    wanted = [pk for pk, its_kind in ranked if kind in (None, its_kind)]
    place = skipped if skipped < len(wanted) else 0
    ids = wanted[place : place + 1 + UP_NEXT]
    found = Review.objects.select_related("memory__owner", "other").in_bulk(ids)
    return Queue(
        Counter(its_kind for _, its_kind in ranked),
        len(wanted),
        place,
        [found[pk] for pk in ids if pk in found],
    )
