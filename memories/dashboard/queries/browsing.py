"""The facts table: searching, filtering and sorting."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from django.db.models import Case, Exists, F, OuterRef, Q, When
from django.utils import timezone
from pydantic import Field

from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Page, Paged, page_of
from memories.models import Memory, Owner, Status, Verdict
from memories.models.memory import MemoryQuerySet
from memories.search import MIN_SCORE, build_query
from memories.services.base.inputs import KindName, Phrase
from memories.services.base.runtime import get_encoder
from memories.services.store.active_facts import open_active_facts

MOST_BY_MEANING = 100
# Each user has an index of their own, which a search by meaning may have to load.
USERS_BY_MEANING = 20
SCORES = {"durability": "durability", "eviction": "eviction_score"}
SORTS = {"created": "created_at", **SCORES}
ONLY = {
    "pinned": ("Pinned", Q(pinned=True)),
    "flagged": ("Flagged", Q(review__gt="")),
    "keyed": ("Keyed", Q(key__gt="")),
    "expiring": ("Expiring", Q(expires_at__isnull=False)),
    "forgetting": ("To be forgotten", Q(forget_at__isnull=False)),
    "lead-in": ("With a lead-in", Q(lead_in__gt="")),
}
LABELS = ("kind", "scope", "speaker")

Score = Annotated[float, Field(ge=0, le=1)]


class Browse(Paged):
    q: Phrase = ""
    by: Literal["words", "meaning"] = "words"
    status: Literal["active", "evicted", "rejected", "all"] = "active"
    only: Literal["", "pinned", "flagged", "keyed", "expiring", "forgetting", "lead-in"] = ""
    kind: KindName | None = None
    scope: Phrase = ""
    speaker: Phrase = ""
    tag: Phrase = ""
    source: Phrase = ""
    day: Annotated[date, Field(lt=date.max)] | None = None
    score: Literal["durability", "eviction"] | None = None
    low: Score = 0.0
    high: Score = 1.0
    flips: bool = False  # only those that a threshold moved from `low` to `high` would decide otherwise
    sort: Annotated[str, Field(pattern=f"^(-?({'|'.join(SORTS)}))?$")] = ""

    @property
    def is_by_meaning(self) -> bool:
        return self.by == "meaning" and bool(self.q.strip())

    @property
    def order(self) -> str:
        """Empty when the best match comes first."""
        return self.sort or ("" if self.is_by_meaning else "-created")


@dataclass(frozen=True)
class Listing:
    page: Page[Memory]
    total: int
    is_store_empty: bool
    has_unsearched_users: bool


def score_between(field: str, low: float, high: float) -> Q:
    """From `low` up to but not including `high`, except that 1 belongs to the last range."""
    return Q((f"{field}__gte", low), (f"{field}__{'lte' if high >= 1 else 'lt'}", high))


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def list_facts(focus: Focus, query: Browse) -> Listing:
    rows, relevance = matching(focus, query)
    # Ids first: they can be sorted and skipped within an index, without reading the rows.
    ids: Any = _sorted(rows, query.order or "-created").values_list("id", flat=True)
    if not query.order:
        ids = sorted(ids, key=lambda id_: -relevance[str(id_)])
    page = page_of(ids, query.page)
    facts = with_is_judged(Memory.objects.select_related("owner").defer("metadata")).in_bulk(page.items)
    # On its last page a search already knows the total, and counting would read every row again.
    is_counted = (
        (query.q or query.tag or query.source) and not page.has_next and (page.items or page.number == 1)
    )
    spans_users = query.is_by_meaning and not focus.user_id
    return Listing(
        replace(page, items=[facts[id_] for id_ in page.items if id_ in facts]),
        total=page.last if is_counted else rows.count(),
        is_store_empty=not page.items and not focus.memories().exists(),
        has_unsearched_users=spans_users and focus.users()[USERS_BY_MEANING:].exists(),
    )


def with_is_judged(rows: MemoryQuerySet) -> MemoryQuerySet:
    """A fact that was written as a pin has a durability of 1, which no judge gave it."""
    judged = Verdict.objects.filter(memory=OuterRef("pk"), score=1).exclude(action=Verdict.Action.EVICTED)
    is_judged = Case(When(durability=1, then=Exists(judged)), default=Q(durability__isnull=False))
    return rows.annotate(is_judged=is_judged)


def matching(focus: Focus, query: Browse) -> tuple[MemoryQuerySet, dict[str, float]]:
    """The facts, and in a search by meaning the relevance of each."""
    labels = {name: value for name in LABELS if (value := getattr(query, name))}
    if query.is_by_meaning:
        relevance = _by_meaning(focus, query.q)
        # These ids come from the indexes of the users in focus, so they need no further scoping.
        rows = Memory.objects.filter(id__in=relevance)
    else:
        relevance = {}
        rows = focus.scored_memories() if query.score or labels else focus.memories()
        if query.q:
            owners = (
                [*filter(None, [focus.owner])]
                if focus.user_id
                else focus.access.visible(Owner.objects.all(), "user_id")
            )
            rows = (rows if query.score else Memory.objects).containing(query.q, owners)
    rows = rows.filter(status__in=Status.values if query.status == "all" else [query.status])
    if query.only:
        # A subquery, so that the database uses the small partial index that each has.
        rows = rows.filter(id__in=Memory.objects.filter(ONLY[query.only][1]).values("id"))
    for name, value in labels.items():
        # The second condition lets the database use its partial index.
        rows = rows.filter(**{name: value, f"{name}__gt": ""})
    if query.tag:
        rows = rows.filter(tags__iincludes=query.tag)
    if query.source:
        rows = rows.filter(source=query.source)
    if query.day:
        rows = rows.filter(
            created_at__gte=start_of(query.day), created_at__lt=start_of(query.day + timedelta(days=1))
        )
    if query.score:
        rows = rows.filter(score_between(SCORES[query.score], query.low, query.high))
        if query.flips:
            rows = rows.exclude(**{SCORES[query.score]: query.high}).exclude(id__in=focus.pins().values("id"))
    return rows, relevance


def _sorted(rows: MemoryQuerySet, order: str) -> MemoryQuerySet:
    field = F(SORTS[order.lstrip("-")])
    nulls_last = order.lstrip("-") in SCORES or None
    if order.startswith("-"):
        return rows.order_by(field.desc(nulls_last=nulls_last), "-id")
    return rows.order_by(field.asc(nulls_last=nulls_last), "id")


def _by_meaning(focus: Focus, text: str) -> dict[str, float]:
    owners = filter(None, [focus.owner]) if focus.user_id else focus.users()[:USERS_BY_MEANING]
    query, hits = build_query(get_encoder(), text), []
    for owner in owners:
        with open_active_facts(owner) as active:
            hits += active.index.search(query, MOST_BY_MEANING, now=timezone.now().timestamp())
    best = sorted(hits, key=lambda hit: -hit.score)[:MOST_BY_MEANING]
    return {hit.id: hit.score for hit in best if hit.score >= MIN_SCORE}
