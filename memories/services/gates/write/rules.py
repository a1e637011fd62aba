"""Which rule of the write gate applies to a draft.

The gate asks twice: before judging, to learn what the judge must see, and again under the user's lock.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto

from memories.models import Memory, Owner, Status, lookups
from memories.models.chunks import in_chunks
from memories.services.gates.write.drafts import Draft


class Rule(Enum):
    SECRET = auto()
    SAID_AGAIN = auto()
    ECHO = auto()
    FORGET = auto()
    OFF_THE_RECORD = auto()
    NEW = auto()  # also a text that was rejected before


def stored_like(owner: Owner, drafts: Sequence[Draft]) -> Iterator[Memory]:
    """The user's facts that have one of these texts, or a text that one of them echoes."""
    echoed = (echoed for draft in drafts if draft.echo for echoed in draft.echo.digests)
    for digests in in_chunks({*(draft.digest for draft in drafts), *echoed}):
        yield from lookups.facts_with_digests(owner.pk, digests)


class KnownTexts:
    """One user's rows from `stored_like`, rejected candidates included."""

    def __init__(self, rows: Iterable[Memory] = ()) -> None:
        self._by_digest: dict[str, dict[tuple[str, str, str], Memory]] = defaultdict(dict)
        for row in rows:
            self.add(row)

    def add(self, row: Memory) -> None:
        self._by_digest[row.digest][row.identity] = row

    def same_as(self, draft: Draft) -> Memory | None:
        return self._by_digest[draft.digest].get(draft.identity)

    def quoted(self, digests: Iterable[str]) -> list[Memory]:
        rows = (row for digest in digests for row in self._by_digest[digest].values())
        return [row for row in rows if row.status != Status.REJECTED]

    def rule_for(self, draft: Draft) -> Rule:
        if draft.secret:
            return Rule.SECRET
        same = self.same_as(draft)
        if same is not None and same.status != Status.REJECTED and not _is_request(draft):
            return Rule.SAID_AGAIN
        if draft.echo and (draft.echo.has_our_heading or all(map(self.quoted, draft.echo.bullets))):
            return Rule.ECHO
        if _is_request(draft):
            return Rule.FORGET if draft.understanding.requests_to_forget else Rule.OFF_THE_RECORD
        return Rule.NEW


def _is_request(draft: Draft) -> bool:
    understood = draft.understanding
    return draft.is_being_said and (understood.is_off_the_record or bool(understood.requests_to_forget))


def why_unjudged(draft: Draft, *, key_is_held: bool) -> str | None:
    """The reason that the judge is not asked about this draft, if there is one."""
    if draft.candidate.pin:
        return "Pinned, so not judged."
    if draft.candidate.force:
        return "Forced, so not judged."
    if key_is_held:
        return "It has the key of a stored fact, so it was not judged."
    return None


def may_be_renewed(memory: Memory) -> bool:
    """Whether saying the fact again could renew it."""
    return not memory.is_active or memory.suspected_by_id is not None
