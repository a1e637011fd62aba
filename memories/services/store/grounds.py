"""The explanation that every verdict carries."""

from dataclasses import dataclass
from uuid import UUID

from memories.models import Memory


@dataclass(frozen=True)
class Grounds:
    """Why something was done to a fact. The reason is deterministic and quotes no text."""

    reason: str
    score: float | None = None
    threshold: float | None = None
    judge: str = ""
    other: Memory | None = None

    @property
    def falls_short(self) -> bool:
        return self.score is not None and self.threshold is not None and self.score < self.threshold

    @property
    def other_id(self) -> UUID | None:
        return self.other.id if self.other else None


def compared(measure: str, score: float, limit: str, threshold: float) -> str:
    """Such as "Durability 0.91 >= write threshold 0.6", with as many decimals as keep it true."""
    passed = score >= threshold
    for decimals in range(2, 18):
        shown = f"{score:.{decimals}f}"
        if (float(shown) >= threshold) == passed:
            break
    return f"{measure} {shown} {'>=' if passed else '<'} {limit} threshold {threshold}"
