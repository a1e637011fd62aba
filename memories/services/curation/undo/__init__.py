"""Undoing an activity, from the effects that it recorded."""

from collections.abc import Iterator
from uuid import UUID

from django.db import transaction

from memories.errors import Conflict
from memories.models import Job
from memories.models.activity import CompactionRun
from memories.models.journal import Activity
from memories.services.base.access import Access
from memories.services.curation.activity import find_activity
from memories.services.curation.settings import revert_settings
from memories.services.curation.undo.conversations import remove_messages
from memories.services.curation.undo.effects import Net, linked_sets
from memories.services.curation.undo.reverting import Reverting
from memories.services.store.batches import FACTS_PER_TRANSACTION, Applied
from memories.services.store.change import changing
from memories.services.store.residue import leave_no_copy


def undo(access: Access, activity_id: UUID) -> Applied:
    """Put each fact back as it was, and remove those that the activity created.

    Facts that replaced one another go back together or not at all. They are skipped if one has been changed
    again, or if a pin or a key is now in the way, and a later undo may try them again.
    """
    access.require_write()
    activity, applied = find_activity(access, activity_id), Applied()
    if activity.is_final:
        raise Conflict("What was deleted for good cannot be brought back.")
    if activity.is_undone:
        raise Conflict("That has already been undone.")
    if Job.objects.filter(pk=activity.pk, state=Job.State.RUNNING).exists():
        raise Conflict("It is still running. Undo it when it has ended.")
    revert_settings(access, activity.settings)
    # First, or a fact that one of them states would count as said again since.
    remove_messages(access, activity, applied)
    for batch in _batches(linked_sets(activity)):
        with changing(
            access, {net.user_id for linked in batch for net in linked}, applied.change_id
        ) as change:
            Reverting(change, activity, applied).run(batch)
    if applied.changed or applied.conversations or not applied.refusals:
        is_whole = not applied.refusals
        Activity.objects.filter(pk=activity.pk).update(undone_by=access.actor, is_undone=is_whole)
        if is_whole:
            CompactionRun.objects.filter(pk=activity.pk).update(stage=CompactionRun.Stage.UNDONE)
    if applied.removed:
        transaction.on_commit(leave_no_copy)
    return applied


def _batches(sets: list[list[Net]]) -> Iterator[list[list[Net]]]:
    batch: list[list[Net]] = []
    size = 0
    for linked in sets:
        batch.append(linked)
        size += len(linked)
        if size >= FACTS_PER_TRANSACTION or linked is sets[-1]:
            yield batch
            batch, size = [], 0
