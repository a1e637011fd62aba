from dataclasses import dataclass

from memories.services.access import Access
from memories.services.reading import FactCounts, count_facts


@dataclass(frozen=True)
class Stats:
    active_sessions: int
    total_messages: int
    total_tokens: int
    facts: FactCounts


def stats(access: Access) -> Stats:
    """Counts over everything that the caller can see."""
    return Stats(0, 0, 0, count_facts(access))
