"""Narrowing a store to the few rows worth a close look."""

import math

import numpy as np

from memories.search.features import pack_signs
from memories.search.table import Table

SCANNED = 256


def shortlist(
    table: Table, vector: np.ndarray, lift: np.ndarray, allowed: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best `count` allowed rows by cosine plus `lift`, best first, with that sum."""
    scanned = max(SCANNED, 2 * count)
    if np.count_nonzero(allowed) <= scanned:
        rows = np.flatnonzero(allowed)
    else:
        # Near a right angle, each differing sign takes pi / width off the cosine.
        cost = _differing_signs(table, vector) * np.float32(math.pi / len(vector) * np.linalg.norm(vector))
        cost -= lift
        np.copyto(cost, np.inf, where=~allowed)
        rows = np.argpartition(cost, scanned)[:scanned]
    promise = table.cosines(rows, vector) + lift[rows]
    best = np.argsort(-promise)[:count]
    return rows[best], promise[best]


def _differing_signs(table: Table, vector: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(table.rows), np.uint16)
    for column, signs in zip(table.signs[: len(counts)].T, pack_signs(vector), strict=True):
        counts += np.bitwise_count(column ^ signs)
    return counts


def with_neighbours(table: Table, rows: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """The rows and the allowed neighbours of the first `count`, sorted."""
    neighbours = table.window(rows[:count]).ravel()
    return np.array(sorted({*rows.tolist(), *neighbours[allowed[neighbours]].tolist()}))
