"""What is believed about one user, for their own page and for an operator's."""

from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Count

from memories.dashboard.queries.paging import PAGE_SIZE, Page, page_of
from memories.models import Kind, Memory, Owner, Status


@dataclass(frozen=True)
class Some:
    """A few facts of one sort, newest first, and whether there are others."""

    facts: list[Memory]
    has_more: bool


def counts_by_status(owner: Owner) -> dict[str, int]:
    counted = dict(Memory.objects.filter(owner=owner).values_list("status").annotate(Count("id")).order_by())
    return {status: counted.get(status, 0) for status in Status.values}


def of_kind(owner: Owner, kind: Kind, most: int = PAGE_SIZE) -> Some:
    return _some(most, owner=owner, kind=kind, status=Status.ACTIVE)


def pins(owner: Owner, most: int) -> Some:
    return _some(most, owner=owner, pinned=True)


def newest_first(
    owner: Owner, status: str, page: int, *, words: str = "", without: list[Memory] | None = None
) -> Page[Memory]:
    rows = Memory.objects.containing(words, [owner]).filter(status=status)
    rows = rows.exclude(id__in=[memory.id for memory in without or ()])
    ids = page_of(rows.order_by("-created_at", "-id").values_list("id", flat=True), page)
    found = Memory.objects.defer("metadata").in_bulk(ids.items)
    return replace(ids, items=[found[id_] for id_ in ids.items if id_ in found])


def _some(most: int, **wanted: Any) -> Some:
    # Sorted here: asked for an order, the database would walk all the user's facts to find these few.
    facts = list(Memory.objects.filter(**wanted).defer("metadata")[: most + 1])
    return Some(sorted(facts[:most], key=lambda memory: memory.recency, reverse=True), len(facts) > most)
