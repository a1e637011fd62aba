"""Reading facts. Nothing here asks the judge or writes."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Count, Q
from django.db.models.functions import Left
from django.utils import timezone

from memories.errors import InvalidInput, NotFound
from memories.models import Memory, Status
from memories.services.base.access import Access
from memories.services.base.inputs import ListRequest
from memories.services.store.snapshot import Fact, snapshot

EPOCH = datetime(1000, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True)
class FactPage:
    items: list[Fact]
    next_cursor: str | None


@dataclass(frozen=True)
class Profile:
    profile: dict[str, str]
    pinned: list[Fact]


@dataclass(frozen=True)
class FactCounts:
    active: int
    evicted: int
    rejected: int
    pinned: int
    flagged: int


def find_memory(access: Access, memory_id: UUID | str) -> Memory:
    try:
        return access.memories().select_related("owner").get(id=UUID(str(memory_id)))
    except (ValueError, Memory.DoesNotExist):
        raise NotFound("No such memory.") from None


def get_memory(access: Access, memory_id: UUID | str) -> Fact:
    return snapshot(find_memory(access, memory_id))


def list_memories(access: Access, **query: Any) -> FactPage:
    """One page of a user's facts, oldest first. The arguments are the fields of `ListRequest`."""
    request = ListRequest.parse(**query)
    after = after_cursor(request.cursor)
    owner = access.find_owner(request.user_id)
    if owner is None:
        return FactPage([], None)
    rows = Memory.objects.filter(after, owner=owner).containing(request.q)
    if request.status != "all":
        rows = rows.filter(status=request.status)
    for tag in request.tag:
        rows = rows.filter(tags__includes=tag)
    if request.key:
        rows = rows.filter(key=request.key, key__gt="")
    if request.key_prefix:
        # SQLite's `startswith` ignores case.
        rows = rows.alias(start=Left("key", len(request.key_prefix))).filter(
            start=request.key_prefix, key__gt=""
        )
    page = list(rows.order_by("created_at", "id")[: request.limit + 1])
    items = [snapshot(memory, owner.user_id) for memory in page[: request.limit]]
    return FactPage(items, cursor_at(items[-1].created_at, items[-1].id) if page[request.limit :] else None)


def cursor_at(created_at: datetime, id_: str) -> str:
    return f"{(created_at - EPOCH) // MICROSECOND}_{id_}"


def after_cursor(cursor: str | None) -> Q:
    if cursor is None:
        return Q()
    try:
        microseconds, id_ = cursor.split("_")
        created_at, last_id = EPOCH + int(microseconds) * MICROSECOND, UUID(id_)
    except (ValueError, OverflowError):
        raise InvalidInput("cursor: must be a `next_cursor` from an earlier page.") from None
    return Q(created_at__gte=created_at) & (Q(created_at__gt=created_at) | Q(id__gt=last_id))


def profile(access: Access, user_id: str | None = None) -> Profile:
    """The user's keyed facts and pins."""
    owner = access.find_owner(user_id)
    if owner is None:
        return Profile({}, [])
    active = Memory.objects.active().filter(owner=owner)
    current = Q(pinned=True) | Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    keyed = active.filter(current, key__gt="").order_by("key").values_list("key", "text")
    pins = sorted(Memory.objects.filter(owner=owner, pinned=True), key=lambda memory: memory.position)
    return Profile(dict(keyed), [snapshot(memory, owner.user_id) for memory in pins])


def count_facts(access: Access) -> FactCounts:
    memories = access.memories()
    by_status = dict(memories.values_list("status").annotate(Count("id")).order_by())
    return FactCounts(
        active=by_status.get(Status.ACTIVE, 0),
        evicted=by_status.get(Status.EVICTED, 0),
        rejected=by_status.get(Status.REJECTED, 0),
        pinned=memories.filter(pinned=True).count(),
        flagged=memories.filter(review__gt="").count(),
    )
