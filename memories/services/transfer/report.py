"""What became of an import's records."""

import re
from dataclasses import dataclass, field
from typing import Literal
from uuid import UUID

from memories.formats.records import PassedOver
from memories.models import Review, Status, Verdict

Kind = Literal["duplicate", "rejected", "secret", "unreadable", "refused"]


@dataclass(frozen=True, slots=True)
class SkippedRow:
    where: str
    kind: Kind
    reason: str


@dataclass(frozen=True, slots=True)
class UpdatedRow:
    where: str
    fields: list[str]


@dataclass
class ImportReport:
    """It quotes none of the file's text, so it can be kept after a fact is forgotten."""

    format: str
    dry_run: bool
    records: int
    id: UUID | None = None  # undoing the import takes it; a preview has none
    stored: int = 0
    updated: int = 0
    captured: int = 0
    doubted: int = 0
    superseded: int = 0
    flagged: int = 0
    conversations: int = 0
    messages: int = 0
    archived: int = 0
    updates: list[UpdatedRow] = field(default_factory=list)
    skipped: list[SkippedRow] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def finish(self, change_id: UUID) -> None:
        """Count evictions and flags as they stand in the store: a later row may overturn an earlier one."""
        verdicts = Verdict.objects.filter(change_id=change_id).values("memory").distinct()
        # A fact that was evicted in its file has no earlier values.
        evictions = verdicts.filter(action=Verdict.Action.EVICTED, before__isnull=False)
        self.superseded = evictions.filter(memory__status=Status.EVICTED).count()
        self.flagged = verdicts.filter(action=Verdict.Action.FLAGGED).exclude(memory__review="").count()
        new = verdicts.filter(action=Verdict.Action.STORED)
        self.doubted = Review.objects.open().filter(kind=Review.Kind.DOUBTED, memory__in=new).count()
        self.updated = len(self.updates)
        self.skipped.sort(key=_file_order)


def _file_order(row: SkippedRow) -> str:
    """Puts line 9 before line 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), row.where)
