"""The pairs that a compaction puts to the judge."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from django.db.models import Q

from memories.judges.base import Pair
from memories.models import Memory, Owner, Review, Status
from memories.models.chunks import in_chunks
from memories.models.fields import digest
from memories.models.identity import Group, quotation_digest
from memories.search import extract
from memories.services.base.runtime import get_encoder, get_judge
from memories.services.gates.neighbours import NEAREST, Statement, are_comparable, encoded, nearest_facts
from memories.services.gates.reading import understand
from memories.services.store.active_facts import IndexedFact, current_features

Judged = dict[str, IndexedFact]


class Question(NamedTuple):
    memory_id: str
    other_id: str | None
    cause: str
    pair: Pair
    is_whole: bool = False
    similarity: float = 0.0


class Questions:
    """Asks about one user's facts, reading each of them at most once."""

    def __init__(self, owner: Owner, judged: Judged, among: Collection[str] | None) -> None:
        self._owner, self._judged, self._among = owner, judged, among
        self._statements: dict[str, list[str]] = {}

    def unchecked(self, stamp: str) -> set[str]:
        """The facts not yet compared under `stamp`."""
        rows = Memory.objects.active().filter(owner=self._owner).exclude(compacted_by=stamp)
        parts = [rows] if self._among is None else [rows.filter(id__in=c) for c in in_chunks(self._among)]
        return {str(id_) for part in parts for id_ in part.values_list("id", flat=True)} & self._judged.keys()

    def about_facts(self, ids: Collection[str]) -> list[Question]:
        """Each of these facts against its neighbours."""
        questions: list[Question] = []
        for chunk in in_chunks(sorted(ids)):
            rows = Memory.objects.filter(id__in=chunk).order_by("position")
            for id_, version, data in rows.values_list("id", "features__version", "features__data"):
                indexed = self._judged[str(id_)]
                features = current_features(indexed.fact.full_text, version, data)
                questions += self._with_neighbours(indexed, features)
        return questions

    def open_doubts(self) -> list[Question]:
        doubts = Review.objects.open().filter(
            kind=Review.Kind.STALE, space=self._owner.space_id, memory__owner=self._owner
        )
        if self._among is not None:
            doubts = doubts.filter(Q(memory__in=self._among) | Q(other__in=self._among))
        return [
            question
            for older, newer in doubts.values_list("memory_id", "other_id")
            if str(older) in self._judged and str(newer) in self._judged
            for question in self._between(self._judged[str(older)], self._judged[str(newer)])
        ]

    def about_state(self, statements: list[str], group: Group) -> Iterator[Question]:
        """Whether a state's statements supersede a fact of the group, in their order."""
        judged = {id_: indexed for id_, indexed in self._judged.items() if indexed.fact.group == group}
        if len(judged) <= get_judge().whole_store_limit:
            text = " ".join(statements)
            for id_, indexed in judged.items():
                yield Question(id_, None, digest(text), Pair(indexed.fact.full_text, text))
            return
        # Of a statement made twice, the later one counts.
        by_cause = {digest(statement): statement for statement in reversed(statements)}
        old_news = _evicted_digests(self._owner, group, list(by_cause))
        for cause, statement in reversed(by_cause.items()):
            if cause not in old_news:
                for near, similarity in self._nearest(group, extract(get_encoder(), statement)):
                    pair = Pair(near.fact.full_text, statement)
                    yield Question(near.fact.id, None, cause, pair, similarity=similarity)

    def _with_neighbours(self, indexed: IndexedFact, features: bytes) -> Iterator[Question]:
        fact, newer = indexed.fact, {}
        whole = Statement(fact.full_text, features)
        statements = encoded(self._statements_of(indexed), whole)
        # A fact that makes no statement of its own can still be outdated by a newer one.
        for statement in statements or [whole]:
            for near, _ in self._nearest(fact.group, statement.features, but=fact.id):
                if not are_comparable(fact.key, near.fact.key):
                    continue
                if near.recency > indexed.recency:
                    newer[near.fact.id] = near
                elif statements:
                    yield _question(near, indexed, statement.text)
        for near in newer.values():
            yield from self._between(indexed, near)

    def _between(self, older: IndexedFact, newer: IndexedFact) -> list[Question]:
        return [_question(older, newer, statement) for statement in self._statements_of(newer)]

    def _statements_of(self, indexed: IndexedFact) -> list[str]:
        fact = indexed.fact
        if fact.id not in self._statements:
            self._statements[fact.id] = understand(fact.text, fact.lead_in).statements
        return self._statements[fact.id]

    def _nearest(
        self, group: Group, features: bytes, but: str | None = None
    ) -> list[tuple[IndexedFact, float]]:
        found = nearest_facts(
            self._owner,
            group,
            features,
            NEAREST,
            lambda near: near.fact.id in self._judged and near.fact.id != but,
        )
        return [(self._judged[near.fact.id], similarity) for near, similarity in found]


def _evicted_digests(owner: Owner, group: Group, digests: list[str]) -> set[str]:
    evicted = Memory.objects.filter(owner=owner, status=Status.EVICTED, scope=group.scope).values_list(
        "digest", flat=True
    )
    return {found for chunk in in_chunks(digests) for found in evicted.filter(digest__in=chunk)}


def _question(older: IndexedFact, newer: IndexedFact, statement: str) -> Question:
    pair, is_whole = Pair(older.fact.full_text, statement), statement == newer.fact.full_text
    return Question(older.fact.id, newer.fact.id, quotation_digest(newer.fact), pair, is_whole)
