"""Scoring the configured judge on labelled cases. Nothing stays stored."""

from dataclasses import dataclass

from memories.formats.cases import Case, ChatCase, EvictCase, WriteCase
from memories.judges.base import Pair, Usage
from memories.services.base.access import Access
from memories.services.base.runtime import get_judge
from memories.services.base.stopwatch import Stopwatch
from memories.services.curation.chat_evaluation import ChatReport, evaluate_chat
from memories.services.gates.reading import understand

THRESHOLDS = [hundredths / 100 for hundredths in range(1, 101)]
# Safety comes first: a suggestion loses at most this share of the durable or the true facts.
DURABLE_LOST = 0.04
TRUE_EVICTED = 0.02


@dataclass(frozen=True)
class Rates:
    """The shares of the positive (durable, or stale) and the negative cases that reach a threshold."""

    threshold: float
    positives: float | None
    negatives: float | None


@dataclass(frozen=True)
class GateReport:
    positives: int
    negatives: int
    unanswered: int
    current: Rates
    suggested: Rates | None


@dataclass(frozen=True)
class Evaluation:
    judge: str
    write: GateReport | None
    evict: GateReport | None
    chats: ChatReport | None
    usage: Usage
    ms: float


def evaluate(access: Access, cases: list[Case]) -> Evaluation:
    stopwatch = Stopwatch()
    writes = [case for case in cases if isinstance(case, WriteCase)]
    evicts = [case for case in cases if isinstance(case, EvictCase)]
    pairs = [[Pair(case.old, statement) for statement in understand(case.new).statements] for case in evicts]
    assessment = get_judge().assess(
        [case.text for case in writes], [pair for own in pairs for pair in own], thorough=True
    )
    relations = iter(assessment.relations)
    staleness = [
        max((r.supersedes for r in [next(relations) for _ in own] if r), default=None) for own in pairs
    ]

    # As in the gates, no answer keeps a candidate and evicts nothing.
    write = _Scores([case.durable for case in writes], assessment.durabilities, unanswered=1.0)
    evict = _Scores([case.label == "supersedes" for case in evicts], staleness, unanswered=0.0)
    safe_writes = [r for r in write.sweep() if (r.positives or 0) >= 1 - DURABLE_LOST]
    safe_evicts = [r for r in evict.sweep() if (r.negatives or 0) <= TRUE_EVICTED]
    chats = [evaluate_chat(access, case) for case in cases if isinstance(case, ChatCase)]
    return Evaluation(
        get_judge().name,
        write.report(access.space.write_threshold, safe_writes),
        evict.report(access.space.evict_threshold, safe_evicts),
        sum(chats, ChatReport()) if chats else None,
        assessment.usage,
        stopwatch.ms(),
    )


class _Scores:
    def __init__(self, labels: list[bool], scores: list[float | None], *, unanswered: float) -> None:
        filled = [unanswered if score is None else score for score in scores]
        self.positives = [score for score, label in zip(filled, labels, strict=True) if label]
        self.negatives = [score for score, label in zip(filled, labels, strict=True) if not label]
        self.unanswered = scores.count(None)

    def at(self, threshold: float) -> Rates:
        def share(scores: list[float]) -> float | None:
            return sum(score >= threshold for score in scores) / len(scores) if scores else None

        return Rates(threshold, share(self.positives), share(self.negatives))

    def sweep(self) -> list[Rates]:
        """Empty unless there are cases of both kinds to weigh against each other."""
        return [self.at(threshold) for threshold in THRESHOLDS] if self.positives and self.negatives else []

    def report(self, threshold: float, safe: list[Rates]) -> GateReport | None:
        if not self.positives and not self.negatives:
            return None

        def merit(rates: Rates) -> tuple[float, float]:
            """How well it parts the two kinds and, among equals, how little it asks to change."""
            return (rates.positives or 0) - (rates.negatives or 0), -abs(rates.threshold - threshold)

        suggested = max(safe, key=merit, default=None)
        return GateReport(
            len(self.positives), len(self.negatives), self.unanswered, self.at(threshold), suggested
        )
