"""Reading facts. Nothing here asks the judge or writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Count, Q
from django.db.models.functions import Left
from django.utils import timezone

from memories.errors import NotFound
from memories.models import Kind, Memory, Status
from memories.services.base.access import Access
from memories.services.base.inputs import ListRequest, ProfileRequest
from memories.services.base.paging import page_after
from memories.services.store.snapshot import Fact, snapshot


@dataclass(frozen=True)
class FactPage:
    items: list[Fact]
    next_cursor: str | None


@dataclass(frozen=True)
class Profile:
    profile: dict[str, str]
    pinned: list[Fact]
    rules: list[Fact]
    safety: list[Fact]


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


def list_memories(
    access: Access,
    *,
    user_id: str | None = None,
    status: str = "active",
    q: str = "",
    tag: Sequence[str] = (),
    key: str | None = None,
    key_prefix: str | None = None,
    scope: str | None = None,
    kind: str | None = None,
    limit: int = 50,
    cursor: str | None = None,
) -> FactPage:
    """One page of a user's facts, oldest first. `ListRequest` describes the arguments."""
    request = ListRequest.parse(
        user_id=user_id,
        status=status,
        q=q,
        tag=tag,
        key=key,
        key_prefix=key_prefix,
        scope=scope,
        kind=kind,
        limit=limit,
        cursor=cursor,
    )
    owner = access.find_owner(request.user_id)
    rows = Memory.objects.containing(request.q, [owner] if owner else [])
    if request.status != "all":
        rows = rows.filter(status=request.status)
    for wanted in request.tag:
        rows = rows.filter(tags__includes=wanted)
    if request.scope:
        rows = rows.filter(scope=request.scope)
    if request.kind:
        rows = rows.filter(kind__in=[request.kind, ""] if request.kind == Kind.FACT else [request.kind])
    if request.key:
        rows = rows.filter(key=request.key, key__gt="")
    if request.key_prefix:
        # SQLite's `startswith` ignores case.
        rows = rows.alias(start=Left("key", len(request.key_prefix))).filter(
            start=request.key_prefix, key__gt=""
        )
    page, next_cursor = page_after(request.cursor, rows, ("created_at", "id"), request.limit)
    return FactPage([snapshot(memory, access.reader(request.user_id)) for memory in page], next_cursor)


def profile(access: Access, user_id: str | None = None, *, scope: str | None = None) -> Profile:
    """What holds whatever the turn: the user's keyed facts, pins, rules and safety facts."""
    request = ProfileRequest.parse(user_id=user_id, scope=scope)
    owner = access.find_owner(request.user_id)
    if owner is None:
        return Profile({}, [], [], [])
    current = Q(pinned=True) | Q(expires_at=None) | Q(expires_at__gt=timezone.now())

    def having(**fields: object) -> list[Fact]:
        rows = sorted(
            Memory.objects.active().filter(current, owner=owner, **fields), key=lambda m: m.position
        )
        return [fact for row in rows if (fact := snapshot(row, owner.user_id)).is_within(scope)]

    keyed = texts_by_key(having(key__gt="")[::-1], scope)
    return Profile(
        dict(sorted(keyed.items())), having(pinned=True), having(kind=Kind.RULE), having(kind=Kind.SAFETY)
    )


def texts_by_key(facts: list[Fact], scope: str | None) -> dict[str, str]:
    """Where several hold a key, that of the scope being read counts, and otherwise the first."""
    texts: dict[str, str] = {}
    for fact in sorted(facts, key=lambda fact: fact.scope != scope):
        if fact.key:
            texts.setdefault(fact.key, fact.text)
    return texts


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
