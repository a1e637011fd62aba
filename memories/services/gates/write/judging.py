"""Asking the judge about candidates: their durability and their neighbours, in one round trip."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

import orjson
from django.utils import timezone

from memories.cores import in_this_work
from memories.judges.base import Assessment, Pair, Usage
from memories.models import Space
from memories.models.identity import Group
from memories.search import Entry, Index
from memories.services.base.runtime import get_judge, get_local_judge
from memories.services.base.waiting import release_connection
from memories.services.gates.neighbours import (
    NEAREST,
    NEAREST_AT_ONCE,
    Statement,
    are_comparable,
    encoded,
    nearest,
    nearest_facts,
)
from memories.services.gates.reading import LEAST_DURABLE_NEWS
from memories.services.gates.write.drafts import Draft, Match, group_by_user, naming
from memories.services.store.active_facts import PastFacts
from memories.services.store.cache import opened
from memories.services.store.corrections import lessons_of
from memories.services.store.grounds import Grounds, compared

STATES_AT_ONCE = 4


class Neighbour(NamedTuple):
    id: str
    similarity: float
    text: str
    time: datetime


class NeighbourQuestion(NamedTuple):
    answers: list[Match]
    neighbour: Neighbour
    neighbour_is_older: bool
    pair: Pair


class Care(Enum):
    AT_ONCE = auto()  # a second opinion follows in the background
    THOROUGH = auto()  # none follows
    FORGETTING = auto()  # thorough, by the local model, which alone was taught requests to forget


class Round(NamedTuple):
    """Drafts that share a state and need the same care, and the questions on their neighbours."""

    drafts: list[Draft]
    questions: list[NeighbourQuestion]
    care: Care

    @property
    def unjudged(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.needs_durability and draft.judgement is None]


def judge_drafts(space: Space, drafts: list[Draft]) -> Usage:
    if get_judge().scores_by_reader:
        for draft in drafts:
            if draft.needs_durability:
                _note_durability(space, draft, draft.understanding.durability)
    questions: dict[int, list[NeighbourQuestion]] = {}
    for own in group_by_user(drafts).values():
        if any(draft.needs_comparing for draft in own):
            questions |= _questions_for(own)

    # A judge reads one state per request.
    together = defaultdict(list)
    for draft in drafts:
        if draft.needs_comparing:
            together[orjson.dumps(draft.candidate.state), _care(draft)].append(draft)
    rounds = [
        Round(group, [question for draft in group for question in questions[id(draft)]], care)
        for (_, care), group in together.items()
    ]
    assessments = _ask_all(rounds)
    for asked, assessment in zip(rounds, assessments, strict=True):
        _note_answers(space, asked, assessment)
    return sum((assessment.usage for assessment in assessments), Usage())


def _care(draft: Draft) -> Care:
    """How to compare the draft. A near miss or an import needs its final answer now, so is thorough."""
    if draft.asks_to_forget:
        return Care.FORGETTING
    is_final = draft.is_imported or (draft.judgement is not None and draft.judgement.falls_short)
    return Care.THOROUGH if is_final and get_judge().has_second_opinion else Care.AT_ONCE


def _ask_all(rounds: list[Round]) -> list[Assessment]:
    if len(rounds) <= 1:
        return [*map(_ask, rounds)]
    release_connection()
    with ThreadPoolExecutor(STATES_AT_ONCE) as pool:
        return list(pool.map(in_this_work(_ask), rounds))


def _ask(asked: Round) -> Assessment:
    if not asked.unjudged and not asked.questions:
        return Assessment([], [])
    places = ", ".join(draft.place for draft in asked.drafts[:5])
    with naming(f"{places} and later items" if asked.drafts[5:] else places):
        judge = get_local_judge() if asked.care is Care.FORGETTING else get_judge()
        return judge.assess(
            [draft.full_text for draft in asked.unjudged],
            [question.pair for question in asked.questions],
            state=asked.drafts[0].candidate.state,
            thorough=asked.care is not Care.AT_ONCE,
        )


def _note_answers(space: Space, asked: Round, assessment: Assessment) -> None:
    for draft, score in zip(asked.unjudged, assessment.durabilities, strict=True):
        _note_durability(space, draft, score)
    for (answers, neighbour, is_older, _), relation in zip(
        asked.questions, assessment.relations, strict=True
    ):
        if relation is not None:
            answers.append(Match(neighbour.id, neighbour.similarity, is_older, relation))


def _note_durability(space: Space, draft: Draft, score: float | None) -> None:
    threshold, judge = space.write_threshold, get_judge().name
    if score is None:
        draft.judgement = Grounds("Stored unjudged: the judge could not read it.", None, threshold, judge)
        return
    adjusted = lessons_of(space).adjust(draft.full_text, score, threshold)
    reason = compared("Durability", adjusted.score, "write", threshold)
    if adjusted.lesson_ids:
        corrections = ", ".join(f"#{id_}" for id_ in adjusted.lesson_ids)
        reason += f", moved from {score:.2f} by corrections {corrections}"
    draft.judgement = Grounds(reason + ".", adjusted.score, threshold, judge)
    draft.may_be_news = score >= LEAST_DURABLE_NEWS and not adjusted.lesson_ids


def _statements(draft: Draft) -> list[Statement]:
    if draft.asks_to_forget:
        texts = draft.understanding.requests_to_forget
    elif draft.judgement and draft.judgement.falls_short and not draft.may_be_news:
        texts = []
    else:
        texts = draft.understanding.statements
    return encoded(texts, Statement(draft.full_text, draft.features)) if texts else []


def _questions_for(drafts: list[Draft]) -> dict[int, list[NeighbourQuestion]]:
    """The questions on one user's drafts, by `id(draft)`. Earlier drafts count as neighbours too."""
    questions: dict[int, list[NeighbourQuestion]] = {}
    batch, earlier = Index(), dict[str, Draft]()
    for draft in drafts:
        if draft.needs_comparing:
            questions[id(draft)] = []
            for statement in _statements(draft):
                near = _neighbours(draft, statement, batch, earlier)
                questions[id(draft)] += _questions_on(draft, statement, near)
        is_comparable = (draft.is_new or draft.needs_comparing) and not (
            draft.candidate.pin or draft.asks_to_forget
        )
        if is_comparable and draft is not drafts[-1]:
            earlier[str(draft.id)] = draft
            scope, speaker = draft.group
            batch.put(
                [
                    Entry(
                        str(draft.id),
                        draft.features,
                        len(earlier),
                        draft.time.timestamp(),
                        scope=scope,
                        speaker=speaker,
                    )
                ]
            )
    return questions


