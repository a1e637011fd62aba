"""One user's evicted and expired facts, which recall and summaries must not bring back.

They are screened out on reading rather than removed, since an eviction can be undone. A fact that its user
asked to forget is screened as forgetting will remove it, from the recent turns too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone

from memories.models import Memory, Owner, Status
from memories.models.conversations import Conversation, Message
from memories.services.conversations.suppression.gone import Gone, Place
from memories.services.conversations.suppression.links import links_of
from memories.services.conversations.suppression.screen import Screen
from memories.services.store.cache import UserCache, opened

BYTES_PER_FACT = 4_000
# One read asks the judge this much. Answers are cached, so later reads settle what it leaves in doubt.
PAIRS_OF_A_READ = 8
COLUMNS = (
    *("id", "revision", "text", "lead_in", "scope", "speaker"),
    *("status", "pinned", "expires_at", "forget_at", "superseded_by__text"),
)


class Retired(UserCache):
    """One user's evicted and expired facts, and the active ones that will expire."""

    def __init__(self) -> None:
        super().__init__()
        self.evicted, self.asked_to_forget = Screen(for_good=False), Screen(for_good=True)
        self._expiring: dict[str, tuple[datetime, Gone]] = {}
        self._superseded_at: dict[str, int] = {}
        self._next_expiry: datetime | None = None
        # By conversation, then by message.
        self._links: dict[str, dict[str, dict[str, str]]] = {}
        self._linked: defaultdict[str, list[dict[str, str]]] = defaultdict(list)

    @property
    def screens(self) -> list[Screen]:
        return [screen for screen in (self.asked_to_forget, self.evicted) if screen]

    @property
    def nbytes(self) -> int:
        held = len(self.evicted.facts) + len(self.asked_to_forget.facts) + len(self._expiring)
        return BYTES_PER_FACT * (1 + held)

    def catch_up(self, owner: Owner) -> None:
        changed = Memory.objects.filter(owner=owner, revision__gt=self.revision)
        if self.revision < 0:
            changed = changed.filter(Q(status=Status.EVICTED) | Q(expires_at__isnull=False))
        held = {fact.id: fact for fact in map(self._hold, changed.values_list(*COLUMNS, named=True)) if fact}
        for is_asked in (False, True):
            own = {id_: fact for id_, fact in held.items() if (id_ in self.asked_to_forget.facts) == is_asked}
            for (conversation_id, message_id), said in links_of(own, with_requests=is_asked).items():
                links = self._links.setdefault(conversation_id, {}).setdefault(message_id, {})
                links |= said
                for id_ in said:
                    self._linked[id_].append(links)
        if self.screens or self._expiring:
            forgotten = owner.tombstones.filter(revision__gt=self.revision)
            for memory_id in forgotten.values_list("memory_id", flat=True):
                self._release(str(memory_id))
        self.begin(0)

    def begin(self, pairs: int) -> None:
        for screen in (self.asked_to_forget, self.evicted):
            screen.begin(pairs)

    def expire(self, now: datetime) -> None:
        if self._next_expiry is None or now < self._next_expiry:
            return
        for id_ in [id_ for id_, (expiry, _) in self._expiring.items() if expiry <= now]:
            self.evicted.put(self._expiring.pop(id_)[1])
        self._next_expiry = min((expiry for expiry, _ in self._expiring.values()), default=None)

    def links_in(self, conversation_id: str, message_id: str) -> dict[str, str]:
        return self._links.get(conversation_id, {}).get(message_id, {})

    def links_of(self, conversation_id: str) -> list[tuple[str, str]]:
        return [link for said in self._links.get(conversation_id, {}).values() for link in said.items()]

    def may_be_in(self, terms: Iterable[int]) -> bool:
        """Whether a passage with these indexed terms could hold one of the facts. It is quick."""
        return bool(self.asked_to_forget or (self.evicted and self.evicted.claims.near(frozenset(terms))))

    def hide(self, text: str, place: Place) -> tuple[str, set[str]]:
        """What may be quoted of the text, and the ids of the facts that were in it."""
        fact_ids: set[str] = set()
        for screen in self.screens:
            links = {id_: said for id_, said in place.links.items() if id_ in screen.facts}
            text, found = screen.hide(text, place._replace(links=links))
            fact_ids |= found | links.keys()
        return text, fact_ids

    def summarised_in(self, conversation: Conversation) -> Set[str]:
        """The facts that its summary may put in other words, which are looked for more loosely.

        They are those captured from the conversation and, for a model's summary, those superseded since.
        """
        ids = {id_ for id_, _ in self.links_of(conversation.public_id)}
        if conversation.summary_writer != Conversation.VERBATIM:
            ids |= {id_ for id_, at in self._superseded_at.items() if at > conversation.summary_revision}
        return ids

    def _hold(self, row: Any) -> Gone | None:
        """Start tracking the fact and return it, if it is evicted or has an expiry."""
        self._release(str(row.id))
        if row.status == Status.EVICTED:
            screen = self.asked_to_forget if row.forget_at else self.evicted
            screen.put(fact := Gone.of(row, for_good=bool(row.forget_at)))
            if row.superseded_by__text:
                screen.spare(fact.id, row.superseded_by__text)
                self._superseded_at[fact.id] = row.revision
            return fact
        if row.status == Status.ACTIVE and row.expires_at and not row.pinned:
            fact = Gone.of(row, for_good=False)
            self._expiring[fact.id] = row.expires_at, fact
            self._next_expiry = min(row.expires_at, self._next_expiry or row.expires_at)
            return fact
        return None

    def _release(self, id_: str) -> None:
        self.evicted.remove(id_)
        self.asked_to_forget.remove(id_)
        self._expiring.pop(id_, None)
        self._superseded_at.pop(id_, None)
        for said in self._linked.pop(id_, ()):
            said.pop(id_, None)


@contextmanager
def open_retired(owner: Owner, *, pairs: int = PAIRS_OF_A_READ) -> Iterator[Retired]:
    with opened(Retired, owner) as retired:
        retired.expire(timezone.now())
        retired.begin(pairs)
        try:
            yield retired
        finally:
            retired.begin(0)  # lets go of the words that it read


def current_summary(conversation: Conversation) -> str:
    """The summary, less what it says of facts that were evicted after it was written."""
    if not conversation.summary:
        return ""
    with open_retired(conversation.owner) as retired:
        if not retired.screens:
            return conversation.summary
        place = Place(conversation.scope, about=retired.summarised_in(conversation))
        if conversation.summary_writer != Conversation.VERBATIM:
            return retired.hide(conversation.summary, place)[0]
        links, kept = retired.links_of(conversation.public_id), []
        for line in conversation.summary.splitlines():
            speaker, colon, sentence = line.partition(": ")
            is_users, is_reply = speaker == Message.Role.USER, speaker == Message.Role.ASSISTANT
            own = {id_: said for id_, said in links if not is_reply and said in sentence}
            shown, found = retired.hide(sentence or line, place._replace(is_users=is_users, links=own))
            place = place._replace(about=place.about | found)
            if shown:
                kept.append(speaker + colon + shown if sentence else shown)
        return "\n".join(kept)
