"""A select that counts as no use, and that can be fitted to another budget without the judge."""

from dataclasses import dataclass, replace

from pydantic import FiniteFloat

from memories.models.fields import digest
from memories.services.base.access import Access
from memories.services.base.inputs import Input, SelectRequest
from memories.services.gates import retrieve

SLIDER_TOKENS = 1_000


class SavedScores(Input):
    """The judge's scores. The page sends them back with each new budget, so the server keeps nothing."""

    question: str  # a digest of the request, apart from its budget
    min_score: FiniteFloat
    degraded: bool
    ms: FiniteFloat
    scores: dict[str, FiniteFloat]


@dataclass(frozen=True)
class Preview:
    saved_scores: SavedScores
    scoring: retrieve.Scoring
    selection: retrieve.Selection
    stored: int


def preview(access: Access, request: SelectRequest, saved_scores: SavedScores | None = None) -> Preview:
    """`saved_scores` is used if it answers this same request, whatever its budget."""
    question = digest(request.model_dump_json(exclude={"token_budget"}))
    saved = saved_scores if saved_scores and saved_scores.question == question else None
    scoring = retrieve.score_facts(access, request, saved.scores if saved else None)
    if saved is None:
        scores = {id_: contender.score for id_, contender in scoring.contenders.items()}
        saved = SavedScores(
            question=question,
            min_score=scoring.min_score,
            degraded=scoring.degraded,
            ms=scoring.ms,
            scores=scores,
        )
    scoring = replace(scoring, degraded=scoring.degraded or saved.degraded)
    stored = sum(owner.active_count for owner in scoring.owners)
    return Preview(saved, scoring, retrieve.fit(scoring, request), stored)
