"""One import in progress: whose records it may write, and what became of each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeVar

from pydantic import Field

from memories.errors import Forbidden, InvalidInput
from memories.formats.dates import DateOrder
from memories.formats.document import Document
from memories.formats.records import Fact, Transcript
from memories.models import Owner
from memories.models.chunks import in_chunks
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser, Input, Name

Kind = Literal["duplicate", "rejected", "secret", "unreadable", "refused"]
Progress = Callable[[int, int], None]
Owned = TypeVar("Owned", Fact, Transcript)

NO_OWNER = "It names no user. Give a user for records that have none."
ERASED = "Its user was erased during the import."


class ImportOptions(Input):
    user_id: Name | None = Field(None, description="The owner of records that name none.")
    reassign: bool = Field(False, description="Give every record to `user_id`, whoever the file names.")
    force: bool = Field(False, description="Skip the judge. Secrets are still refused.")
    dry_run: bool = Field(False, description="Report what would happen, and store nothing.")
    date_order: DateOrder | None = Field(None, description="How to read dates such as 01/02/2024.")


@dataclass(frozen=True, slots=True)
class SkippedRow:
    where: str
    kind: Kind
    reason: str


@dataclass
class ImportReport:
    """It quotes none of the file's text, so it can be kept after a fact is forgotten."""

    format: str
    dry_run: bool
    records: int
    stored: int = 0
    superseded: int = 0
    conversations: int = 0
    messages: int = 0
    skipped: list[SkippedRow] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class UserErased(Exception):
    """Undoes a batch whose transaction found that one of its users had just been erased."""


class Run:
    def __init__(self, access: Access, document: Document, options: ImportOptions) -> None:
        access.require_write()
        self.access, self.options, self.source = access, options, document.name
        self.report = ImportReport(
            document.format, options.dry_run, len(document), notices=[*document.notices]
        )
        self.report.skipped = [SkippedRow(row.where, "unreadable", row.reason) for row in document.unreadable]
        self.default_user = options.user_id or access.bound_user
        if self.default_user is not None:
            access.writer(self.default_user)
        elif options.reassign or not _names_a_user(document):
            raise InvalidInput("user_id: required, to say whose memories these are.")
        self._refusals: dict[str | None, str | None] = {None: NO_OWNER}
        self.facts = self._owned(document.facts)
        self.transcripts = self._owned(document.transcripts)
        self._enrolled_at = {} if options.dry_run else self._enrol_users()

    def skip(self, record: Fact | Transcript, kind: Kind, reason: str) -> None:
        self.report.skipped.append(SkippedRow(record.where, kind, reason))

    def without_erased(self, records: list[Owned]) -> list[Owned]:
        if self.options.dry_run:
            return records
        current = {
            owner.user_id for owner in self._owners({user_of(r) for r in records}) if self._is_current(owner)
        }
        for record in records:
            if record.user_id not in current:
                self.skip(record, "refused", ERASED)
        return [record for record in records if record.user_id in current]

    def require_not_erased(self, locked: Iterable[Owner]) -> None:
        if not self.options.dry_run and not all(map(self._is_current, locked)):
            raise UserErased

    def _is_current(self, owner: Owner) -> bool:
        return self._enrolled_at[owner.user_id] == owner.created_at

    def _owned(self, records: list[Owned]) -> list[Owned]:
        """The records that this caller may write, sorted by user so that a batch locks few users."""
        owned = []
        for record in records:
            if self.options.reassign or record.user_id is None:
                record.user_id = self.default_user
            if refusal := self._refusal(record.user_id):
                self.skip(record, "refused", refusal)
            else:
                owned.append(record)
        return sorted(owned, key=user_of)

    def _refusal(self, user_id: str | None) -> str | None:
        if user_id not in self._refusals:
            try:
                self.access.writer(ForUser.parse(user_id=user_id).user_id)
                self._refusals[user_id] = None
            except (InvalidInput, Forbidden) as error:
                self._refusals[user_id] = str(error)
        return self._refusals[user_id]

    def _enrol_users(self) -> dict[str, datetime | None]:
        """When each user's row was made. Erasing deletes the row, so a later batch can tell by that time."""
        user_ids = [user_id for user_id, refusal in self._refusals.items() if user_id and not refusal]
        rows = (Owner(space=self.access.space, user_id=user_id) for user_id in sorted(user_ids))
        Owner.objects.bulk_create(rows, ignore_conflicts=True)
        return dict.fromkeys(user_ids) | {owner.user_id: owner.created_at for owner in self._owners(user_ids)}

    def _owners(self, user_ids: Iterable[str]) -> Iterator[Owner]:
        for chunk in in_chunks(user_ids):
            yield from Owner.objects.filter(space=self.access.space, user_id__in=chunk)


def _names_a_user(document: Document) -> bool:
    return any(fact.user_id for fact in document.facts) or any(chat.user_id for chat in document.transcripts)


def user_of(record: Fact | Transcript) -> str:
    assert record.user_id is not None, "a run holds only records that have an owner"
    return record.user_id
