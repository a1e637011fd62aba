"""One fact's history and its neighbours."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from memories.dashboard.queries.browsing import with_is_judged
from memories.dashboard.queries.traces import selects_of
from memories.models import Features, Memory, Verdict
from memories.models.activity import Trace
from memories.models.conversations import Message
from memories.services.base.access import Access
from memories.services.store.active_facts import current_features, open_active_facts
from memories.services.store.reading import find_memory

MOST_VERDICTS = 50
MOST_LISTED = 6


class ScoredFact(NamedTuple):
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
        selects=list(selects_of(memory)[:MOST_LISTED]),
        message=Message.objects.filter(captures__memory=memory).only("conversation", "position").last(),
    )


def neighbours_of(access: Access, memory_id: UUID) -> list[ScoredFact]:
    """The user's active facts that are closest to this one, each with its cosine."""
    memory = find_memory(access, memory_id)
    stored = Features.objects.filter(memory=memory).first() or Features()
    features = current_features(memory.full_text, stored.version, bytes(stored.data))
    with open_active_facts(memory.owner) as active:
        nearest = dict(active.index.nearest(features, MOST_LISTED, *memory.group))
    nearest.pop(str(memory.id), None)
    return _scored(nearest)


def _scored(scores: dict[str, float]) -> list[ScoredFact]:
    found = [ScoredFact(memory, scores[str(memory.id)]) for memory in Memory.objects.filter(id__in=scores)]
    return sorted(found, key=lambda each: -each.score)