def _questions_on(
    draft: Draft, statement: Statement, neighbours: list[Neighbour]
) -> Iterator[NeighbourQuestion]:
    answers: list[Match] = []
    draft.matches.append(answers)
    # A fact said again in this batch stands in both lists, and the later time counts.
    for neighbour in sorted({n.id: n for n in neighbours}.values(), key=lambda n: -n.similarity):
        if neighbour.time <= draft.time:
            yield NeighbourQuestion(answers, neighbour, True, Pair(neighbour.text, statement.text))
        elif not draft.asks_to_forget:
            yield NeighbourQuestion(answers, neighbour, False, Pair(draft.full_text, neighbour.text))


def _neighbours(
    draft: Draft, statement: Statement, batch: Index, earlier: dict[str, Draft]
) -> list[Neighbour]:
    """The nearest stored facts, and the nearest of the drafts that come earlier in the batch."""
    own_id, now = str(draft.id), timezone.now()

    def is_eligible(id_: str, key: str | None) -> bool:
        return id_ != own_id and are_comparable(draft.key, key)

    count = NEAREST_AT_ONCE if _care(draft) is Care.AT_ONCE else NEAREST
    # What is to be forgotten may have been said outside any scope.
    groups = {draft.group, Group("", draft.group.speaker)} if draft.asks_to_forget else {draft.group}
    found = []
    if draft.owner is not None:
        found += [
            Neighbour(near.fact.id, similarity, near.fact.full_text, near.recency[0])
            for group in groups
            for near, similarity in nearest_facts(
                draft.owner,
                group,
                statement.features,
                count,
                lambda near: near.is_judged(now) and is_eligible(near.fact.id, near.fact.key),
            )
        ]
    if draft.owner is not None and draft.asks_to_forget:
        # An outdated fact would still be shown to a turn about the past.
        with opened(PastFacts, draft.owner) as past:
            found += [
                Neighbour(id_, similarity, past.by_id[id_].fact.full_text, past.by_id[id_].recency[0])
                for group in groups
                for id_, similarity in nearest(past.index, group, statement.features, count, lambda _: True)
            ]
    if earlier:
        unsaved = nearest(
            batch, draft.group, statement.features, count, lambda id_: is_eligible(id_, earlier[id_].key)
        )
        found += [
            Neighbour(id_, similarity, earlier[id_].full_text, earlier[id_].time)
            for id_, similarity in unsaved
        ]
    return found
