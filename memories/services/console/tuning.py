"""A space's thresholds and settings, and what moving a threshold would have changed."""

from dataclasses import dataclass
from typing import Any, Literal

from django.core.exceptions import ValidationError

from memories.errors import InvalidInput
from memories.models import Space, Status
from memories.services.access import Access
from memories.services.console.browsing import SCORES, score_between
from memories.services.console.focus import Focus
from memories.services.console.history import Scored

MOST_EXAMPLES = 5
THRESHOLDS = {"durability": "write_threshold", "eviction": "evict_threshold"}
SETTINGS = ["min_score", "summary_threshold", "max_sessions", "retention_days"]


@dataclass(frozen=True)
class Flips:
    """Facts scored from `low` to `high`, which have `status` but would have had `instead`."""

    low: float
    high: float
    status: Status
    instead: Status
    count: int
    examples: list[Scored]


def flips(focus: Focus, score: Literal["durability", "eviction"], threshold: float) -> Flips:
    current = getattr(focus.space, THRESHOLDS[score])
    below, above = (
        (Status.REJECTED, Status.ACTIVE) if score == "durability" else (Status.ACTIVE, Status.EVICTED)
    )
    status, instead = (above, below) if threshold > current else (below, above)
    field, (low, high) = SCORES[score], sorted((current, threshold))
    rows = focus.scored_memories().filter(score_between(field, low, high), status=status)
    rows = rows.exclude(**{field: high}).exclude(id__in=focus.pins().values("id"))
    # The examples closest to the new threshold show best where the line would now run.
    examples = rows.order_by(f"-{field}" if threshold > current else field)[:MOST_EXAMPLES]
    return Flips(
        low, high, status, instead, rows.count(), [Scored(fact, getattr(fact, field)) for fact in examples]
    )


def save_settings(access: Access, values: dict[str, Any]) -> None:
    """Set any of the thresholds and settings. Past verdicts stand."""
    access.require_write()
    cleaned = {}
    for name in values.keys() & {*THRESHOLDS.values(), *SETTINGS}:
        field: Any = Space._meta.get_field(name)
        try:
            cleaned[name] = field.clean(field.formfield().clean(values[name]), None)
        except ValidationError as error:
            raise InvalidInput(f"{field.verbose_name.capitalize()}: {error.messages[0]}") from None
    Space.objects.filter(pk=access.space.pk).update(**cleaned)
