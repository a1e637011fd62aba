"""The traces of selects."""

from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone

from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.paging import Paged
from memories.errors import NotFound
from memories.models import Memory
from memories.models.activity import SHARED, Trace
from memories.search.ranking import Parts
from memories.services.base.access import Access
from memories.services.base.inputs import Moment, Phrase
from memories.services.base.telemetry import traces

MOST_RETURNED = 200
SELECTS_SEARCHED = 5_000
FAINTEST_SIGNAL = 0.005
WHY_SELECTED = {
    "pinned": "Pinned, so always selected",
    "relevant": "Relevant to the turn",
    "rule": "A rule for every reply",
    "may_apply": "A rule or safety fact that could apply",
    "past": "No longer true, but the turn asks about the past",
}


class TraceSearch(Paged):
    q: Phrase = ""
    since: Moment | None = None
    until: Moment | None = None


class Explained(NamedTuple):
    memory: Memory
    score: float
    reason: str
    why: str
    signals: dict[str, float]


def recent_traces(focus: Focus, search: TraceSearch) -> QuerySet[Trace]:
    rows = focus.narrow(_unexpired())
    if search.since:
        rows = rows.filter(created_at__gte=search.since)
    if search.until:
        rows = rows.filter(created_at__lte=search.until)
    # By time only when that is filtered on, so that either order is an index's.
    order = "-created_at" if search.since or search.until else "-pk"
    if search.q.strip():
        rows = Trace.objects.filter(pk__in=rows.order_by(order).values("pk")[:SELECTS_SEARCHED])
        rows = rows.filter(*(Q(state__icontains=word) for word in search.q.split()))
    return rows.select_related("owner").defer("details").order_by(order)


def find_trace(access: Access, trace_id: int) -> Trace:
    trace = access.visible(_unexpired()).select_related("owner").filter(pk=trace_id).first()
    if trace is None:
        raise NotFound("No such trace. Traces go after 7 days, or when one of the user's facts is forgotten.")
    return trace


def explained(trace: Trace) -> tuple[list[Explained], list[Explained]]:
    """What it returned, and the best of what did not fit. Older traces hold no reasons or signals."""
    returned, dropped = dict([*trace.scores.items()][:MOST_RETURNED]), dict(trace.details.get("dropped", ()))
    facts = {str(memory.id): memory for memory in Memory.objects.filter(id__in=[*returned, *dropped])}

    def line(id_: str, score: float) -> Explained:
        reason = trace.details["reasons"].get(id_, "relevant") if trace.details and id_ in returned else ""
        signals = dict(zip(Parts._fields, trace.details.get("signals", {}).get(id_, ()), strict=False))
        return Explained(facts[id_], score, reason, WHY_SELECTED.get(reason, ""), without_zeros(signals))

    return (
        [line(id_, score) for id_, score in returned.items() if id_ in facts],
        [line(id_, score) for id_, score in dropped.items() if id_ in facts],
    )


def without_zeros(signals: dict[str, float]) -> dict[str, float]:
    """Without the signals that would show as 0.00."""
    return {name: value for name, value in signals.items() if value >= FAINTEST_SIGNAL}


def selects_of(memory: Memory) -> QuerySet[Trace]:
    """The selects that returned the fact, among its user's latest and the space's latest with `also_from`."""
    own, shared = (
        Trace.objects.filter(whose).order_by("-pk").values("pk")[:SELECTS_SEARCHED]
        for whose in (Q(owner=memory.owner_id), SHARED & Q(space=memory.space_id))
    )
    recent = _unexpired().filter(Q(pk__in=own) | Q(pk__in=shared))
    return recent.filter(selected__contains=str(memory.id)).order_by("-pk")


def _unexpired() -> QuerySet[Trace]:
    return Trace.objects.exclude(created_at__lt=timezone.now() - traces.KEPT)
