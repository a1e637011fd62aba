"""The list of users, and the parts of one user's page that only operators see."""

from dataclasses import dataclass, replace
from datetime import datetime

from django.db.models import Count, Max

from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Page, page_of
from memories.models import Kind, Memory, Owner, Verdict
from memories.models.conversations import Conversation

MOST_SCOPES = 12
# The other verdicts leave what is believed as it was.
CHANGES = [
    Verdict.Action[name] for name in ("STORED", "EVICTED", "RESTORED", "PINNED", "UNPINNED", "UPDATED")
]


@dataclass(frozen=True)
class UserRow:
    owner: Owner
    rules: int
    safety: int
    conversations: int
    last_talked: datetime | None


@dataclass(frozen=True)
class TimelineEntry:
    verdict: Verdict
    successor: Memory | None


def list_users(focus: Focus, containing: str, number: int) -> Page[UserRow]:
    page = page_of(focus.users(containing), number)
    standing = Memory.objects.active().filter(owner__in=page.items, kind__in=[Kind.RULE, Kind.SAFETY])
    kinds = {(pk, kind): n for pk, kind, n in standing.values_list("owner", "kind").annotate(Count("kind"))}
    chats = Conversation.objects.filter(owner__in=page.items).values_list("owner")
    talks = {pk: (count, last) for pk, count, last in chats.annotate(Count("id"), Max("updated_at"))}
    rows = [
        UserRow(
            owner,
            kinds.get((owner.pk, Kind.RULE), 0),
            kinds.get((owner.pk, Kind.SAFETY), 0),
            *talks.get(owner.pk, (0, None)),
        )
        for owner in page.items
    ]
    return replace(page, items=rows)


def scopes_of(owner: Owner) -> list[tuple[str, int]]:
    """The scopes with the most active facts, and one more if there are others."""
    counted = (
        Memory.objects.active().filter(space=owner.space_id, owner=owner, scope__gt="").values_list("scope")
    )
    return list(counted.annotate(facts=Count("scope")).order_by("-facts", "scope")[: MOST_SCOPES + 1])


def timeline_of(owner: Owner, number: int) -> Page[TimelineEntry]:
    """What changed, newest first."""
    verdicts = Verdict.objects.filter(owner=owner, action__in=CHANGES).select_related("memory")
    page = page_of(verdicts.defer("before", "memory__metadata").order_by("-pk"), number)
    evictions = [verdict for verdict in page.items if verdict.action == Verdict.Action.EVICTED]
    found = Memory.objects.defer("metadata").in_bulk({verdict.other_id for verdict in evictions} - {None})
    successors = {verdict.pk: found.get(verdict.other_id) for verdict in evictions}
    return replace(page, items=[TimelineEntry(verdict, successors.get(verdict.pk)) for verdict in page.items])
