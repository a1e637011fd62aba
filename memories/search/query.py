"""A state, encoded for searching."""

from typing import Any, NamedTuple

import numpy as np

from memories.encoder import Encoder
from memories.search.features import content_words, unit
from memories.search.focus import parts_to_search
from memories.words import terms

SUBQUERY_WORDS = 64
END_CHARACTERS = 400


class Subquery(NamedTuple):
    """One part of the state. An item's score is its best over the subqueries, each scaled by `weight`."""

    text: str
    weight: float
    vector: np.ndarray
    word_vectors: np.ndarray
    word_lengths: np.ndarray  # the encoder gives longer vectors to the words that matter more
    word_terms: list[list[int]]
    readable: float
    meaning_weight: float
    asks_about_past: float


class Query(NamedTuple):
    subqueries: list[Subquery]


def build_query(encoder: Encoder, state: Any) -> Query:
    """Encode at most five short parts of `state`, whatever its size."""
    return Query([_subquery(encoder, text, weight) for text, weight in parts_to_search(state).items()])


def _subquery(encoder: Encoder, text: str, weight: float) -> Subquery:
    words = encoder.split(
        text if len(text) <= 2 * END_CHARACTERS else f"{text[:END_CHARACTERS]} {text[-END_CHARACTERS:]}"
    )
    if len(words) > SUBQUERY_WORDS:
        words = words[: SUBQUERY_WORDS // 2] + words[-SUBQUERY_WORDS // 2 :]
    read = encoder.read_passages(words)
    content, vectors = content_words(
        [word.text for word in words], np.concatenate([passage.word_vectors for passage in read])
    )
    return Subquery(
        text=text,
        weight=weight,
        vector=unit(np.add.reduce([passage.vector for passage in read])),
        word_vectors=vectors,
        word_lengths=np.sqrt(np.vecdot(vectors, vectors)),
        word_terms=[terms(word) for word in content],
        readable=encoder.readable_share(" ".join(content)),
        meaning_weight=encoder.meaning_weight,
        asks_about_past=max(passage.asks_about_past for passage in read),
    )
