"""Operators' corrections, applied to the write gate's scores."""

from functools import lru_cache

from django.db.models import F, QuerySet

from memories.errors import NotFound
from memories.judges.lessons import Lesson, Lessons
from memories.models import Correction, Memory, Space
from memories.quotations import with_lead_in
from memories.services.base.access import Access
from memories.services.base.runtime import get_encoder
from memories.services.store.change import Change, changing

MOST_LESSONS = 2_000


def lessons_of(space: Space) -> Lessons:
    return _lessons(space.pk, space.name, space.corrections_revision)


@lru_cache(maxsize=64)
def _lessons(space_pk: int, name: str, revision: int) -> Lessons:
    rows = Correction.objects.filter(space=space_pk).order_by("-pk")[:MOST_LESSONS]
    taught = rows.values_list("pk", "memory__lead_in", "memory__text", "durable")
    lessons = [Lesson(pk, with_lead_in(lead_in, text), durable) for pk, lead_in, text, durable in taught]
    return Lessons(lessons, get_encoder())


def teach(change: Change, memory: Memory, *, durable: bool) -> None:
    # A key bound to one user must not move the gate for the others.
    if change.access.bound_user is not None:
        return
    Correction.objects.update_or_create(
        memory=memory,
        defaults={
            "space": change.access.space,
            "durable": durable,
            "actor": change.access.actor,
            "change_id": change.id,
        },
    )
    corrections_changed(change.access.space)


def corrections_of(access: Access) -> QuerySet[Correction]:
    return access.visible(Correction.objects.order_by("-pk"), "memory__owner__user_id")


def withdraw_correction(access: Access, correction_id: int) -> None:
    """The gate stops following this correction. Its fact stays as it is."""
    access.require_write()
    rows = corrections_of(access).filter(pk=correction_id)
    with changing(access, rows.values_list("memory__owner__user_id", flat=True)) as change:
        if not change.by_id(rows.values_list("memory", flat=True)):
            raise NotFound("No such correction.")
        rows.delete()
        corrections_changed(access.space)


def corrections_changed(space: Space) -> None:
    Space.objects.filter(pk=space.pk).update(corrections_revision=F("corrections_revision") + 1)
    space.refresh_from_db(fields=["corrections_revision"])
    _lessons.cache_clear()
