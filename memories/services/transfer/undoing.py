"""Undoing a whole import, for callers who may not undo other activities."""

from dataclasses import dataclass
from uuid import UUID

from memories.errors import NotFound
from memories.models.journal import Activity
from memories.services.base.access import Access
from memories.services.curation.undo import undo
from memories.services.transfer.run import IMPORTED


@dataclass(frozen=True)
class UndoneImport:
    facts: int
    conversations: int
    skipped: dict[str, int]  # how many were left as they are, by reason


def undo_import(access: Access, import_id: UUID) -> UndoneImport:
    access.require_write()
    imports = Activity.objects.filter(space=access.space, summary__startswith=IMPORTED)
    activity = imports.filter(pk=import_id).first()
    user_ids = list(activity.owners.values_list("user_id", flat=True)) if activity else []
    if not user_ids or not all(map(access.may_read, user_ids)):
        raise NotFound("No such import, or it changed nothing. An import can be undone for 30 days.")
    for user_id in user_ids:
        access.writer(user_id)
    applied = undo(access, import_id)
    return UndoneImport(applied.changed, applied.conversations, dict(applied.refusals))
