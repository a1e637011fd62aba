"""The retrieve gate: which facts fit this turn and this token budget?"""

import logging
from collections.abc import Mapping, Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memories.conf import config
from memories.errors import JudgeUnavailable
from memories.judges.base import State, Usage
from memories.models import Owner
from memories.packing import DEFAULT_HEADING, pack
from memories.search import MIN_SCORE, SHORTLIST, Query, read_turn
from memories.services.base.access import Access
from memories.services.base.inputs import SelectRequest
from memories.services.base.runtime import get_encoder, get_estimator, get_judge
from memories.services.base.stopwatch import Stopwatch
from memories.services.base.telemetry import traces
from memories.services.gates.retrieve.contenders import Contender, Reason, hidden_twins, rank_successors_first
from memories.services.gates.retrieve.shortlist import Shortlist
from memories.services.store.snapshot import Fact
from memories.services.store.teams import note_teammates

logger = logging.getLogger(__name__)

# A larger budget gets a longer shortlist, at about this many tokens a fact.
TYPICAL_FACT_TOKENS = 20


@dataclass(frozen=True)
class Scoring:
    """Every fact that was considered for a turn. Fitting it to a budget needs no judge."""

    owners: list[Owner]
    contenders: dict[str, Contender]
    min_score: float
    usage: Usage
    degraded: bool
    ms: float
    query: Query | None = None  # for other searches on the same turn; none when there was nothing to search

    def left_out(self) -> Mapping[str, str]:
        """Why some facts cannot be selected under any budget, by id."""
        reasons = {id_: "below_floor" for id_, c in self.contenders.items() if not c.reason(self.min_score)}
        eligible = [c for id_, c in self.contenders.items() if id_ not in reasons]
        return reasons | dict.fromkeys(hidden_twins(eligible), "restated")


@dataclass(slots=True)
class Dropped:
    memory: Fact
    score: float
    tokens: int


@dataclass(frozen=True)
class Selection:
    memories: list[Fact]
    reasons: dict[str, Reason]
    scores: dict[str, float]
    tokens: dict[str, int]
    dropped_for_budget: list[Dropped]
    prompt: str
    prompt_tokens: int
    over_budget: bool
    degraded: bool
    usage: Usage
    ms: float


def select(
    access: Access,
    state: State,
    *,
    user_id: str | None = None,
    token_budget: int | None = None,
    limit: int | None = None,
    min_score: float | None = None,
    tags: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    scope: str | None = None,
    also_from: list[str] | None = None,
    as_of: datetime | str | None = None,
    exhaustive: bool = False,
    max_questions_per_call: int | None = None,
    heading: str | None = None,
) -> Selection:
    """The facts that fit this turn. `SelectRequest` describes the arguments."""
    request = SelectRequest.parse(
        state=state,
        user_id=user_id,
        token_budget=token_budget,
        limit=limit,
        min_score=min_score,
        tags=tags,
        metadata=metadata,
        scope=scope,
        also_from=also_from,
        as_of=as_of,
        exhaustive=exhaustive,
        max_questions_per_call=max_questions_per_call,
        heading=heading,
    )
    return select_for(access, request)


def select_for(access: Access, request: SelectRequest) -> Selection:
    scoring = score_facts(access, request)
    selection = fit(scoring, request)
    note_teammates(access.reader(request.user_id), scoring.owners)
    record(access, request, scoring, selection)
    return selection


def record(access: Access, request: SelectRequest, scoring: Scoring, selection: Selection) -> None:
    costs = selection.tokens.values()
    whole_store = sum(costs) * sum(owner.active_count for owner in scoring.owners) // (len(costs) or 1)
    dropped = [(each.memory.id, each.score) for each in selection.dropped_for_budget[: traces.MOST_EXPLAINED]]
    explained = [*(fact.id for fact in selection.memories[: traces.MOST_EXPLAINED]), *dict(dropped)]
    signals = {id_: scoring.contenders[id_].parts for id_ in explained}
    traces.record(
        access,
        request,
        scoring.owners,
        scores=[(fact.id, selection.scores[fact.id]) for fact in selection.memories],
        dropped=len(selection.dropped_for_budget),
        explanation=traces.Explanation(selection.reasons, signals, dropped),
        degraded=selection.degraded,
        usage=selection.usage,
        ms=selection.ms,
        prompt_tokens=selection.prompt_tokens,
        saved_tokens=max(0, whole_store - selection.prompt_tokens),
    )


