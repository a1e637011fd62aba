"""One user's facts in memory, active or past: their index, and what a reply needs of each."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from memories.models import Kind, Owner, Status, lookups
from memories.search import Entry, Index, extract, features_version, keywords_only
from memories.services.base.runtime import get_encoder
from memories.services.store.cache import UserCache, opened
from memories.services.store.snapshot import Fact, optional_id, snapshot

BYTES_PER_FACT = 1_000  # The Python objects of one fact, apart from its text and metadata.
# The index's labels for rules and safety facts, and for rules that always apply. No tag can spell them.
STANDING, EVERY_REPLY = "standing", "every reply"
ENCODED_ON_THE_SPOT = 50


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
        """Whether the judge may compare it with other facts. Pins and expired facts are left out."""
        return not self.fact.pinned and not self.has_expired(now)


def labels_of(tags: Iterable[str] | None, metadata: Mapping[str, Any] | None) -> tuple[str, ...]:
    """Tags and metadata values, in the form that the index filters by."""
    pairs = (orjson.dumps(pair, option=orjson.OPT_SORT_KEYS).decode() for pair in (metadata or {}).items())
    return (*(f"#{tag}" for tag in tags or ()), *pairs)


def current_features(text: str, version: str | None, data: bytes | memoryview | None) -> bytes:
    """The stored features, or fresh ones if another embedding model made those."""
    if data is not None and version == features_version(get_encoder()):
        return bytes(data)
    return extract(get_encoder(), text)


class FeatureReader:
    """Stored features for one index. Of those that another embedding model made, it encodes only a few.

    The rest are found by their keywords until background work has encoded them again.
    """

    def __init__(self) -> None:
        self._stale = 0

    def read(self, text: str, version: str | None, data: bytes | memoryview | None) -> bytes:
        if data is not None and version == features_version(get_encoder()):
            return bytes(data)
        self._stale += 1
        return (extract if self._stale <= ENCODED_ON_THE_SPOT else keywords_only)(get_encoder(), text)


class ActiveFacts(UserCache):
    def __init__(self) -> None:
        super().__init__()
        self.index = Index()
        self.by_id: dict[str, IndexedFact] = {}
        self.pins: dict[str, IndexedFact] = {}
        self._features = FeatureReader()
        self._fact_bytes = 0

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self._fact_bytes

    def catch_up(self, owner: Owner) -> None:
        revision, was_empty = self.revision, not self.by_id
        while rows := self._changed_since(owner, revision):
            self._remove([str(row.id) for row in rows if not self._holds(row)])
            self.index.put([self._add(row, owner) for row in rows if self._holds(row)])
            revision = rows[-1].revision
            if len(rows) < lookups.CHANGES_PER_READ:
                break
        if not was_empty:
            forgotten = lookups.facts_forgotten_since(owner.pk, self.revision)
            self._remove([str(row.memory_id) for row in forgotten])

    def _changed_since(self, owner: Owner, revision: int) -> list[Any]:
        return lookups.facts_changed_since(owner.pk, revision)

    def _holds(self, row: Any) -> bool:
        return bool(row.status == Status.ACTIVE)

    def _add(self, row: Any, owner: Owner) -> Entry:
        fact = snapshot(row, owner.user_id)
        labels = labels_of(fact.tags, fact.metadata) if fact.tags or fact.metadata else ()
        if fact.kind in (Kind.RULE, Kind.SAFETY):
            labels += (STANDING, EVERY_REPLY) if row.for_every_reply else (STANDING,)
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
        ends = fact.true_until or fact.expires_at
        return Entry(
            id=fact.id,
            features=self._features.read(fact.full_text, row.features__version, row.features__data),
            order=indexed.position,
            time=indexed.recency[0].timestamp(),
            source=row.source,
            expires=ends.timestamp() if ends else None,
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


class PastFacts(ActiveFacts):
    """The facts that were evicted for being out of date. Only a read of the past builds this index."""

    def __init__(self) -> None:
        super().__init__()
        self._by_successor: dict[str | None, dict[str, IndexedFact]] = {}

    def superseded_by(self, id_: str) -> list[IndexedFact]:
        return [*self._by_successor.get(id_, {}).values()]

    def _changed_since(self, owner: Owner, revision: int) -> list[Any]:
        if self.revision < 0:
            return lookups.past_facts_changed_since(owner.pk, revision)
        return super()._changed_since(owner, revision)

    def _holds(self, row: Any) -> bool:
        return row.status == Status.EVICTED and row.true_until is not None

    def _add(self, row: Any, owner: Owner) -> Entry:
        entry = super()._add(row, owner)
        indexed = self.by_id[entry.id]
        self._by_successor.setdefault(indexed.fact.superseded_by, {})[entry.id] = indexed
        return entry

    def _release(self, id_: str) -> None:
        if indexed := self.by_id.get(id_):
            del self._by_successor[indexed.fact.superseded_by][id_]
        super()._release(id_)


def open_active_facts(owner: Owner) -> AbstractContextManager[ActiveFacts]:
    return opened(ActiveFacts, owner)
