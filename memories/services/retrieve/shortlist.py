"""The facts in the running for a turn, and how they stand to one another."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memories.models import Owner
from memories.search import Query
from memories.services.facts.snapshot import Fact
from memories.services.indexes.store import Held, Store, labels_of, open_store
from memories.services.inputs import SelectRequest

SUCCESSOR_LEAD = 0.001


@dataclass(slots=True)
class Contender:
    fact: Fact
    held: Held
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
        with open_store(owner) as store:
            pins += [
                _contender(store, held, 1.0) for held in sorted(store.pins.values(), key=lambda h: h.position)
            ]
            for hit in store.index.search(query, size + len(store.pins), now=now.timestamp(), labels=labels):
                if hit.id not in store.pins:
                    hits.append(_contender(store, store.held[hit.id], hit.score, hit.parts))
                    successor = store.held.get(hits[-1].held.suspected_by or "")
                    if successor is not None and _is_eligible(successor, labels, now):
                        successors[hit.id] = _contender(store, successor, 0.0)
    hits = sorted(hits, key=lambda contender: -contender.score)[:size]
    contenders = {contender.fact.id: contender for contender in (*pins, *hits)}
    for contender in hits:
        if added := successors.get(contender.fact.id):
            contenders.setdefault(added.fact.id, added)
    return contenders


def rank_successors_first(contenders: dict[str, Contender]) -> None:
    """A fact flagged as superseded lends its score to its successor, and ranks just below it."""
    flagged = [c for c in contenders.values() if c.held.suspected_by in contenders]
    pairs = [
        (c, contenders[c.held.suspected_by or ""]) for c in sorted(flagged, key=lambda c: c.held.recency)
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


def _contender(store: Store, held: Held, score: float, parts: Any = None) -> Contender:
    return Contender(held.fact, held, score, parts, _first_saying(store, held) if held.twin else None)


def _first_saying(store: Store, held: Held) -> str:
    seen = {held.fact.id}
    while held.twin in store.held and held.twin not in seen:
        held = store.held[held.twin]
        seen.add(held.fact.id)
    return held.fact.id


def _is_eligible(held: Held, labels: tuple[str, ...], now: datetime) -> bool:
    return not held.has_expired(now) and set(labels) <= set(labels_of(held.fact.tags, held.fact.metadata))
