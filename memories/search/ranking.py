"""Scoring one probe against the rows: a cheap scan of all, then finer looks at fewer and fewer."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from memories.search.dates import DAY, Period
from memories.search.features import Features, pack_signs, term_hashes, unit
from memories.search.query import Probe
from memories.search.store import Store

# The blend, beside a weight of 1 for matching words. docs/retrieval.md says how each was chosen.
MEANING = 0.5
KEYWORDS = 0.1
SUBJECT_BOOST = 0.2
DATE_BOOST = 0.5
WORD_NOISE = 0.3  # unrelated words reach this cosine
CONTEXT_DISCOUNT = 0.1
ANSWER_BOOST = 0.15
CHANCE = 0.008  # what the best unrelated item gains each time a store grows e-fold
SMALL_STORE, LARGE_STORE = 20, 1000

# The funnel: rows that get an exact cosine, rows matched word by word, and rows whose neighbours join them.
SCANNED = 256
MATCHED = 64
EXPANDED = 16

NEAREST_KEYWORDS = 0.2
MEDIAN_DEVIATION = 0.67  # of a normal distribution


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
    parts: np.ndarray  # one line for each of `Parts`


def rank(store: Store, probe: Probe, allowed: np.ndarray, when: Period | None, limit: int) -> Scored:
    """Score at least the `limit` most promising of the allowed rows, of which there must be one."""
    rarities = {term: _rarity(store, term) for word in probe.word_terms for term in word}
    keywords = _keyword_shares(store, rarities)
    dates = _date_closeness(store.times[: len(allowed)], when) if when else np.zeros_like(keywords)
    lift = keywords + DATE_BOOST * dates if when else keywords
    seeds, _ = _shortlist(store, probe.vector * probe.readable, lift, allowed, max(limit, MATCHED))
    rows = _with_neighbours(store, seeds, allowed, max(EXPANDED, limit // 3))
    weights = probe.word_lengths * np.sqrt([rarities[word[0]] for word in probe.word_terms], dtype=np.float32)
    words, context = _late_interaction(store, probe, rows, weights / weights.sum())
    meaning = np.minimum(np.maximum(store.cosines(rows, probe.vector), 0), 1)
    subject = (store.subjects[rows] == np.array([*rarities], np.uint32)[:, None]).any(axis=0)
    parts = np.array([meaning, words, keywords[rows], context, subject, dates[rows]], np.float32)
    readable = np.minimum(store.readable[rows], probe.readable)
    return Scored(rows, probe.weight * _blend(parts, readable, store.passages), parts)


def closest(store: Store, passage: Features, count: int) -> Scored:
    """The rows most likely to be about the same thing, expired or not. The only part is the cosine."""
    vector = unit(np.frombuffer(passage.vector, np.int8).astype(np.float32))
    keywords = _keyword_shares(store, {term: _rarity(store, term) for term in term_hashes(passage.terms)})
    live = store.expiries[: len(store.rows)] > -np.inf
    rows, promise = _shortlist(store, vector, NEAREST_KEYWORDS * keywords, live, count)
    return Scored(rows, promise, np.minimum(store.cosines(rows, vector), 1)[None])


def _blend(parts: np.ndarray, readable: np.ndarray, passages: int) -> np.ndarray:
    meaning, words, keywords, context, subject, date = parts
    relevance = (words + context + MEANING * meaning + KEYWORDS * keywords) / (1 + MEANING + KEYWORDS)
    # In a script that the encoder cannot read, all texts look alike to it, and only keywords count.
    relevance = readable * relevance + (1 - readable) * keywords
    relevance *= 1 + SUBJECT_BOOST * subject + DATE_BOOST * date
    chance = CHANCE * math.log(min(max(passages, SMALL_STORE), LARGE_STORE) / SMALL_STORE)
    return np.sqrt(np.tanh(np.maximum(relevance - chance, 0)))


def _rarity(store: Store, term: int) -> float:
    """Inverse document frequency, smoothed so that it is nearly flat in a tiny store."""
    return math.log((store.passages + 10) / (store.frequency(term) + 1))


def _keyword_shares(store: Store, rarities: dict[int, float]) -> np.ndarray:
    shares = np.zeros(len(store.rows), np.float32)
    total = sum(rarities.values())
    for term, rarity in rarities.items():
        if store.frequency(term):
            np.add.at(shares, store.having(term), np.float32(rarity / total))
    return shares


def _date_closeness(times: np.ndarray, when: Period) -> np.ndarray:
    """Things are told of up to about a week after they happen, and seldom before."""
    start, end = when
    distance = np.maximum((times - end) / (7 * DAY), (start - times) / (2 * DAY)).astype(np.float32)
    return np.exp(-distance.clip(0, 20))


def _shortlist(
    store: Store, vector: np.ndarray, lift: np.ndarray, allowed: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` allowed rows by cosine plus `lift`, best first, with that sum."""
    scanned = max(SCANNED, 2 * count)
    if np.count_nonzero(allowed) <= scanned:
        rows = np.flatnonzero(allowed)
    else:
        # Near a right angle, each differing sign takes pi / width off the cosine.
        cost = _differing_signs(store, vector) * np.float32(math.pi / len(vector) * np.linalg.norm(vector))
        cost -= lift
        np.copyto(cost, np.inf, where=~allowed)
        rows = np.argpartition(cost, scanned)[:scanned]
    promise = store.cosines(rows, vector) + lift[rows]
    best = np.argsort(-promise)[:count]
    return rows[best], promise[best]


