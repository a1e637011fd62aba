"""Blending the signals of one subquery into scores."""

import math
from typing import NamedTuple

import numpy as np

from memories.search.dates import Period, closeness
from memories.search.features import Features, term_hashes, unit
from memories.search.interaction import match_words
from memories.search.query import Subquery
from memories.search.scan import shortlist, with_neighbours
from memories.search.table import Table

# Each signal's weight, where matching words weigh 1. docs/retrieval.md says how they were chosen.
KEYWORDS = 0.2
SUBJECT_BOOST = 0.2
DATE_BOOST = 0.5
FEEDBACK = 0.5
FEEDBACK_HITS = 3
NEAREST_KEYWORDS = 0.2
# Larger stores have better chance matches, so scores lose this much for each e-fold growth between the sizes.
CHANCE = 0.016
SMALL_STORE, LARGE_STORE = 20, 400
MIN_SCORE = 0.21
# This share of the best candidates have the rows next to them in their source scored too.
EXPANDED = 0.25


class Parts(NamedTuple):
    """Why an item scored as it did. Each signal runs from 0 to 1."""

    meaning: float  # the cosine of the two texts
    words: float  # how well each word of the query is matched by some word of the item
    keywords: float  # the share of the query's terms that the item holds, rare ones counting more
    context: float  # what the items around it in its source add to `words`
    subject: float  # whether the item opens with a name that the query holds
    date: float  # how near its time is to a date in the query


class Scored(NamedTuple):
    rows: np.ndarray
    scores: np.ndarray
    parts: np.ndarray  # one array for each field of `Parts`


def rank(table: Table, subquery: Subquery, allowed: np.ndarray, when: Period | None, pool: int) -> Scored:
    """Score at least the `pool` most promising of the allowed rows, of which there must be one."""
    rarities = {term: _rarity(table, term) for word in subquery.word_terms for term in word}
    keywords = _keyword_shares(table, rarities)
    dates = closeness(table.times[: len(allowed)], when) if when else None
    lift = keywords if dates is None else keywords + DATE_BOOST * dates
    seeds, _ = shortlist(table, subquery.vector * subquery.readable, lift, allowed, pool)
    rows = with_neighbours(table, seeds, allowed, int(pool * EXPANDED))
    weights = subquery.word_lengths * np.sqrt(
        [rarities[word[0]] for word in subquery.word_terms], dtype=np.float32
    )
    words, context = match_words(table, subquery, rows, weights / weights.sum())
    directions = table.directions(rows)
    meaning = np.minimum(np.maximum(np.vecdot(directions, subquery.vector), 0), 1)
    subject = (table.subjects[rows] == np.array([*rarities], np.uint32)[:, None]).any(axis=0)
    date = np.zeros(len(rows), np.float32) if dates is None else dates[rows]
    parts = np.array([meaning, words, keywords[rows], np.zeros_like(words), subject, date], np.float32)
    readable = np.minimum(table.readable[rows], subquery.readable)
    # Neighbours may raise a row that is relevant by itself, or that answers a question, and no other.
    alone = subquery.weight * _score(_blend(parts, readable, subquery.meaning_weight), table.passages)
    parts[Parts._fields.index("context")] = context * ((alone >= MIN_SCORE) | table.asks[table.before[rows]])
    relevance = _with_feedback(_blend(parts, readable, subquery.meaning_weight), directions, readable)
    return Scored(rows, subquery.weight * _score(relevance, table.passages), parts)


def closest(table: Table, passage: Features, allowed: np.ndarray, count: int) -> Scored:
    """The allowed rows most likely to be about the same thing as a passage. `parts` holds their cosines."""
    vector = unit(np.frombuffer(passage.vector, np.int8).astype(np.float32))
    keywords = _keyword_shares(table, {term: _rarity(table, term) for term in term_hashes(passage.terms)})
    rows, promise = shortlist(table, vector, NEAREST_KEYWORDS * keywords, allowed, count)
    return Scored(rows, promise, np.minimum(table.cosines(rows, vector), 1)[None])


def _blend(parts: np.ndarray, readable: np.ndarray, meaning_weight: float) -> np.ndarray:
    meaning, words, keywords, context, subject, date = parts
    relevance = (words + context + meaning_weight * meaning + KEYWORDS * keywords) / (
        1 + meaning_weight + KEYWORDS
    )
    # In a script that the encoder cannot read, all texts look alike to it, and only keywords count.
    relevance = readable * relevance + (1 - readable) * keywords
    return relevance * (1 + SUBJECT_BOOST * subject + DATE_BOOST * date)


def _with_feedback(relevance: np.ndarray, directions: np.ndarray, readable: np.ndarray) -> np.ndarray:
    """Favour rows that are like the best few over rows that are like all. The top value stays as it was."""
    best = relevance.argsort()[-FEEDBACK_HITS:]
    shares = np.full(len(relevance), -2 / len(relevance), np.float32)
    shares[best] += 1 / len(best)
    likeness = np.vecdot(directions, np.einsum("i,ij", shares, directions))
    adjusted = relevance * np.exp(FEEDBACK * readable * (likeness - likeness[best[-1]]))
    return adjusted * (relevance[best[-1]] / (adjusted.max() or 1))


def _score(relevance: np.ndarray, passages: int) -> np.ndarray:
    """From 0 to 1, spread so that a faint but real match lands near Jev's lowest level, 0.25."""
    chance = CHANCE * math.log(min(max(passages, SMALL_STORE), LARGE_STORE) / SMALL_STORE)
    return np.sqrt(np.tanh(np.maximum(relevance - chance, 0)))


def _rarity(table: Table, term: int) -> float:
    """Inverse document frequency, smoothed so that it is nearly flat in a tiny store."""
    return math.log((table.passages + 10) / (table.frequency(term) + 1))


def _keyword_shares(table: Table, rarities: dict[int, float]) -> np.ndarray:
    shares = np.zeros(len(table.rows), np.float32)
    total = sum(rarities.values())
    for term, rarity in rarities.items():
        if table.frequency(term):
            np.add.at(shares, table.having(term), np.float32(rarity / total))
    return shares
