from dataclasses import dataclass

from django.db.models import Count, Q, Sum

from memories.services.base.access import Access
from memories.services.conversations.history.reading import visible_conversations
from memories.services.store.reading import FactCounts, count_facts


@dataclass(frozen=True)
class Stats:
    active_sessions: int
    archived_sessions: int
    total_messages: int
    total_tokens: int
    facts: FactCounts


def stats(access: Access) -> Stats:
    """Counts over everything that the caller can see."""
    counts = visible_conversations(access).aggregate(
        active=Count("pk", filter=Q(archived=False)),
        closed=Count("pk", filter=Q(archived=True)),
        messages=Sum("message_count", default=0),
        tokens=Sum("total_tokens", default=0),
    )
    return Stats(
        counts["active"], counts["closed"], counts["messages"], counts["tokens"], count_facts(access)
    )
