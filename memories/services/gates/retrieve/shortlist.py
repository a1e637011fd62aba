"""Which facts are considered for a turn."""

import math
from collections.abc import Iterator, Set
from datetime import datetime
from typing import Any

from django.utils import timezone

from memories.models import Owner
from memories.models.memory import Kind
from memories.search import Query
from memories.search.dates import Period
from memories.search.past import is_about_past, period_of
from memories.services.base.inputs import SelectRequest
from memories.services.gates.retrieve.contenders import SUCCESSOR_LEAD, Contender
from memories.services.store.active_facts import (
    EVERY_REPLY,
    STANDING,
    ActiveFacts,
    IndexedFact,
    PastFacts,
    labels_of,
)
from memories.services.store.cache import opened

# A safety fact could apply once its cosine with the turn reaches this share of the floor. Its score would not
# do, since that falls as the store grows. A rule always could: it seldom resembles the turns that it governs.
IN_DOUBT = 0.5
# Every rule and safety fact is compared with the turn. As many of the closest as the shortlist holds, and at
# least this many, are scored in full: more would not fit their third of the budget.
LEAST_STANDING = 32
MOST_PAST = 12
# For a turn about the past, this many of the best matches bring in the facts that they superseded. "What did
# I do before Monzo?" matches the job at Monzo, which leads to the job before it.
TRACED_BACK = 3


class Shortlist:
    def __init__(
        self, request: SelectRequest, query: Query, floor: float, among: Set[str] | None = None
    ) -> None:
        self._request, self._query, self._floor, self._among = request, query, floor, among
        self._labels = labels_of(request.tags, request.metadata)
        self._now = request.as_of or timezone.now()
        self._said_by = request.as_of.timestamp() if request.as_of else math.inf

    def of(self, owners: list[Owner], size: int) -> dict[str, Contender]:
        """Every pin, the best `size` other facts, and what joins them whatever the size.

        That is the successor of a flagged fact, the rules and safety facts, and for a turn about the past
        the facts that were true then.
        """
        pins, hits, standing, successors = [], [], [], dict[str, list[Contender]]()
        for owner in owners:
            for kind in (ActiveFacts, PastFacts) if self._request.as_of else (ActiveFacts,):
                with opened(kind, owner) as facts:
                    pins += self._pins(facts)
                    found = self._search(facts, size)
                    successors |= {c.fact.id: [*self._successors(facts, c.indexed)] for c in found}
                    standing += self._standing(facts, max(size, LEAST_STANDING))
                    hits += found
        hits = _best(hits, size)
        contenders = {contender.fact.id: contender for contender in (*pins, *hits)}
        for added in (successor for hit in hits for successor in successors[hit.fact.id]):
            contenders.setdefault(added.fact.id, added)
        for rule in standing:
            rule.is_shortlisted = rule.fact.id in contenders
            rule.is_standing = rule.fact.kind == Kind.RULE or rule.parts.meaning >= IN_DOUBT * self._floor
            if rule.is_shortlisted or rule.is_standing:
                contenders[rule.fact.id] = rule
        for ended in self._past(owners, hits[:TRACED_BACK]):
            contenders.setdefault(ended.fact.id, ended)
        return contenders

    def _pins(self, facts: ActiveFacts) -> list[Contender]:
        pins = sorted(facts.pins.values(), key=lambda pin: pin.position)
        return [
            _contender(facts, pin, 1.0)
            for pin in pins
            if pin.fact.is_within(self._request.scope) and pin.recency[0].timestamp() <= self._said_by
        ]

    def _search(
        self, facts: ActiveFacts, size: int, *labels: str, between: Period | None = None
    ) -> list[Contender]:
        hits = facts.index.search(
            self._query,
            size + len(facts.pins),
            now=self._now.timestamp(),
            labels=(*self._labels, *labels),
            scope=self._request.scope,
            among=self._among,
            between=between or (self._now.timestamp(), self._said_by),
            exhaustive=self._request.exhaustive,
        )
        unpinned = (hit for hit in hits if hit.id not in facts.pins)
        return [_contender(facts, facts.by_id[hit.id], hit.score, hit.parts) for hit in unpinned]

    def _standing(self, facts: ActiveFacts, size: int) -> list[Contender]:
        """The rules and safety facts. They are searched apart, so that closer facts cannot crowd them out."""
        found = self._search(facts, size, STANDING)
        if len(found) < size:
            return found
        return [*self._search(facts, size, EVERY_REPLY), *found]

    def _successors(self, facts: ActiveFacts, indexed: IndexedFact) -> Iterator[Contender]:
        seen = {indexed.fact.id}
        while (successor := facts.by_id.get(indexed.suspected_by or "")) and successor.fact.id not in seen:
            if not self._passes_filters(successor) or successor.has_expired(self._now):
                return
            yield _contender(facts, successor, 0.0)
            seen.add(successor.fact.id)
            indexed = successor

    def _past(self, owners: list[Owner], best: list[Contender]) -> list[Contender]:
        turn = next(iter(self._query.subqueries), None)
        if turn is None or not is_about_past(turn):
            return []
        since, _ = period_of(turn, self._now.timestamp()) or (-math.inf, None)
        found: dict[str, Contender] = {}
        for owner in owners:
            with opened(PastFacts, owner) as facts:
                found |= {
                    c.fact.id: c for c in self._search(facts, MOST_PAST, between=(since, self._said_by))
                }
                for successor in best:
                    for earlier in facts.superseded_by(successor.fact.id):
                        if self._passes_filters(earlier) and _ended(earlier).timestamp() > since:
                            traced = found.setdefault(earlier.fact.id, _contender(facts, earlier, 0.0))
                            traced.score = max(traced.score, successor.score - SUCCESSOR_LEAD)
        for contender in found.values():
            contender.has_ended = _ended(contender.indexed).timestamp() <= self._said_by
        return _best([*found.values()], MOST_PAST)

    def _passes_filters(self, indexed: IndexedFact) -> bool:
        labels = labels_of(indexed.fact.tags, indexed.fact.metadata)
        return set(self._labels) <= set(labels) and indexed.recency[0].timestamp() <= self._said_by


def _ended(indexed: IndexedFact) -> datetime:
    assert indexed.fact.true_until is not None
    return indexed.fact.true_until


def _best(contenders: list[Contender], count: int) -> list[Contender]:
    return sorted(contenders, key=lambda contender: -contender.score)[:count]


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
