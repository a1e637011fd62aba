"""The pairs that a compaction puts to the judge."""

from collections.abc import Iterator
from typing import NamedTuple

from memories.judges.base import Pair, State
from memories.models import Memory, Owner, Review, Status
from memories.models.chunks import in_chunks
from memories.models.fields import digest
from memories.models.identity import Group, quotation_digest
from memories.search import extract, user_sentences
from memories.services.base.runtime import get_encoder, get_judge
from memories.services.gates.neighbours import (
    are_comparable,
    encoded_sentences,
    nearest_facts,
    sentences_of,
)
from memories.services.store.active_facts import IndexedFact, current_features

NEIGHBOURS = 8

Judged = dict[str, IndexedFact]


class Question(NamedTuple):
    memory_id: str
    other_id: str | None
    cause: str
    pair: Pair
    is_whole: bool = False
    similarity: float = 0.0


def about_facts(owner: Owner, judged: Judged, stamp: str) -> tuple[set[str], list[Question]]:
    """The facts not yet compared under `stamp`, and each of them against its neighbours."""
    rows = Memory.objects.active().filter(owner=owner).exclude(compacted_by=stamp)
    unchecked, questions = set(), []
    for id_, version, data in rows.values_list("id", "features__version", "features__data").iterator():
        if (indexed := judged.get(str(id_))) is None:
            continue
        unchecked.add(indexed.fact.id)
        fact, newer = indexed.fact, {}
        features = current_features(fact.full_text, version, data)
        for sentence in encoded_sentences(fact.text, fact.lead_in, features):
            for near, _ in _nearest(owner, judged, fact.group, sentence.features, but=fact.id):
                if not are_comparable(indexed.fact.key, near.fact.key):
                    continue
                if near.recency < indexed.recency:
                    questions.append(_between(near, indexed, sentence.text))
                else:
                    newer[near.fact.id] = near
        questions += [question for near in newer.values() for question in _by_sentence(indexed, near)]
    return unchecked, questions


def open_doubts(owner: Owner, judged: Judged) -> list[Question]:
    doubts = Review.objects.open().filter(kind=Review.Kind.STALE, space=owner.space_id, memory__owner=owner)
    return [
        question
        for older, newer in doubts.values_list("memory_id", "other_id")
        if str(older) in judged and str(newer) in judged
        for question in _by_sentence(judged[str(older)], judged[str(newer)])
    ]


def statement_in(state: State) -> str:
    """Only the user's own words may outdate a fact, never an assistant's or a tool's."""
    return " ".join(user_sentences(state))


def about_state(owner: Owner, judged: Judged, state: State | None, group: Group) -> Iterator[Question]:
    """Questions on whether the state supersedes a fact of the group, in the order of its sentences."""
    judged = {id_: indexed for id_, indexed in judged.items() if indexed.fact.group == group}
    if state is None or not judged:
        return
    if len(judged) <= get_judge().whole_store_limit:
        if text := statement_in(state):
            cause = digest(text)
            yield from (
                Question(id_, None, cause, Pair(indexed.fact.full_text, text))
                for id_, indexed in judged.items()
            )
        return
    # Of a sentence said twice, the later saying counts.
    sentences = {digest(sentence): sentence for sentence in reversed(user_sentences(state))}
    old_news = _evicted_digests(owner, group, list(sentences))
    for cause, sentence in reversed(sentences.items()):
        if cause not in old_news:
            for indexed, similarity in _nearest(owner, judged, group, extract(get_encoder(), sentence)):
                yield Question(
                    indexed.fact.id,
                    None,
                    cause,
                    Pair(indexed.fact.full_text, sentence),
                    similarity=similarity,
                )


def _evicted_digests(owner: Owner, group: Group, digests: list[str]) -> set[str]:
    evicted = Memory.objects.filter(owner=owner, status=Status.EVICTED, scope=group.scope).values_list(
        "digest", flat=True
    )
    return {found for chunk in in_chunks(digests) for found in evicted.filter(digest__in=chunk)}


def _nearest(
    owner: Owner, judged: Judged, group: Group, features: bytes, but: str | None = None
) -> list[tuple[IndexedFact, float]]:
    """The closest of the facts in `judged`, each with its similarity."""
    found = nearest_facts(
        owner, group, features, NEIGHBOURS, lambda near: near.fact.id in judged and near.fact.id != but
    )
    return [(judged[near.fact.id], similarity) for near, similarity in found]


def _between(older: IndexedFact, newer: IndexedFact, sentence: str) -> Question:
    pair = Pair(older.fact.full_text, sentence)
    return Question(
        older.fact.id, newer.fact.id, quotation_digest(newer.fact), pair, sentence == newer.fact.full_text
    )


def _by_sentence(older: IndexedFact, newer: IndexedFact) -> list[Question]:
    return [
        _between(older, newer, sentence) for sentence in sentences_of(newer.fact.text, newer.fact.lead_in)
    ]
