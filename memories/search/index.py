"""The in-memory hybrid index."""

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

import numpy as np

from memories.search.dates import Period
from memories.search.features import parse
from memories.search.past import favouring_period, period_of
from memories.search.query import Query
from memories.search.ranking import Parts, Scored, closest, rank
from memories.search.table import Entry, Table

# About as many facts as fill 800 tokens.
SHORTLIST = 36
# How many passages are matched word by word at first.
FIRST_POOL = 64
POOL_GROWTH = 4

Found = tuple[str, float, list[float]]


class Hit(NamedTuple):
    id: str
    score: float
    parts: Parts


class Index:
    """One user's items. Not thread-safe: callers hold a lock."""

    def __init__(self) -> None:
        self._table = Table()

    def __len__(self) -> int:
        return len(self._table.rows_of)

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def put(self, entries: Iterable[Entry]) -> None:
        """Add the entries, replacing any with the same id."""
        self._table.put(entries)

    def remove(self, ids: Iterable[str]) -> None:
        """Drop all that is held of these items. Unknown ids are ignored."""
        self._table.remove(ids)

    def search(
        self,
        query: Query,
        limit: int,
        *,
        now: float,
        labels: Sequence[str] = (),
        scope: str | None = None,
        among: Set[str] | None = None,
        between: Period | None = None,
        exhaustive: bool = False,
    ) -> list[Hit]:
        """The best items that have every label, and this scope or none, scored from 0 to 1.

        They are those that have not expired by `now`, or else those that held at some time `between`.
        A longer list begins with the shorter one: what a wider pool adds ranks below what a narrow one gave.
        """
        if not all(map(self._table.frequency, labels)):
            return []
        allowed = self._allowed(between or (now, np.inf), labels, scope)
        if among is not None:
            allowed &= self._rows_among(among)
        available = int(np.count_nonzero(allowed))
        if not available or not query.subqueries or limit < 1:
            return []
        dated = [(subquery, period_of(subquery, now)) for subquery in query.subqueries]
        hits: dict[str, Hit] = {}
        pool, ceiling = available if exhaustive else FIRST_POOL, 1.0
        while True:
            scored = [
                favouring_period(part, rank(self._table, part, allowed, when, pool)) for part, when in dated
            ]
            for id, score, parts in self._distinct(scored, min(pool, limit + len(hits))):
                if id not in hits:
                    ceiling = min(score, ceiling)
                    hits[id] = Hit(id, ceiling, Parts(*parts))
            if len(hits) >= limit or pool >= available:
                return [*hits.values()][:limit]
            pool *= POOL_GROWTH

    def nearest(
        self, features: bytes, limit: int, scope: str = "", speaker: str = ""
    ) -> list[tuple[str, float]]:
        """This scope's and speaker's items likeliest to be about the same thing, each with its cosine."""
        table = self._table
        allowed = (
            (table.expiries > -np.inf) & (table.scopes == hash(scope)) & (table.speakers == hash(speaker))
        )
        allowed = allowed[: len(table.rows)]

        available = int(np.count_nonzero(allowed))
        if not available or limit < 1:
            return []
        pool = limit
        while True:
            found = self._distinct([closest(table, part, allowed, pool) for part in parse(features)], limit)
            # A long item has many passages, so a pool may hold too few items.
            if len(found) >= limit or pool >= available:
                return [(id, cosine) for id, _, (cosine,) in found]
            pool *= POOL_GROWTH

    def _allowed(self, between: Period, labels: Sequence[str], scope: str | None) -> np.ndarray:
        rows = len(self._table.rows)
        allowed = (self._table.expiries[:rows] > between[0]) & (self._table.times[:rows] <= between[1])
        if scope is not None:
            scopes = self._table.scopes[:rows]
            allowed &= (scopes == hash(scope)) | (scopes == hash(""))
        for label in labels:
            labelled = np.zeros_like(allowed)
            labelled[self._table.having(label)] = True
            allowed &= labelled
        return allowed

    def _rows_among(self, ids: Set[str]) -> np.ndarray:
        rows_of, found = self._table.rows_of, np.zeros(len(self._table.rows), bool)
        found[[row for id in rows_of.keys() & ids for row in rows_of[id]]] = True
        return found

    def _distinct(self, found: list[Scored], limit: int) -> list[Found]:
        """Each item once, by its best passage. Of two that tie, the newer comes first."""
        rows, scores, parts = (np.concatenate(column, axis=-1) for column in zip(*found, strict=True))
        order = np.lexsort((-self._table.times[rows], -scores))
        places: dict[str, int] = {}
        for at, row in zip(order.tolist(), rows[order].tolist(), strict=True):
            if len(places) >= limit:
                break
            places.setdefault(self._table.rows[row].id, at)
        kept = np.array([*places.values()], np.intp)
        return list(zip(places, scores[kept].tolist(), parts.T[kept].tolist(), strict=True))