def _differing_signs(store: Store, vector: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(store.rows), np.uint16)
    for column, signs in zip(store.signs[: len(counts)].T, pack_signs(vector), strict=True):
        counts += np.bitwise_count(column ^ signs)
    return counts


def _window(store: Store, rows: np.ndarray) -> np.ndarray:
    """Four lines: the row just before each, the row just after, and the two beyond those."""
    before, after = store.before[rows], store.after[rows]
    return np.array([before, after, store.before[before], store.after[after]])


def _with_neighbours(store: Store, seeds: np.ndarray, allowed: np.ndarray, expanded: int) -> np.ndarray:
    neighbours = _window(store, seeds[:expanded]).ravel()
    return np.array(sorted({*seeds.tolist(), *neighbours[allowed[neighbours]].tolist()}))


def _late_interaction(
    store: Store, probe: Probe, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How well the query's words are matched in each row, and how much better with its neighbours' help."""
    matches = _best_matches(store, probe, rows)
    own = np.maximum(matches, WORD_NOISE)
    words = weights @ (own - WORD_NOISE)
    window = _window(store, rows)
    if not window.any():
        return words, np.zeros_like(words)
    positions = np.searchsorted(rows, window).clip(max=len(rows) - 1)
    trust = (rows[positions] == window).astype(np.float32)
    trust[0] *= 1 + ANSWER_BOOST * store.asks[window[0]]
    borrowed = (matches[:, positions] * trust).max(axis=1) - CONTEXT_DISCOUNT
    return words, weights @ np.maximum(borrowed - own, 0)


def _best_matches(store: Store, probe: Probe, rows: np.ndarray) -> np.ndarray:
    """For each word of the query and each row, about the cosine of the row's closest word.

    It compares signs, and only in the dimensions where the query's word is far from zero: the rest are noise.
    """
    vectors = probe.word_vectors
    threshold = probe.word_lengths[:, None] * (MEDIAN_DEVIATION / math.sqrt(vectors.shape[1]))
    wanted, masks = pack_signs(np.array([vectors, np.abs(vectors) - threshold]))[..., None]
    blobs = [store.word_signs[row] for row in rows.tolist()]
    held = np.frombuffer(b"".join(blobs), np.uint64).reshape(-1, wanted.shape[1]).T.copy()
    distances = np.empty((len(wanted), held.shape[1]), np.uint16)
    differing = np.empty_like(held)
    for word, mask, out in zip(wanted, masks, distances, strict=True):
        np.bitwise_xor(held, word, out=differing)
        differing &= mask
        np.add.reduce(np.bitwise_count(differing), axis=0, dtype=np.uint16, out=out)
    starts = np.array([0, *accumulate(map(len, blobs[:-1]))]) // wanted[0].nbytes
    compared = np.bitwise_count(masks).sum(axis=1, dtype=np.float32)
    return 1 - np.minimum.reduceat(distances, starts, axis=1) * (2 / compared)
