"""Changing a space's thresholds and settings."""

from typing import Any

from django.core.exceptions import ValidationError

from memories.errors import InvalidInput
from memories.models import Space
from memories.services.base.access import Access

THRESHOLDS = {"durability": "write_threshold", "eviction": "evict_threshold"}

SETTINGS = ["min_score", "summary_threshold", "max_sessions", "retention_days"]


def save_settings(access: Access, values: dict[str, Any]) -> None:
    """Set any of the thresholds and settings. Past verdicts stand."""
    access.require_write()
    cleaned = {}
    for name in values.keys() & {*THRESHOLDS.values(), *SETTINGS}:
        field: Any = Space._meta.get_field(name)
        try:
            cleaned[name] = field.clean(field.formfield().clean(values[name]), None)
        except ValidationError as error:
            raise InvalidInput(f"{field.verbose_name.capitalize()}: {error.messages[0]}") from None
    Space.objects.filter(pk=access.space.pk).update(**cleaned)
