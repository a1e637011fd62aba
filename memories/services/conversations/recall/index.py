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
from memories.search import Entry, Index, Query
from memories.search.features import parse, term_hashes
from memories.services.conversations.messages.content import is_blank
from memories.services.conversations.recall.passages import MOST_PARTS, indexed_text
from memories.services.conversations.suppression.claims import Screen
from memories.services.conversations.suppression.retired import open_retired
from memories.services.indexes.cache import Shelf, opened
from memories.services.indexes.store import current_features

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

    @property
    def line(self) -> str:
        day = f"{self.timestamp.date()} " if self.timestamp else ""
        return day + indexed_text(self.name or self.role or "Mem0", self.text)


class Held(NamedTuple):
    """A passage in memory, with the hashes of its terms."""

    conversation_id: str
    message_id: str
    position: int
    turn: int
    role: str
    name: str
    timestamp: datetime
    text: str
    terms: bytes


class Passages(Shelf):
    """The index of one user's passages, across all their conversations."""

    def __init__(self) -> None:
        super().__init__()
        self.index = Index()
        self.held: dict[str, Held] = {}
        self._requests: defaultdict[tuple[str, int], dict[str, Held]] = defaultdict(dict)
        self._last_pk = self._text_bytes = 0

    @staticmethod
    def revision_of(owner: Owner) -> int:
        return owner.messages_revision

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self._text_bytes + BYTES_PER_PASSAGE * len(self.held)

    def catch_up(self, owner: Owner) -> None:
        own = Passage.objects.filter(owner=owner)
        if self.held and PassageRemoval.objects.filter(owner=owner, revision__gt=self.revision).exists():
            self._remove(self.held.keys() - map(str, own.values_list("pk", flat=True)))
        # A user's writers take turns, so their passages are numbered in the order of their commits.
        columns = ("pk", "part", "version", "data", "text", *(f"message__{name}" for name in MESSAGE_COLUMNS))
        added = own.filter(pk__gt=self._last_pk).order_by("pk").values_list(*columns)
        rows: Iterator[Any] = added.iterator(ROWS_PER_READ)
        while chunk := list(islice(rows, ROWS_PER_READ)):
            self.index.put([self._hold(*row) for row in chunk])
            self._last_pk = chunk[-1][0]

    def request_before(self, held: Held) -> list[Held]:
        """The passages of the user's message that this one answers."""
        is_reply = held.role != Message.Role.USER
        return [*self._requests.get((held.conversation_id, held.turn), {}).values()] if is_reply else []

    def _hold(self, pk: int, part: int, version: str, data: bytes | None, text: str, *message: Any) -> Entry:
        conversation_id, _, position, turn, role, name, timestamp = message
        features = current_features(indexed_text(name, text), version, data)
        held = self.held[str(pk)] = Held._make([*message, text, b"".join(p.terms for p in parse(features))])
        self._text_bytes += len(text) + len(held.terms)
        if role == Message.Role.USER:
            self._requests[conversation_id, turn][str(pk)] = held
        return Entry(str(pk), features, position * MOST_PARTS + part, timestamp.timestamp(), conversation_id)

    def _remove(self, ids: set[str]) -> None:
        self.index.remove(ids)
        for id_ in ids:
            held = self.held.pop(id_)
            self._text_bytes -= len(held.text) + len(held.terms)
            turn = held.conversation_id, held.turn
            if self._requests.get(turn, {}).pop(id_, None) and not self._requests[turn]:
                del self._requests[turn]


def earlier_messages(owner: Owner, query: Query, limit: int, min_score: float) -> list[Recalled]:
    """The best passages, less any sentence that would bring back an evicted fact."""
    with opened(Passages, owner) as shelf:
        hits = shelf.index.search(query, limit, now=timezone.now().timestamp())
        found = [(shelf.held[hit.id], hit.score) for hit in hits if hit.score and hit.score >= min_score]
        requests = [shelf.request_before(held) for held, _ in found]
    with open_retired(owner) as retired:
        screen = Screen(retired.claims)
        texts = [_screened(held, asked, screen) for (held, _), asked in zip(found, requests, strict=True)]
    return [
        _recalled(held, text, score)
        for (held, score), text in zip(found, texts, strict=True)
        if not is_blank(text)
    ]


def _recalled(held: Held, text: str, score: float) -> Recalled:
    said_by = held.role, held.name or None
    return Recalled(
        "conversation", held.message_id, held.conversation_id, *said_by, text, held.timestamp, score
    )


def _screened(held: Held, request: list[Held], screen: Screen) -> str:
    """Splitting into sentences is slow, so the stored terms first rule out most passages."""

    def is_suspect(passage: Held) -> bool:
        return bool(screen.claims and screen.claims.within(term_hashes(passage.terms)))

    about = [claim for passage in request if is_suspect(passage) for claim in screen.made_in(passage.text)]
    return screen.clean(held.text, about) if about or is_suspect(held) else held.text
