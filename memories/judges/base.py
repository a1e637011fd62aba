"""What the gates ask of a judge. A judge yields numbers, never text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

State = str | dict[str, Any] | list[Any]


@dataclass(frozen=True)
class Usage:
    """What a remote judge billed. The local judge reports zeros."""

    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    calls: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.total_tokens + other.total_tokens,
            self.calls + other.calls,
        )


class Pair(NamedTuple):
    old: str
    new: str


class Relation(NamedTuple):
    """How a newer text bears on a fact, each from 0 to 1. When both are low, the two coexist."""

    supersedes: float
    restates: float


@dataclass(frozen=True)
class Assessment:
    """Answers in the order asked. `None` means the judge could not read the text, or declined."""

    durabilities: list[float | None]
    relations: list[Relation | None]
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Ranking:
    scores: list[float]
    usage: Usage = field(default_factory=Usage)


class Judge(Protocol):
    """Either method raises `JudgeUnavailable` when it cannot answer every question."""

    @property
    def name(self) -> str:
        """The judge and its version, as recorded on verdicts."""

    @property
    def whole_store_limit(self) -> int:
        """Up to this many facts, the judge is shown all of a user's store instead of a shortlist."""

    @property
    def has_second_opinion(self) -> bool:
        """Whether asking again with `thorough` can give a better answer."""

    @property
    def scores_by_reader(self) -> bool:
        """Whether `assess` takes durability from the local reader, so that a caller's reading will do."""

    def assess(
        self,
        texts: Sequence[str],
        pairs: Sequence[Pair],
        *,
        state: State | None = None,
        thorough: bool = False,
        questions_per_call: int | None = None,
    ) -> Assessment:
        """Score the durability of `texts` and the relation of `pairs`, in one round trip.

        `thorough` allows a slower model, for compaction and background work.
        """

    def rank(
        self,
        state: State,
        texts: Sequence[str],
        index_scores: Sequence[float],
        *,
        questions_per_call: int | None = None,
    ) -> Ranking:
        """Score each text's relevance to `state`, from 0 to 1."""
