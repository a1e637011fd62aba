"""A select that counts as no use, and that can be fitted to another budget without the judge."""

from dataclasses import dataclass

from pydantic import FiniteFloat

from memories.models.fields import digest
from memories.services.base.access import Access
from memories.services.base.inputs import Input, SelectRequest
from memories.services.base.runtime import get_judge
from memories.services.gates import retrieve

SLIDER_TOKENS = 1_000


class SavedScores(Input):
    """The judge's scores. The page sends them back with each new budget, so the server keeps nothing."""

    question: str  # a digest of the request, apart from its budget, and of the facts' revision
    ms: FiniteFloat
    scores: dict[str, FiniteFloat]


@dataclass(frozen=True)
class Preview:
    saved_scores: SavedScores
    scoring: retrieve.Scoring
    selection: retrieve.Selection
    stored: int


def preview(access: Access, request: SelectRequest, saved_scores: SavedScores | None = None) -> Preview:
    """`saved_scores` is used if it answers this same request about the same facts, whatever its budget."""
    owners = access.find_owners([request.user_id, *(request.also_from or ())])
    revisions = [(owner.pk, owner.revision) for owner in owners]
    question = digest(f"{request.model_dump_json(exclude={'token_budget'})} {revisions} {get_judge().name}")
    # Only a remote judge is worth sparing: the local scores come with the search, which runs anyway.
    is_remote = bool(get_judge().whole_store_limit)
    saved = saved_scores if is_remote and saved_scores and saved_scores.question == question else None
    scoring = retrieve.score_facts(access, request, saved.scores if saved else None)
    if saved is None:
        scores = {id_: contender.score for id_, contender in scoring.contenders.items()}
        # A judge that failed is asked again next time.
        saved = SavedScores(question="" if scoring.degraded else question, ms=scoring.ms, scores=scores)
    stored = sum(owner.active_count for owner in scoring.owners)
    return Preview(saved, scoring, retrieve.fit(scoring, request), stored)
