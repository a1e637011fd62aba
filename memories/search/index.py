"""The in-memory hybrid index."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from memories.search.dates import period
from memories.search.features import parse
from memories.search.query import Query
from memories.search.ranking import Parts, Scored, closest, rank
from memories.search.table import Entry, Table

MIN_SCORE = 0.21
# About as many facts as fill 800 tokens.
SHORTLIST = 36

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
        self, query: Query, limit: int, *, now: float, labels: Sequence[str] = (), scope: str | None = None
    ) -> list[Hit]:
        """The best unexpired items that have every label, and this scope or none, scored from 0 to 1."""
        allowed = self._allowed(now, labels, scope)
        dated = [(subquery, period(subquery.text, now)) for subquery in query.subqueries]

        def scored(count: int) -> list[Scored]:
            return [rank(self._table, subquery, allowed, when, count) for subquery, when in dated]

        found = self._best(scored, limit, int(np.count_nonzero(allowed)) if dated else 0)
        return [Hit(id, score, Parts(*parts)) for id, score, parts in found]

    def nearest(
        self, features: bytes, limit: int, scope: str = "", speaker: str = ""
    ) -> list[tuple[str, float]]:
        """This scope's and speaker's items likeliest to be about the same thing, each with its cosine."""
        table = self._table
        allowed = (
            (table.expiries > -np.inf) & (table.scopes == hash(scope)) & (table.speakers == hash(speaker))
        )
        allowed = allowed[: len(table.rows)]

        def scored(count: int) -> list[Scored]:
            return [closest(table, passage, allowed, count) for passage in parse(features)]

        return [
            (id, cosine) for id, _, (cosine,) in self._best(scored, limit, int(np.count_nonzero(allowed)))
        ]

    def _allowed(self, now: float, labels: Sequence[str], scope: str | None) -> np.ndarray:
        allowed = self._table.expiries[: len(self._table.rows)] > now
        if scope is not None:
            scopes = self._table.scopes[: len(allowed)]
            allowed &= (scopes == hash(scope)) | (scopes == hash(""))
        for label in labels:
            labelled = np.zeros_like(allowed)
            labelled[self._table.having(label)] = True
            allowed &= labelled
        return allowed

    def _best(self, scored: Callable[[int], list[Scored]], limit: int, available: int) -> list[Found]:
        """Ask for more passages until they belong to enough items, since a long item has many."""
        if not available or limit < 1:
            return []
        count = limit
        while len(found := self._distinct(scored(count), limit)) < limit and count < available:
            count *= 4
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
