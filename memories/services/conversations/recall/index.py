"""Semantic recall: a user's earlier messages, found by the index that finds facts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Literal, NamedTuple

from django.utils import timezone

from memories.models import Owner
from memories.models.conversations import Message, Passage, PassageRemoval
from memories.models.fields import at_offset
from memories.search import Entry, Index, Query
from memories.search.features import parse, term_hashes
from memories.services.conversations.messages.content import is_blank
from memories.services.conversations.recall.passages import MOST_PARTS, indexed_text
from memories.services.conversations.suppression.gone import Place
from memories.services.conversations.suppression.retired import Retired, open_retired
from memories.services.store.active_facts import FeatureReader
from memories.services.store.cache import UserCache, opened

ROWS_PER_READ = 2_000
BYTES_PER_PASSAGE = 700
MESSAGE_COLUMNS = ("conversation__public_id", "public_id", "position", "turn", "role", "name", "timestamp")


@dataclass(frozen=True, slots=True)
class Recalled:
    origin: Literal["conversation", "mem0"]
    id: str
    conversation_id: str | None
    role: str | None
    name: str | None
    text: str
    timestamp: datetime | None
    score: float
    position: int | None = None  # of the message in its conversation
    part: int = 0  # of a long message

    @property
    def line(self) -> str:
        day = f"{self.timestamp.date()} " if self.timestamp else ""
        return day + indexed_text(self.name or self.role or "Mem0", self.text)


class IndexedPassage(NamedTuple):
    """A passage in memory, with the hashes of its terms."""

    conversation_id: str
    message_id: str
    position: int
    turn: int
    role: str
    name: str
    timestamp: datetime
    utc_offset: int
    part: int
    text: str
    terms: bytes
    scope: str


class Passages(UserCache):
    """The index of one user's passages, across all their conversations."""

    def __init__(self) -> None:
        super().__init__()
        self.index = Index()
        self.by_id: dict[str, IndexedPassage] = {}
        self._requests: defaultdict[tuple[str, int], dict[str, IndexedPassage]] = defaultdict(dict)
        self._features = FeatureReader()
        self._last_pk = self._text_bytes = 0

    @staticmethod
    def revision_of(owner: Owner) -> int:
        return owner.messages_revision

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self._text_bytes + BYTES_PER_PASSAGE * len(self.by_id)

    def catch_up(self, owner: Owner) -> None:
        own = Passage.objects.filter(owner=owner)
        if self.by_id and PassageRemoval.objects.filter(owner=owner, revision__gt=self.revision).exists():
            self._remove(self.by_id.keys() - map(str, own.values_list("pk", flat=True)))
        # A user's writers take turns, so their passages are numbered in the order of their commits.
        columns = (
            "pk",
            "part",
            "version",
            "data",
            "text",
            "message__conversation__scope",
            "message__utc_offset",
            *(f"message__{name}" for name in MESSAGE_COLUMNS),
        )
        added = own.filter(pk__gt=self._last_pk).order_by("pk").values_list(*columns)
        rows: Iterator[Any] = added.iterator(ROWS_PER_READ)
        while chunk := list(islice(rows, ROWS_PER_READ)):
            self.index.put([self._add(*row) for row in chunk])
            self._last_pk = chunk[-1][0]

    def request_before(self, passage: IndexedPassage) -> list[IndexedPassage]:
        """The passages of the user's message that this one answers."""
        is_reply = passage.role != Message.Role.USER
        return [*self._requests.get((passage.conversation_id, passage.turn), {}).values()] if is_reply else []

    def _add(
        self,
        pk: int,
        part: int,
        version: str,
        data: bytes | None,
        text: str,
        scope: str,
        utc_offset: int,
        *message: Any,
    ) -> Entry:
        conversation_id, _, position, turn, role, name, timestamp = message
        features = self._features.read(indexed_text(name, text), version, data)
        passage = self.by_id[str(pk)] = IndexedPassage._make(
            [*message, utc_offset, part, text, b"".join(p.terms for p in parse(features)), scope]
        )
        self._text_bytes += len(text) + len(passage.terms)
        if role == Message.Role.USER:
            self._requests[conversation_id, turn][str(pk)] = passage
        return Entry(
            str(pk),
            features,
            position * MOST_PARTS + part,
            timestamp.timestamp(),
            conversation_id,
            scope=scope,
        )

    def _remove(self, ids: set[str]) -> None:
        self.index.remove(ids)
        for id_ in ids:
            passage = self.by_id.pop(id_)
            self._text_bytes -= len(passage.text) + len(passage.terms)
            turn = passage.conversation_id, passage.turn
            if self._requests.get(turn, {}).pop(id_, None) and not self._requests[turn]:
                del self._requests[turn]


def earlier_messages(
    owner: Owner, query: Query, limit: int, min_score: float, scope: str | None
) -> list[Recalled]:
    """The best passages, less any sentence that would bring back an evicted fact."""
    with opened(Passages, owner) as passages:
        hits = passages.index.search(query, limit, now=timezone.now().timestamp(), scope=scope)
        found = [(passages.by_id[hit.id], hit.score) for hit in hits if hit.score and hit.score >= min_score]
        requests = [passages.request_before(passage) for passage, _ in found]
    with open_retired(owner) as retired:
        texts = [
            _screened(passage, asked, retired) for (passage, _), asked in zip(found, requests, strict=True)
        ]
    return [
        _recalled(passage, text, score)
        for (passage, score), text in zip(found, texts, strict=True)
        if not is_blank(text)
    ]


def _recalled(passage: IndexedPassage, text: str, score: float) -> Recalled:
    said_by = passage.role, passage.name or None
    said_at = at_offset(passage.timestamp, passage.utc_offset)
    return Recalled(
        "conversation",
        passage.message_id,
        passage.conversation_id,
        *said_by,
        text,
        said_at,
        score,
        passage.position,
        passage.part,
    )


def _screened(passage: IndexedPassage, request: list[IndexedPassage], retired: Retired) -> str:
    """The passage's text without evicted facts. Its stored terms spare most passages the slow check."""

    def hide(said: IndexedPassage, about: set[str]) -> tuple[str, set[str]]:
        links = retired.links_in(said.conversation_id, said.message_id)
        if not (about or links or retired.may_be_in(term_hashes(said.terms))):
            return said.text, set()
        return retired.hide(said.text, Place.of(said, said.scope, links, about))

    # A reply may give away a fact in its request without repeating the fact's words.
    in_request = {fact_id for asked in request for fact_id in hide(asked, set())[1]}
    return hide(passage, in_request)[0]