def score_facts(
    access: Access,
    request: SelectRequest,
    judged: Mapping[str, float] | None = None,
    *,
    among: Set[str] | None = None,
) -> Scoring:
    """`judged` holds earlier scores for the same turn. If it lacks none, the judge is not asked again.

    `among` keeps the index's searches to the facts with these ids.
    """
    stopwatch = Stopwatch()
    owners = access.find_owners([request.user_id, *(request.also_from or ())])
    floor = next(s for s in (request.min_score, access.space.min_score, MIN_SCORE) if s is not None)
    # A user's revision counts every change, so it is at least the number of facts that they ever had.
    stored = sum(owner.revision if request.as_of else owner.active_count for owner in owners)
    query = read_turn(get_encoder(), request.state) if any(owner.revision for owner in owners) else None
    contenders = (
        Shortlist(request, query, floor, among).of(owners, _shortlist_size(request, stored)) if query else {}
    )
    asked = [c for c in contenders.values() if c.is_shortlisted and not c.fact.pinned]
    usage, degraded = _judge(request, asked, judged or {})
    rank_successors_first(contenders)
    return Scoring(owners, contenders, floor, usage, degraded, stopwatch.ms(), query)


def fit(scoring: Scoring, request: SelectRequest) -> Selection:
    stopwatch = Stopwatch()
    contenders, left_out, estimate = scoring.contenders, scoring.left_out(), get_estimator()
    packed = pack(
        [c.item(scoring.min_score) for id_, c in contenders.items() if id_ not in left_out],
        budget=request.token_budget,
        limit=request.limit,
        heading=DEFAULT_HEADING if request.heading is None else request.heading,
        estimate=estimate,
    )
    return Selection(
        memories=[contenders[item.id].fact for item in packed.selected],
        reasons={
            item.id: why for item in packed.selected if (why := contenders[item.id].reason(scoring.min_score))
        },
        scores={id_: contender.score for id_, contender in contenders.items()},
        tokens=packed.tokens | {id_: estimate(contenders[id_].line()) for id_ in left_out},
        dropped_for_budget=[
            Dropped(contenders[item.id].fact, item.score, packed.tokens[item.id]) for item in packed.dropped
        ],
        prompt=packed.prompt,
        prompt_tokens=packed.prompt_tokens,
        over_budget=packed.over_budget,
        degraded=scoring.degraded,
        usage=scoring.usage,
        ms=round(scoring.ms + stopwatch.ms(), 2),
    )


def _shortlist_size(request: SelectRequest, stored: int) -> int:
    whole_store_limit = get_judge().whole_store_limit
    if request.exhaustive or stored <= whole_store_limit:
        return stored
    if whole_store_limit:
        return request.max_questions_per_call or config().questions_per_call
    return min(stored, max(SHORTLIST, request.limit or 0, (request.token_budget or 0) // TYPICAL_FACT_TOKENS))


def _judge(
    request: SelectRequest, contenders: list[Contender], judged: Mapping[str, float]
) -> tuple[Usage, bool]:
    """Replace the index's scores with the judge's. If it fails they stand, and the reply is degraded."""
    if all(contender.fact.id in judged for contender in contenders):
        for contender in contenders:
            contender.score = judged[contender.fact.id]
        return Usage(), False
    try:
        ranking = get_judge().rank(
            request.state,
            [contender.line() for contender in contenders],
            [contender.score for contender in contenders],
            questions_per_call=request.max_questions_per_call,
        )
    except JudgeUnavailable as error:
        logger.warning("Selecting with the local judge: %s", error)
        return Usage(), True
    for contender, score in zip(contenders, ranking.scores, strict=True):
        contender.score = score
    return ranking.usage, False
