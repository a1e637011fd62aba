"""One user's active facts in memory: their index, and what a reply needs of each."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from memories.models import Owner, Status, lookups
from memories.search import Entry, Index, extract, features_version
from memories.services.base.runtime import get_encoder
from memories.services.store.cache import UserCache, opened
from memories.services.store.snapshot import Fact, optional_id, snapshot

BYTES_PER_FACT = 1_000  # The Python objects of one fact, apart from its text and metadata.


class IndexedFact(NamedTuple):
    """An active fact, with the links that ranking needs but callers never see."""

    fact: Fact
    position: int
    suspected_by: str | None
    twin: str | None
    nbytes: int
    for_every_reply: bool
    is_dated: bool
    utc_offset: int

    @property
    def recency(self) -> tuple[datetime, int]:
        return self.fact.occurred_at or self.fact.created_at, self.position

    def has_expired(self, now: datetime) -> bool:
        return self.fact.expires_at is not None and self.fact.expires_at <= now

    def is_judged(self, now: datetime) -> bool:
        """Pins never go before the judge, and expired facts need not."""
        return not self.fact.pinned and not self.has_expired(now)


def labels_of(tags: Iterable[str] | None, metadata: Mapping[str, Any] | None) -> tuple[str, ...]:
    """Tags and metadata values, in the form that the index filters by."""
    pairs = (orjson.dumps(pair, option=orjson.OPT_SORT_KEYS).decode() for pair in (metadata or {}).items())
    return (*(f"#{tag}" for tag in tags or ()), *pairs)


def current_features(text: str, version: str | None, data: bytes | memoryview | None) -> bytes:
    """Stored features, unless another embedding model made them."""
    if data is not None and version == features_version(get_encoder()):
        return bytes(data)
    return extract(get_encoder(), text)


class ActiveFacts(UserCache):
    def __init__(self) -> None:
        super().__init__()
        self.index = Index()
        self.by_id: dict[str, IndexedFact] = {}
        self.pins: dict[str, IndexedFact] = {}
        self._fact_bytes = 0

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self._fact_bytes

    def catch_up(self, owner: Owner) -> None:
        revision, was_empty = self.revision, not self.by_id
        while rows := lookups.facts_changed_since(owner.pk, revision):
            self._remove([str(row.id) for row in rows if row.status != Status.ACTIVE])
            self.index.put([self._add(row, owner) for row in rows if row.status == Status.ACTIVE])
            revision = rows[-1].revision
            if len(rows) < lookups.CHANGES_PER_READ:
                break
        if not was_empty:
            forgotten = lookups.facts_forgotten_since(owner.pk, self.revision)
            self._remove([str(row.memory_id) for row in forgotten])

    def _add(self, row: Any, owner: Owner) -> Entry:
        fact = snapshot(row, owner.user_id)
        labels = labels_of(fact.tags, fact.metadata) if fact.tags or fact.metadata else ()
        size = BYTES_PER_FACT + len(fact.full_text) + 4 * sum(map(len, labels))
        indexed = IndexedFact(
            fact,
            row.position,
            optional_id(row.suspected_by_id),
            optional_id(row.twin_id),
            size,
            row.for_every_reply,
            row.is_dated,
            row.utc_offset,
        )
        self._release(fact.id)
        self.by_id[fact.id] = indexed
        self._fact_bytes += size
        if fact.pinned:
            self.pins[fact.id] = indexed
        return Entry(
            id=fact.id,
            features=current_features(fact.full_text, row.features__version, row.features__data),
            order=indexed.position,
            time=indexed.recency[0].timestamp(),
            source=row.source,
            expires=fact.expires_at.timestamp() if fact.expires_at else None,
            labels=labels,
            scope=row.scope,
            speaker=row.speaker,
        )

    def _remove(self, ids: list[str]) -> None:
        if ids:
            self.index.remove(ids)
        for id_ in ids:
            self._release(id_)

    def _release(self, id_: str) -> None:
        self.pins.pop(id_, None)
        if indexed := self.by_id.pop(id_, None):
            self._fact_bytes -= indexed.nbytes


def open_active_facts(owner: Owner) -> AbstractContextManager[ActiveFacts]:
    return opened(ActiveFacts, owner)
