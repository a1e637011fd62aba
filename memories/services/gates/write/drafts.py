"""What is known of each candidate before the judge is asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone
from django.utils.functional import cached_property

from memories.cores import on_all_cores
from memories.errors import JevMemoryError
from memories.judges.base import Relation
from memories.judges.local.stated_secrets import Confirmation
from memories.models import Memory, Owner
from memories.models.fields import ordered_uuid, split_offset
from memories.models.identity import Group, quotation_digest, scope_in, variant_of
from memories.quotations import with_lead_in
from memories.screening import find_secret
from memories.search import extract
from memories.services.base.access import Access
from memories.services.base.inputs import Candidate, Imported
from memories.services.base.runtime import get_encoder
from memories.services.gates.reading import Understanding, turns_before, understand
from memories.services.gates.write.echo import Echo, read_echo
from memories.services.store.editing import screened_texts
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
    group: Group
    time: datetime
    id: UUID
    secret: str | None
    echo: Echo | None
    understanding: Understanding
    is_captured: bool
    owner: Owner | None = None
    is_new: bool = True
    needs_durability: bool = False
    needs_comparing: bool = False
    asks_to_forget: bool = False
    may_be_news: bool = False  # durable enough to be kept if it outdates a fact
    judgement: Grounds | None = None
    matches: list[list[Match]] = field(default_factory=list)  # for each statement, nearest first
    updated: list[str] = field(default_factory=list)  # the fields that it changed on a stored fact

    @property
    def key(self) -> str:
        return self.candidate.key or ""

    @property
    def full_text(self) -> str:
        return with_lead_in(self.candidate.lead_in, self.candidate.text)

    @cached_property
    def identity(self) -> tuple[str, str, str]:
        return self.digest, self.key, variant_of(self.group, self.candidate.lead_in)

    @property
    def fixed_fields(self) -> dict[str, Any]:
        """The fields of its fact that never change."""
        lead_in = self.candidate.lead_in or ""
        return {"text": self.candidate.text, "lead_in": lead_in, "key": self.key, **self.group._asdict()}

    @property
    def given_fields(self) -> dict[str, Any]:
        """The other fields of its fact that the caller or the reader gave."""
        candidate = self.candidate
        occurred_at, utc_offset = split_offset(candidate.occurred_at)
        return {
            "tags": candidate.tags or [],
            "metadata": candidate.metadata or {},
            "source": candidate.source or "",
            "occurred_at": occurred_at,
            "utc_offset": utc_offset,
            "expires_at": candidate.expires_at,
            **self.understanding.kind_fields(candidate.kind),
            **candidate.model_dump(include={"for_every_reply", "is_dated", "imported_as"}, exclude_none=True),
        }

    @property
    def is_imported(self) -> bool:
        return isinstance(self.candidate, Imported)

    @property
    def is_kept_if_doubted(self) -> bool:
        return isinstance(self.candidate, Imported) and self.candidate.keep_if_doubted

    @property
    def is_being_said(self) -> bool:
        """Whether it may be a request to forget. If not, a caller or a file wants it stored as it is."""
        return self.is_captured or not (self.is_imported or self.candidate.pin or self.candidate.force)

    def is_dated_after(self, memory: Memory) -> bool:
        return self.candidate.occurred_at is not None and self.candidate.occurred_at > memory.recency[0]

    @cached_property
    def features(self) -> bytes:
        return extract(get_encoder(), self.full_text)


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except JevMemoryError as error:
        if not place:
            raise
        raise type(error)(f"{place}: {error}") from None


def draft_all(
    access: Access, candidates: Sequence[Candidate], captured: Sequence[Understanding] | None
) -> list[Draft]:
    now = timezone.now()
    understandings = captured or on_all_cores([partial(_understand, candidate) for candidate in candidates])
    return [
        _draft(
            access, candidate, understood, f"items[{at}]" if len(candidates) > 1 else "", now, bool(captured)
        )
        for at, (candidate, understood) in enumerate(zip(candidates, understandings, strict=True))
    ]


def group_by_user(drafts: Sequence[Draft]) -> dict[str, list[Draft]]:
    """Each user's drafts, apart from those that hold a secret."""
    by_user = defaultdict(list)
    for draft in drafts:
        if not draft.secret:
            by_user[draft.user_id].append(draft)
    return by_user


def _understand(candidate: Candidate) -> Understanding:
    return understand(candidate.text, candidate.lead_in, turns_before(candidate.text, candidate.state))


def _draft(
    access: Access,
    candidate: Candidate,
    understanding: Understanding,
    place: str,
    now: datetime,
    is_captured: bool,
) -> Draft:
    if understanding.lead_in and not find_secret(understanding.lead_in):
        candidate = candidate.model_copy(update={"lead_in": understanding.lead_in})
    with naming(place):
        user_id = access.writer(candidate.user_id)
    imported = candidate if isinstance(candidate, Imported) else None
    scope = scope_in(candidate.metadata) if candidate.scope is None else candidate.scope
    group = Group(scope, candidate.speaker or "")
    texts = screened_texts(candidate.text, candidate.lead_in, candidate.key)
    labels = [*filter(None, group), candidate.source, candidate.tags, candidate.metadata]
    secret = find_secret([*texts, *labels], confirm=Confirmation())
    return Draft(
        candidate,
        user_id,
        place,
        quotation_digest(candidate),
        group,
        time=candidate.occurred_at or (imported and imported.created_at) or now,
        id=(imported and imported.id) or ordered_uuid(),
        secret=secret or ("password" if understanding.holds_secret else None),
        echo=read_echo(candidate.text),
        understanding=understanding,
        is_captured=is_captured,
    )
