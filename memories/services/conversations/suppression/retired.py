"""One user's evicted and expired facts, which recall and summaries must not bring back.

They are screened out on reading rather than removed, since an eviction can be undone.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from memories.models import Memory, Owner, Status
from memories.models.chunks import in_chunks
from memories.models.conversations import Capture, Conversation
from memories.services.conversations.suppression.claims import Claim, Claims, Reader, Screen
from memories.services.store.cache import UserCache, opened

BYTES_PER_FACT = 2_500
COLUMNS = ("id", "revision", "text", "status", "pinned", "expires_at", "superseded_by__text")


class Retired(UserCache):
    """Their claims, and those of the active facts that will expire."""

    def __init__(self) -> None:
        super().__init__()
        self.claims = Claims()
        self._expiring: dict[str, tuple[datetime, list[Claim]]] = {}
        self._superseded_at: dict[str, int] = {}
        self._next_expiry: datetime | None = None
        self._captured_in: defaultdict[UUID, set[str]] = defaultdict(set)

    @property
    def nbytes(self) -> int:
        return BYTES_PER_FACT * (1 + len(self.claims.of_fact) + len(self._expiring))

    def catch_up(self, owner: Owner) -> None:
        changed = Memory.objects.filter(owner=owner, revision__gt=self.revision)
        if self.revision < 0:
            changed = changed.filter(Q(status=Status.EVICTED) | Q(expires_at__isnull=False))
        reader = Reader()
        held = [row.id for row in changed.values_list(*COLUMNS, named=True) if self._hold(row, reader)]
        for chunk in in_chunks(held):
            links = Capture.objects.filter(memory__in=chunk).values_list("message__conversation", "memory")
            for conversation_pk, memory_pk in links:
                self._captured_in[conversation_pk].add(str(memory_pk))
        if self.claims or self._expiring:
            for id_ in owner.tombstones.filter(revision__gt=self.revision).values_list(
                "memory_id", flat=True
            ):
                self._release(str(id_))

    def expire(self, now: datetime) -> None:
        if self._next_expiry is None or now < self._next_expiry:
            return
        for id_ in [id_ for id_, (expiry, _) in self._expiring.items() if expiry <= now]:
            self.claims.put(id_, self._expiring.pop(id_)[1])
        self._next_expiry = min((expiry for expiry, _ in self._expiring.values()), default=None)

    def summarised_in(self, conversation: Conversation) -> list[Claim]:
        """The claims that its summary may put in other words, which are looked for more loosely.

        They are those captured from the conversation and, for a model's summary, those superseded since.
        """
        ids = [*self._captured_in.get(conversation.pk, ())]
        if conversation.summary_writer != Conversation.VERBATIM:
            ids += [id_ for id_, at in self._superseded_at.items() if at > conversation.summary_revision]
        return [claim for id_ in ids for claim in self.claims.of_fact.get(id_, ())]

    def _hold(self, row: Any, reader: Reader) -> bool:
        """Return whether the fact is evicted or has an expiry."""
        self._release(str(row.id))
        if row.status == Status.EVICTED:
            self.claims.put(str(row.id), reader.claims(row.text, row.superseded_by__text or ""))
            if row.superseded_by__text:
                self._superseded_at[str(row.id)] = row.revision
            return True
        if row.status == Status.ACTIVE and row.expires_at and not row.pinned:
            self._expiring[str(row.id)] = row.expires_at, reader.claims(row.text)
            self._next_expiry = min(row.expires_at, self._next_expiry or row.expires_at)
            return True
        return False

    def _release(self, id_: str) -> None:
        self.claims.remove(id_)
        self._expiring.pop(id_, None)
        self._superseded_at.pop(id_, None)


@contextmanager
def open_retired(owner: Owner) -> Iterator[Retired]:
    with opened(Retired, owner) as retired:
        retired.expire(timezone.now())
        yield retired


def current_summary(conversation: Conversation) -> str:
    """The summary, less what it says of facts that were evicted after it was written."""
    if not conversation.summary:
        return ""
    with open_retired(conversation.owner) as retired:
        return Screen(retired.claims).clean(conversation.summary, retired.summarised_in(conversation))
