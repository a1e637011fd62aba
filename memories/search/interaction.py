"""Late interaction: each word of the query finds its closest word in an item, or in the items around it."""

import math
from itertools import accumulate

import numpy as np

from memories.search.features import pack_signs
from memories.search.query import Subquery
from memories.search.table import Table

WORD_NOISE = 0.3  # unrelated words reach this cosine
CONTEXT_DISCOUNT = 0.1
ANSWER_BOOST = 0.15  # extra weight for the words of a question that comes just before a row
MEDIAN_DEVIATION = 0.67  # of a normal distribution


def match_words(
    table: Table, subquery: Subquery, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How well the query's words are matched in each of the sorted rows, and what its neighbours add."""
    matches = _best_matches(table, subquery, rows)
    own = np.maximum(matches, WORD_NOISE)
    words = weights @ (own - WORD_NOISE)
    window = table.window(rows)
    if not window.any():
        return words, np.zeros_like(words)
    positions = np.searchsorted(rows, window).clip(max=len(rows) - 1)
    trust = (rows[positions] == window).astype(np.float32)
    trust[0] *= 1 + ANSWER_BOOST * table.asks[window[0]]
    borrowed = (matches[:, positions] * trust).max(axis=1) - CONTEXT_DISCOUNT
    return words, weights @ np.maximum(borrowed - own, 0)


def _best_matches(table: Table, subquery: Subquery, rows: np.ndarray) -> np.ndarray:
    """For each word of the query and each row, about the cosine of the row's closest word.

    It compares signs, and only in the dimensions where the query's word is far from zero: the rest are noise.
    """
    vectors = subquery.word_vectors
    threshold = subquery.word_lengths[:, None] * (MEDIAN_DEVIATION / math.sqrt(vectors.shape[1]))
    wanted, masks = pack_signs(np.array([vectors, np.abs(vectors) - threshold]))[..., None]
    blobs = [table.word_signs[row] for row in rows.tolist()]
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
