"""Changing a space's thresholds and settings."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from memories.errors import Conflict, InvalidInput
from memories.models import Space
from memories.models.journal import Activity
from memories.services.base.access import Access
from memories.services.curation.choice import Choice, choose

THRESHOLDS = {"durability": "write_threshold", "eviction": "evict_threshold"}
SETTINGS = [*THRESHOLDS.values(), "min_score", "summary_threshold", "max_sessions", "retention_days"]
FACTS_STAY = "Their messages go for good, with their users' traces. Facts captured from them stay."


def parse_settings(typed: dict[str, Any]) -> dict[str, Any]:
    """Those of the values that are settings, checked."""
    values = {}
    for name in filter(typed.__contains__, SETTINGS):
        field: Any = Space._meta.get_field(name)
        try:
            values[name] = field.clean(field.formfield().clean(typed[name]), None)
        except ValidationError as error:
            raise InvalidInput(f"{_label(name).capitalize()}: {error.messages[0]}") from None
    return values


def lost_to_retention(space: Space, days: int | None) -> Choice:
    """The conversations that would be deleted at once, were the retention changed to this."""
    if days is None or days == space.retention_days:
        return choose(space.conversations.none())
    return choose(space.conversations.filter(updated_at__lt=timezone.now() - timedelta(days=days)))


@transaction.atomic
def save_settings(access: Access, values: dict[str, Any]) -> UUID | None:
    """Return the id of the activity, if anything changed. Past verdicts stand."""
    access.require_write()
    space = Space.objects.select_for_update(no_key=True).get(pk=access.space.pk)
    changes = {name: [old, new] for name, new in values.items() if (old := getattr(space, name)) != new}
    if not changes:
        return None
    Space.objects.filter(pk=space.pk).update(**values)
    lines = (
        f"the {_label(name)} from {'none' if old is None else old} to {'none' if new is None else new}"
        for name, (old, new) in changes.items()
    )
    summary = f"Changed {', and '.join(lines)}."
    return Activity.objects.create(space=space, actor=access.actor, summary=summary, settings=changes).pk


def revert_settings(access: Access, changes: dict[str, list[Any]]) -> None:
    if not changes:
        return
    earlier = {name: old for name, (old, _) in changes.items()}
    if lost_to_retention(access.space, earlier.get("retention_days")).ids:
        raise Conflict("The earlier retention would delete conversations. Set it on the Thresholds page.")
    as_left = Space.objects.filter(pk=access.space.pk, **{name: new for name, (_, new) in changes.items()})
    if not as_left.update(**earlier):
        raise Conflict("The settings have been changed again since.")


def _label(name: str) -> str:
    field: Any = Space._meta.get_field(name)
    return str(field.verbose_name)
