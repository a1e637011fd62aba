"""Whose facts a user's selects have read with `also_from`, so that the write gate knows their echoes."""

import logging

from django.db import DatabaseError, transaction

from memories import limits
from memories.models import Owner
from memories.services.base.access import Access

logger = logging.getLogger(__name__)

MOST_TEAMMATES = 4 * limits.TEAM_USERS


def note_teammates(user_id: str, read: list[Owner]) -> None:
    """Record whose facts this user's select read. `read` starts with the user's own row, if there is one."""
    if not read or read[0].user_id != user_id:
        return
    owner, *others = read
    if all(other.pk in owner.teammates for other in others):
        return
    row = Owner.objects.filter(pk=owner.pk)
    try:
        with transaction.atomic():
            for current in row.select_for_update().values_list("teammates", flat=True):
                latest_first = dict.fromkeys([*(other.pk for other in others), *current])
                row.update(teammates=[*latest_first][:MOST_TEAMMATES])
    except DatabaseError:
        # A full disk must not fail a read. The next select tries again.
        logger.warning("Could not note whose facts a select read.")


def teammates_of(access: Access, owner: Owner) -> list[Owner]:
    """The other users whose facts this user's selects have read, as far as the caller may see them."""
    return list(access.visible(Owner.objects.filter(pk__in=owner.teammates), "user_id"))
