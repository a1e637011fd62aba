"""What moving a threshold would have changed."""

from dataclasses import dataclass
from typing import Literal

from memories.dashboard.queries.browsing import SCORES, Browse, matching
from memories.dashboard.queries.focus import Focus
from memories.dashboard.queries.history import ScoredFact
from memories.models import Status
from memories.services.curation.settings import THRESHOLDS

MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Flips:
    """Facts scored from `low` to `high`, which have `status` but would have had `instead`."""

    low: float
    high: float
    status: Status
    instead: Status
    count: int
    examples: list[ScoredFact]


def flips(focus: Focus, score: Literal["durability", "eviction"], threshold: float) -> Flips:
    current = getattr(focus.space, THRESHOLDS[score])
    below, above = (
        (Status.REJECTED, Status.ACTIVE) if score == "durability" else (Status.ACTIVE, Status.EVICTED)
    )
    status, instead = (above, below) if threshold > current else (below, above)
    field, (low, high) = SCORES[score], sorted((current, threshold))
    rows, _ = matching(focus, Browse(status=status.value, score=score, low=low, high=high, flips=True))
    # The examples closest to the new threshold show best where the line would now run.
    examples = rows.order_by(f"-{field}" if threshold > current else field)[:MOST_EXAMPLES]
    return Flips(
        low,
        high,
        status,
        instead,
        rows.count(),
        [ScoredFact(fact, getattr(fact, field)) for fact in examples],
    )
