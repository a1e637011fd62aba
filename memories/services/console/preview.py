"""A select that counts as no use, and that can be fitted to another budget without the judge."""

from dataclasses import dataclass

from pydantic import FiniteFloat

from memories.judges.base import Usage
from memories.models import Owner
from memories.models.fields import digest
from memories.search.ranking import Parts
from memories.services import retrieve
from memories.services.access import Access
from memories.services.indexes.store import Held, open_store
from memories.services.inputs import Input, SelectRequest
from memories.services.retrieve.shortlist import Contender

SLIDER_TOKENS = 1_000


class Sheet(Input):
    """The judge's scores. The page sends them back with each new budget, so the server keeps nothing."""

    question: str  # a digest of the request, apart from its budget
    reach: int  # the largest budget that the shortlist is long enough for
    min_score: FiniteFloat
    degraded: bool
    ms: FiniteFloat
    scores: dict[str, tuple[FiniteFloat, Parts | None, str | None]]  # with its parts and its group


@dataclass(frozen=True)
class Preview:
    sheet: Sheet
    scoring: retrieve.Scoring
    selection: retrieve.Selection
    stored: int


def preview(access: Access, request: SelectRequest, sheet: Sheet | None = None) -> Preview:
    """`sheet` is used if it answers this same request, whatever its budget."""
    owners = access.find_owners([request.user_id, *(request.also_from or ())])
    question = digest(request.model_dump_json(exclude={"token_budget"}))
    budget = request.token_budget or 0
    if sheet is None or sheet.question != question or sheet.reach < budget:
        sheet = _ask(access, request, question, max(budget, SLIDER_TOKENS))
    stored = sum(owner.active_count for owner in owners)
    contenders = _shortlisted(_contenders(owners, sheet), retrieve.shortlist_size(request, stored))
    scoring = retrieve.Scoring(owners, contenders, sheet.min_score, Usage(), sheet.degraded, sheet.ms)
    return Preview(sheet, scoring, retrieve.fit(scoring, request), stored)


def _ask(access: Access, request: SelectRequest, question: str, reach: int) -> Sheet:
    scoring = retrieve.score_facts(access, request.model_copy(update={"token_budget": reach}))
    return Sheet(
        question=question,
        reach=reach,
        min_score=scoring.min_score,
        degraded=scoring.degraded,
        ms=scoring.ms,
        scores={id_: (c.score, c.parts, c.group) for id_, c in scoring.contenders.items()},
    )


def _contenders(owners: list[Owner], sheet: Sheet) -> dict[str, Contender]:
    """The scored facts that are still active, in the index's order."""
    held: dict[str, Held] = {}
    for owner in owners:
        with open_store(owner) as store:
            held |= {id_: store.held[id_] for id_ in sheet.scores if id_ in store.held}
    return {
        id_: Contender(held[id_].fact, held[id_], *answer)
        for id_, answer in sheet.scores.items()
        if id_ in held
    }


def _shortlisted(contenders: dict[str, Contender], size: int) -> dict[str, Contender]:
    """A real select with a smaller budget considers fewer facts, so the preview must too."""
    best = [contender for contender in contenders.values() if not contender.fact.pinned][:size]
    kept = {contender.fact.id for contender in best} | {contender.held.suspected_by for contender in best}
    return {id_: contender for id_, contender in contenders.items() if contender.fact.pinned or id_ in kept}
