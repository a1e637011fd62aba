"""The in-memory hybrid index."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memories.search.features import parse, unit
from memories.search.query import Query
from memories.search.store import Entry, Store

MIN_SCORE = 0.15
SHORTLIST = 50


class Hit(NamedTuple):
    id: str
    score: float
    parts: dict[str, float]


class Index:
    def __init__(self) -> None:
        self._store = Store()

    def __len__(self) -> int:
        return len(self._store.rows_of)

    @property
    def nbytes(self) -> int:
        return self._store.nbytes

    def put(self, entries: Iterable[Entry]) -> None:
        self._store.put(entries)

    def remove(self, ids: Iterable[str]) -> None:
        self._store.remove(ids)

    def search(self, query: Query, limit: int, *, now: float, labels: Sequence[str] = ()) -> list[Hit]:
        if not query.probes:
            return []
        rows = np.flatnonzero(self._store.expiries[: len(self._store.rows)] > now)
        for label in labels:
            rows = np.intersect1d(rows, self._store.having(label))
        found = self._closest(query.probes[0].vector, rows, limit)
        return [Hit(id, max(0.0, cosine), {"meaning": cosine}) for id, cosine in found]

    def nearest(self, features: bytes, limit: int) -> list[tuple[str, float]]:
        vector = unit(np.frombuffer(next(parse(features)).vector, np.int8).astype(np.float32))
        return self._closest(vector, np.flatnonzero(self._store.expiries[: len(self._store.rows)] > 0), limit)

    def _closest(self, vector: np.ndarray, rows: np.ndarray, limit: int) -> list[tuple[str, float]]:
        if not len(rows):
            return []
        cosines = unit(self._store.vectors[rows].astype(np.float32)) @ vector
        found: dict[str, float] = {}
        for at in np.argsort(-cosines)[:limit]:
            found.setdefault(self._store.rows[rows[at]].id, min(1.0, float(cosines[at])))
        return list(found.items())
