"""One import in progress: whose records it may write, and what became of each."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Literal, TypeVar

from django.utils import timezone
from pydantic import Field

from memories.errors import Forbidden, InvalidInput
from memories.formats.dates import DateOrder
from memories.formats.document import Document
from memories.formats.records import FactRecord, Transcript
from memories.models import Owner
from memories.models.chunks import in_chunks
from memories.models.fields import ordered_uuid
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser, Input, Name, Phrase
from memories.services.store.journal import recorded
from memories.services.transfer.report import ImportReport, Kind, SkippedRow

Doubted = Literal["keep", "reject"]
Progress = Callable[[int, int], None]
Owned = TypeVar("Owned", FactRecord, Transcript)

IMPORTED = "Imported"
NO_OWNER = "It names no user. Give a user for records that have none."
NO_USER = "The file does not say whose memories these are. Give a user."
ERASED = "Its user was erased during the import."


class ImportOptions(Input):
    user_id: Name | None = Field(None, description="The owner of records that name none.")
    reassign: bool = Field(False, description="Give every record to `user_id`, whoever the file names.")
    scope: Phrase | None = Field(None, description="Put every record in this scope, or in none if empty.")
    doubted: Doubted | None = Field(
        None,
        description="What becomes of facts that the gate doubts. By default, those that a person chose "
        "(Markdown, lists, CSV, MCP graphs) are kept and marked for review, and others are rejected.",
    )
    force: bool = Field(False, description="Skip the judge. Secrets are still refused.")
    dry_run: bool = Field(False, description="Report what would happen, and store nothing.")
    date_order: DateOrder | None = Field(None, description="How to read dates such as 01/02/2024.")


class UserErased(Exception):
    """Undoes a batch whose transaction found that one of its users had just been erased."""


class Run:
    def __init__(self, access: Access, document: Document, options: ImportOptions) -> None:
        access.require_write()
        self.options, self.source = options, document.name
        self.id, self.started_at = ordered_uuid(), timezone.now()
        # All its batches are one activity, so that they can be counted and undone together.
        self.access = recorded(access, f"{IMPORTED} a file ({document.format}).", activity_id=self.id)
        self.report = ImportReport(
            document.format,
            options.dry_run,
            len(document),
            id=None if options.dry_run else self.id,
            passed_over=[*document.passed_over],
            notices=[*document.notices],
        )
        self.report.skipped = [SkippedRow(row.where, "unreadable", row.reason) for row in document.unreadable]
        self.default_user = options.user_id or access.bound_user
        if self.default_user is not None:
            access.writer(self.default_user)
        elif options.reassign:
            raise InvalidInput("Give the user that every record should go to.")
        elif not _names_a_user(document):
            raise InvalidInput(NO_USER)
        self._refusals: dict[str | None, str | None] = {None: NO_OWNER}
        self.facts = self._owned(document.facts)
        self.transcripts = self._owned(document.transcripts)
        self._enrolled_at: dict[str, datetime | None] = {}

    @property
    def user_ids(self) -> list[str]:
        return sorted(user_id for user_id, refusal in self._refusals.items() if user_id and not refusal)

    def skip(self, record: FactRecord | Transcript, kind: Kind, reason: str) -> None:
        self.report.skipped.append(SkippedRow(record.where, kind, reason))

    def without_erased(self, records: list[Owned]) -> list[Owned]:
        current = {
            owner.user_id for owner in self._owners({user_of(r) for r in records}) if self._is_current(owner)
        }
        for record in records:
            if record.user_id not in current:
                self.skip(record, "refused", ERASED)
        return [record for record in records if record.user_id in current]

    def require_not_erased(self, locked: Iterable[Owner]) -> None:
        if not all(map(self._is_current, locked)):
            raise UserErased

    def _is_current(self, owner: Owner) -> bool:
        return self._enrolled_at[owner.user_id] == owner.created_at

    def _owned(self, records: list[Owned]) -> list[Owned]:
        """The records that this caller may write, sorted by user so that a batch locks few users."""
        owned = []
        for record in records:
            if self.options.reassign or record.user_id is None:
                record.user_id = self.default_user
            if self.options.scope is not None:
                record.scope = self.options.scope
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

    def enrol_users(self) -> None:
        """Note when each user's row was made. Erasing deletes it, so a later batch can tell."""
        user_ids = self.user_ids
        rows = (Owner(space=self.access.space, user_id=user_id) for user_id in user_ids)
        Owner.objects.bulk_create(rows, ignore_conflicts=True)
        made_at = {owner.user_id: owner.created_at for owner in self._owners(user_ids)}
        self._enrolled_at = dict.fromkeys(user_ids) | made_at

    def _owners(self, user_ids: Iterable[str]) -> Iterator[Owner]:
        for chunk in in_chunks(user_ids):
            yield from Owner.objects.filter(space=self.access.space, user_id__in=chunk)


def _names_a_user(document: Document) -> bool:
    return any(fact.user_id for fact in document.facts) or any(chat.user_id for chat in document.transcripts)


def user_of(record: FactRecord | Transcript) -> str:
    assert record.user_id is not None, "a run holds only records that have an owner"
    return record.user_id
