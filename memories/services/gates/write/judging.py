"""Asking the judge about candidates: their durability and their neighbours, in one round trip."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

import orjson
from django.utils import timezone

from memories.judges.base import Assessment, Pair, Usage
from memories.models import Space
from memories.search import Entry, Index
from memories.services.base.runtime import get_judge
from memories.services.base.waiting import release_connection
from memories.services.gates.neighbours import (
    Sentence,
    are_comparable,
    encoded_sentences,
    nearest,
    nearest_facts,
)
from memories.services.gates.write.drafts import Draft, Match, group_by_user, naming
from memories.services.store.corrections import lessons_of
from memories.services.store.grounds import Grounds, compared

NEIGHBOURS = 3
STATES_AT_ONCE = 4


class Neighbour(NamedTuple):
    id: str
    similarity: float
    text: str
    time: datetime


class Question(NamedTuple):
    answers: list[Match]
    neighbour: Neighbour
    neighbour_is_older: bool
    pair: Pair


class Round(NamedTuple):
    """Drafts that share a state, and the questions on their neighbours."""

    drafts: list[Draft]
    questions: list[Question]

    @property
    def unjudged(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.needs_durability]


def judge_drafts(space: Space, drafts: list[Draft]) -> Usage:
    questions: dict[int, list[Question]] = {}
    for own in group_by_user(drafts).values():
        if any(draft.needs_comparing for draft in own):
            questions |= _questions_for(own)

    # A judge reads one state per request.
    by_state = defaultdict(list)
    for draft in drafts:
        if draft.needs_comparing:
            by_state[orjson.dumps(draft.candidate.state)].append(draft)
    rounds = [
        Round(group, [question for draft in group for question in questions[id(draft)]])
        for group in by_state.values()
    ]
    assessments = _ask_all(rounds)
    for asked, assessment in zip(rounds, assessments, strict=True):
        _note_answers(space, asked, assessment)
    return sum((assessment.usage for assessment in assessments), Usage())


def _ask_all(rounds: list[Round]) -> list[Assessment]:
    if len(rounds) <= 1:
        return [*map(_ask, rounds)]
    release_connection()
    with ThreadPoolExecutor(STATES_AT_ONCE) as pool:
        return list(pool.map(_ask, rounds))


def _ask(asked: Round) -> Assessment:
    if not asked.unjudged and not asked.questions:
        return Assessment([], [])
    places = ", ".join(draft.place for draft in asked.drafts[:5])
    with naming(f"{places} and later items" if asked.drafts[5:] else places):
        return get_judge().assess(
            [draft.full_text for draft in asked.unjudged],
            [question.pair for question in asked.questions],
            state=asked.drafts[0].candidate.state,
        )


def _note_answers(space: Space, asked: Round, assessment: Assessment) -> None:
    for draft, score in zip(asked.unjudged, assessment.durabilities, strict=True):
        draft.judgement = _judgement(space, draft.full_text, score)
    for (answers, neighbour, is_older, _), relation in zip(
        asked.questions, assessment.relations, strict=True
    ):
        if relation is not None:
            answers.append(Match(neighbour.id, neighbour.similarity, is_older, relation))


def _judgement(space: Space, text: str, score: float | None) -> Grounds:
    threshold, judge = space.write_threshold, get_judge().name
    if score is None:
        return Grounds("Stored unjudged: the judge could not read it.", None, threshold, judge)
    adjusted = lessons_of(space).adjust(text, score, threshold)
    reason = compared("Durability", adjusted.score, "write", threshold)
    if adjusted.lesson_ids:
        corrections = ", ".join(f"#{id_}" for id_ in adjusted.lesson_ids)
        reason += f", moved from {score:.2f} by corrections {corrections}"
    return Grounds(reason + ".", adjusted.score, threshold, judge)


def _questions_for(drafts: list[Draft]) -> dict[int, list[Question]]:
    """The questions on one user's drafts, by `id(draft)`. Earlier drafts count as neighbours too."""
    questions: dict[int, list[Question]] = {}
    batch, earlier = Index(), dict[str, Draft]()
    for draft in drafts:
        if draft.needs_comparing:
            questions[id(draft)] = []
            for sentence in encoded_sentences(draft.candidate.text, draft.candidate.lead_in, draft.features):
                near = _neighbours(draft, sentence, batch, earlier)
                questions[id(draft)] += _questions_on(draft, sentence, near)
        if draft is not drafts[-1] and (draft.is_new or draft.needs_comparing) and not draft.candidate.pin:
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


def _questions_on(draft: Draft, sentence: Sentence, neighbours: list[Neighbour]) -> Iterator[Question]:
    answers: list[Match] = []
    draft.matches.append(answers)
    # A fact said again in this batch stands in both lists, and the later time counts.
    for neighbour in sorted({n.id: n for n in neighbours}.values(), key=lambda n: -n.similarity):
        if neighbour.time <= draft.time:
            yield Question(answers, neighbour, True, Pair(neighbour.text, sentence.text))
        else:
            yield Question(answers, neighbour, False, Pair(draft.full_text, neighbour.text))


def _neighbours(draft: Draft, sentence: Sentence, batch: Index, earlier: dict[str, Draft]) -> list[Neighbour]:
    """The nearest stored facts, and the nearest of the drafts that come earlier in the batch."""
    own_id, now = str(draft.id), timezone.now()

    def is_eligible(id_: str, key: str | None) -> bool:
        return id_ != own_id and are_comparable(draft.key, key)

    found = []
    if draft.owner is not None:
        stored = nearest_facts(
            draft.owner,
            draft.group,
            sentence.features,
            NEIGHBOURS,
            lambda near: near.is_judged(now) and is_eligible(near.fact.id, near.fact.key),
        )
        found += [
            Neighbour(near.fact.id, similarity, near.fact.full_text, near.recency[0])
            for near, similarity in stored
        ]
    if earlier:
        unsaved = nearest(
            batch, draft.group, sentence.features, NEIGHBOURS, lambda id_: is_eligible(id_, earlier[id_].key)
        )
        found += [
            Neighbour(id_, similarity, earlier[id_].full_text, earlier[id_].time)
            for id_, similarity in unsaved
        ]
    return found
