"""The facts considered for a turn, and which of them supersede or restate others."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memories.models import Owner
from memories.search import Query
from memories.services.base.inputs import SelectRequest
from memories.services.store.active_facts import ActiveFacts, IndexedFact, labels_of, open_active_facts
from memories.services.store.snapshot import Fact

SUCCESSOR_LEAD = 0.001


@dataclass(slots=True)
class Contender:
    fact: Fact
    indexed: IndexedFact
    score: float
    parts: Any = None  # the index's signals, when it ranked the fact
    group: str | None = None  # shared by facts that restate one another


def shortlist(
    owners: list[Owner], query: Query, request: SelectRequest, size: int, now: datetime
) -> dict[str, Contender]:
    """Every pin, the best `size` other facts, and the successor of any that is flagged."""
    labels = labels_of(request.tags, request.metadata)
    pins, hits, successors = [], [], {}
    for owner in owners:
        with open_active_facts(owner) as active:
            pins += [
                _contender(active, indexed, 1.0)
                for indexed in sorted(active.pins.values(), key=lambda h: h.position)
                if indexed.fact.is_within(request.scope)
            ]
            for hit in active.index.search(
                query, size + len(active.pins), now=now.timestamp(), labels=labels, scope=request.scope
            ):
                if hit.id not in active.pins:
                    hits.append(_contender(active, active.by_id[hit.id], hit.score, hit.parts))
                    successor = active.by_id.get(hits[-1].indexed.suspected_by or "")
                    if successor is not None and _is_eligible(successor, labels, now):
                        successors[hit.id] = _contender(active, successor, 0.0)
    hits = sorted(hits, key=lambda contender: -contender.score)[:size]
    contenders = {contender.fact.id: contender for contender in (*pins, *hits)}
    for contender in hits:
        if added := successors.get(contender.fact.id):
            contenders.setdefault(added.fact.id, added)
    return contenders


def rank_successors_first(contenders: dict[str, Contender]) -> None:
    """A fact flagged as superseded lends its score to its successor, and ranks just below it."""
    flagged = [c for c in contenders.values() if c.indexed.suspected_by in contenders]
    pairs = [
        (c, contenders[c.indexed.suspected_by or ""])
        for c in sorted(flagged, key=lambda c: c.indexed.recency)
    ]
    for older, successor in pairs:
        successor.score = max(successor.score, older.score)
    for older, successor in reversed(pairs):
        older.score = max(0.0, min(older.score, successor.score - SUCCESSOR_LEAD))


def hidden_twins(contenders: list[Contender]) -> list[str]:
    """Of the facts that say the same thing, all but the best."""
    if not any(contender.group for contender in contenders):
        return []
    shown, hidden = set(), []
    for contender in sorted(contenders, key=lambda c: (not c.fact.pinned, -c.score)):
        group = contender.group or contender.fact.id
        if group in shown and not contender.fact.pinned:
            hidden.append(contender.fact.id)
        shown.add(group)
    return hidden


def _contender(active: ActiveFacts, indexed: IndexedFact, score: float, parts: Any = None) -> Contender:
    return Contender(
        indexed.fact, indexed, score, parts, _first_saying(active, indexed) if indexed.twin else None
    )


def _first_saying(active: ActiveFacts, indexed: IndexedFact) -> str:
    seen = {indexed.fact.id}
    while indexed.twin in active.by_id and indexed.twin not in seen:
        indexed = active.by_id[indexed.twin]
        seen.add(indexed.fact.id)
    return indexed.fact.id


def _is_eligible(indexed: IndexedFact, labels: tuple[str, ...], now: datetime) -> bool:
    return not indexed.has_expired(now) and set(labels) <= set(
        labels_of(indexed.fact.tags, indexed.fact.metadata)
    )
