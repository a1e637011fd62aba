"""The list of what people did in a space."""

from collections.abc import Iterable
from uuid import UUID

from memories.errors import NotFound
from memories.models import Owner
from memories.models.chunks import in_chunks
from memories.models.journal import Activity
from memories.services.base.access import Access


def describe(access: Access, summary: str = "") -> UUID | None:
    """Say how a `recorded` action turned out. Return its id, unless it changed nothing."""
    assert access.activity is not None
    rows = Activity.objects.filter(pk=access.activity.pk)
    return access.activity.pk if rows.update(summary=summary or access.activity.summary) else None


def note(access: Access, summary: str, user_ids: Iterable[str] = ()) -> None:
    """List a deletion, which cannot be undone."""
    activity = Activity.objects.create(space=access.space, actor=access.actor, summary=summary, is_final=True)
    for names in in_chunks(user_ids):
        activity.owners.add(*Owner.objects.filter(space=access.space, user_id__in=names))


def find_activity(access: Access, activity_id: UUID) -> Activity:
    activity = Activity.objects.filter(space=access.space, pk=activity_id).first()
    if activity is None:
        raise NotFound("No such action. Actions are kept for 30 days.")
    return activity
