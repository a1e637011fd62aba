"""What is known of each candidate before the judge is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone
from django.utils.functional import cached_property

from memories.cores import on_all_cores
from memories.errors import JevMemoryError
from memories.judges.base import Relation
from memories.models import Memory, Owner, Status, lookups
from memories.models.chunks import in_chunks
from memories.models.fields import digest, ordered_uuid
from memories.screening import find_secret, labelled
from memories.search import extract
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate, Imported
from memories.services.base.runtime import get_encoder
from memories.services.base.telemetry import traces
from memories.services.gates.write.echo import Echo, read_echo
from memories.services.store.grounds import Grounds


class Match(NamedTuple):
    """The judge's answer on a neighbouring fact."""

    neighbour_id: str
    similarity: float
    neighbour_is_older: bool
    relation: Relation


@dataclass
class Draft:
    candidate: Candidate
    user_id: str
    place: str  # how an error names it within a batch
    digest: str
    time: datetime
    id: UUID
    secret: str | None
    echo: Echo | None
    owner: Owner | None = None
    is_new: bool = True
    needs_durability: bool = False
    needs_comparing: bool = False
    judgement: Grounds | None = None
    matches: list[list[Match]] = field(default_factory=list)  # for each sentence, nearest first

    @property
    def key(self) -> str:
        return self.candidate.key or ""

    @property
    def is_imported(self) -> bool:
        return isinstance(self.candidate, Imported)

    @property
    def skips_judge(self) -> bool:
        return self.candidate.pin or self.candidate.force

    @cached_property
    def features(self) -> bytes:
        return extract(get_encoder(), self.candidate.text)


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except JevMemoryError as error:
        if not place:
            raise
        raise type(error)(f"{place}: {error}") from None


def draft_all(access: Access, candidates: Sequence[Candidate]) -> list[Draft]:
    now = timezone.now()
    drafts = [
        _draft(access, candidate, f"items[{at}]" if len(candidates) > 1 else "", now)
        for at, candidate in enumerate(candidates)
    ]
    by_user = group_by_user(drafts)
    owners = {owner.user_id: owner for owner in access.find_owners(by_user)}
    for user_id, own in by_user.items():
        if owner := owners.get(user_id):
            _discount_team_lines(access, owner, own)
        _look_up(owner, own)
    # Encode now, not while holding the lock.
    on_all_cores([partial(getattr, d, "features") for d in drafts if d.is_new and not d.secret])
    return drafts


def group_by_user(drafts: Sequence[Draft]) -> dict[str, list[Draft]]:
    """Without the secrets, which go no further."""
    by_user = defaultdict(list)
    for draft in drafts:
        if not draft.secret:
            by_user[draft.user_id].append(draft)
    return by_user


def stored_like(owner: Owner, drafts: Sequence[Draft]) -> Iterator[Memory]:
    """The user's facts that have one of these texts, or a text that one of them echoes."""
    echoed = (echoed for draft in drafts if draft.echo for echoed in draft.echo.digests)
    for digests in in_chunks({*(draft.digest for draft in drafts), *echoed}):
        yield from lookups.facts_with_digests(owner.pk, digests)


def _draft(access: Access, candidate: Candidate, place: str, now: datetime) -> Draft:
    with naming(place):
        user_id = access.writer(candidate.user_id)
    imported = candidate if isinstance(candidate, Imported) else None
    secret = find_secret(
        [labelled(candidate.text, candidate.key), candidate.source, candidate.tags, candidate.metadata]
    )
    return Draft(
        candidate,
        user_id,
        place,
        digest(candidate.text),
        time=candidate.occurred_at or (imported and imported.created_at) or now,
        id=(imported and imported.id) or ordered_uuid(),
        secret=secret,
        echo=read_echo(candidate.text),
    )


def _discount_team_lines(access: Access, owner: Owner, drafts: list[Draft]) -> None:
    """A line that `select` took from another user's facts says nothing new of this user."""
    bulleted = [draft for draft in drafts if draft.echo]
    if not bulleted:
        return
    teams = access.find_owners(user for user in traces.read_along_with(owner) if access.may_read(user))
    theirs = {
        row.digest for team in teams for row in stored_like(team, bulleted) if row.status != Status.REJECTED
    }
    for draft in bulleted:
        draft.echo = draft.echo and draft.echo.without(theirs)


def _look_up(owner: Owner | None, drafts: list[Draft]) -> None:
    """Decide which of one user's candidates the judge must see."""
    known: dict[tuple[str, str], Memory] = {}
    held_keys: set[str] = set()
    if owner is not None:
        known = {(row.digest, row.key): row for row in stored_like(owner, drafts)}
        held_keys = {row.key for row in lookups.key_holders(owner.pk, [d.key for d in drafts if d.key])}
    stored_digests = {row.digest for row in known.values() if row.status != Status.REJECTED}

    ids: dict[tuple[str, str], UUID] = {identity: row.id for identity, row in known.items()}
    store_may_have_changed = False
    for draft in drafts:
        row = known.get((draft.digest, draft.key))
        draft.owner, draft.is_new = owner, row is None
        draft.id = ids.setdefault((draft.digest, draft.key), draft.id)
        if (
            draft.skips_judge
            or draft.key in held_keys
            or (draft.echo and is_echo(draft.echo, stored_digests))
        ):
            store_may_have_changed |= bool(draft.key)
            continue
        if row is None or row.status == Status.REJECTED:
            draft.needs_durability = draft.needs_comparing = True
        elif not draft.is_imported:
            in_doubt = row.status == Status.EVICTED or row.suspected_by_id is not None
            draft.needs_comparing = in_doubt or store_may_have_changed
        store_may_have_changed |= draft.needs_comparing


def is_echo(echo: Echo, stored_digests: set[str]) -> bool:
    return echo.has_our_heading or all(stored_digests.intersection(bullet) for bullet in echo.bullets)
