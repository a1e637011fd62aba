"""What is known of each candidate before the judge is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone
from django.utils.functional import cached_property

from memories.errors import JevMemoryError
from memories.judges.base import Relation
from memories.models import Owner
from memories.models.fields import digest, ordered_uuid
from memories.screening import find_secret, labelled
from memories.search import extract
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate, Imported
from memories.services.base.runtime import get_encoder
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
    return [
        _draft(access, candidate, f"items[{at}]" if len(candidates) > 1 else "", now)
        for at, candidate in enumerate(candidates)
    ]


def group_by_user(drafts: Sequence[Draft]) -> dict[str, list[Draft]]:
    """Without the secrets, which go no further."""
    by_user = defaultdict(list)
    for draft in drafts:
        if not draft.secret:
            by_user[draft.user_id].append(draft)
    return by_user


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
