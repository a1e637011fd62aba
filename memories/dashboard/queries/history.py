"""One fact's history, and the traces of selects."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from memories.dashboard.queries.browsing import with_is_judged
from memories.dashboard.queries.focus import Focus
from memories.errors import NotFound
from memories.models import Features, Memory, Verdict
from memories.models.activity import SHARED, Trace
from memories.models.conversations import Message
from memories.services.base.access import Access
from memories.services.base.telemetry import traces
from memories.services.store.active_facts import current_features, open_active_facts
from memories.services.store.reading import find_memory

MOST_VERDICTS = 50
MOST_LISTED = 6
MOST_RETURNED = 200
SELECTS_SEARCHED = 5_000


class Scored(NamedTuple):
    memory: Memory
    score: float


@dataclass(frozen=True)
class Story:
    memory: Memory
    is_judged: bool
    verdicts: list[Verdict]
    superseded: list[Memory]
    successor: Memory | None
    selects: list[Trace]
    message: Message | None  # the latest that it was captured from


def story_of(access: Access, memory_id: UUID) -> Story:
    memory = find_memory(access, memory_id)
    successor_id = memory.superseded_by_id or memory.suspected_by_id
    verdicts = memory.verdicts.annotate(has_other=Exists(Memory.objects.filter(id=OuterRef("other_id"))))
    return Story(
        memory,
        is_judged=with_is_judged(Memory.objects.filter(id=memory.id)).filter(Q(is_judged=True)).exists(),
        verdicts=list(verdicts.order_by("-pk")[:MOST_VERDICTS]),
        superseded=list(Memory.objects.filter(superseded_by=memory).order_by("-created_at")[:MOST_LISTED]),
        successor=Memory.objects.filter(id=successor_id).first() if successor_id else None,
        selects=list(_selects_of(memory)[:MOST_LISTED]),
        message=Message.objects.filter(captures__memory=memory).only("conversation", "position").last(),
    )


def neighbours_of(access: Access, memory_id: UUID) -> list[Scored]:
    """The user's active facts that are closest to this one, each with its cosine."""
    memory = find_memory(access, memory_id)
    stored = Features.objects.filter(memory=memory).first() or Features()
    features = current_features(memory.full_text, stored.version, bytes(stored.data))
    with open_active_facts(memory.owner) as active:
        nearest = dict(active.index.nearest(features, MOST_LISTED, *memory.group))
    nearest.pop(str(memory.id), None)
    return _scored(nearest)


def recent_traces(focus: Focus) -> QuerySet[Trace]:
    return focus.narrow(_unexpired()).select_related("owner").order_by("-pk")


def find_trace(access: Access, trace_id: int) -> Trace:
    trace = access.visible(_unexpired()).select_related("owner").filter(pk=trace_id).first()
    if trace is None:
        raise NotFound("No such trace. Traces go after 7 days, or when one of the user's facts is forgotten.")
    return trace


def returned_by(trace: Trace) -> list[Scored]:
    return _scored(dict(list(trace.scores.items())[:MOST_RETURNED]))


def _scored(scores: dict[str, float]) -> list[Scored]:
    found = [Scored(memory, scores[str(memory.id)]) for memory in Memory.objects.filter(id__in=scores)]
    return sorted(found, key=lambda each: -each.score)


def _unexpired() -> QuerySet[Trace]:
    return Trace.objects.exclude(created_at__lt=timezone.now() - traces.KEPT)


def _selects_of(memory: Memory) -> QuerySet[Trace]:
    """The selects that returned the fact, among its user's latest the space's latest with `also_from`."""
    own, shared = (
        Trace.objects.filter(whose).order_by("-pk").values("pk")[:SELECTS_SEARCHED]
        for whose in (Q(owner=memory.owner_id), SHARED & Q(space=memory.space_id))
    )
    recent = _unexpired().filter(Q(pk__in=own) | Q(pk__in=shared))
    return recent.filter(selected__contains=str(memory.id)).order_by("-pk")
