"""A select that counts as no use, and that can be fitted to another budget without the judge."""

from dataclasses import dataclass

from pydantic import FiniteFloat

from memories.judges.base import Usage
from memories.models import Owner
from memories.models.fields import digest
from memories.search.ranking import Parts
from memories.services.base.access import Access
from memories.services.base.inputs import Input, SelectRequest
from memories.services.gates import retrieve
from memories.services.gates.retrieve.shortlist import Contender
from memories.services.store.active_facts import IndexedFact, open_active_facts

SLIDER_TOKENS = 1_000


class SavedScores(Input):
    """The judge's scores. The page sends them back with each new budget, so the server keeps nothing."""

    question: str  # a digest of the request, apart from its budget
    reach: int  # the largest budget that the shortlist is long enough for
    min_score: FiniteFloat
    degraded: bool
    ms: FiniteFloat
    scores: dict[str, tuple[FiniteFloat, Parts | None, str | None]]  # with its parts and its group


@dataclass(frozen=True)
class Preview:
    saved_scores: SavedScores
    scoring: retrieve.Scoring
    selection: retrieve.Selection
    stored: int


def preview(access: Access, request: SelectRequest, saved_scores: SavedScores | None = None) -> Preview:
    """`saved_scores` is used if it answers this same request, whatever its budget."""
    owners = access.find_owners([request.user_id, *(request.also_from or ())])
    question = digest(request.model_dump_json(exclude={"token_budget"}))
    budget = request.token_budget or 0
    if saved_scores is None or saved_scores.question != question or saved_scores.reach < budget:
        saved_scores = _ask(access, request, question, max(budget, SLIDER_TOKENS))
    stored = sum(owner.active_count for owner in owners)
    contenders = _shortlisted(_contenders(owners, saved_scores), retrieve.shortlist_size(request, stored))
    scoring = retrieve.Scoring(
        owners, contenders, saved_scores.min_score, Usage(), saved_scores.degraded, saved_scores.ms
    )
    return Preview(saved_scores, scoring, retrieve.fit(scoring, request), stored)


def _ask(access: Access, request: SelectRequest, question: str, reach: int) -> SavedScores:
    scoring = retrieve.score_facts(access, request.model_copy(update={"token_budget": reach}))
    return SavedScores(
        question=question,
        reach=reach,
        min_score=scoring.min_score,
        degraded=scoring.degraded,
        ms=scoring.ms,
        scores={id_: (c.score, c.parts, c.group) for id_, c in scoring.contenders.items()},
    )


def _contenders(owners: list[Owner], saved_scores: SavedScores) -> dict[str, Contender]:
    """The scored facts that are still active, in the index's order."""
    indexed: dict[str, IndexedFact] = {}
    for owner in owners:
        with open_active_facts(owner) as active:
            indexed |= {id_: active.by_id[id_] for id_ in saved_scores.scores if id_ in active.by_id}
    return {
        id_: Contender(indexed[id_].fact, indexed[id_], *answer)
        for id_, answer in saved_scores.scores.items()
        if id_ in indexed
    }


def _shortlisted(contenders: dict[str, Contender], size: int) -> dict[str, Contender]:
    """A real select with a smaller budget considers fewer facts, so the preview must too."""
    best = [contender for contender in contenders.values() if not contender.fact.pinned][:size]
    kept = {contender.fact.id for contender in best} | {contender.indexed.suspected_by for contender in best}
    return {id_: contender for id_, contender in contenders.items() if contender.fact.pinned or id_ in kept}
