"""Deleting a whole space."""

from datetime import datetime

from django.db.models import QuerySet

from memories.errors import Conflict
from memories.models import Memory, Space
from memories.models.conversations import Conversation
from memories.services.base.access import Access
from memories.services.curation.choice import Choice, choose
from memories.services.forgetting import erase


def contents_of(spaces: QuerySet[Space], seen_at: datetime | None = None) -> Choice:
    """Every fact and conversation. Nothing can be left out, so a late arrival changes the fingerprint."""
    facts, chats = (choose(model.objects.filter(space__in=spaces)) for model in (Memory, Conversation))
    ids = {
        name: facts.spaces.get(name, []) + chats.spaces.get(name, []) for name in facts.spaces | chats.spaces
    }
    return Choice(facts.users + chats.users, ids)


def delete_space(access: Access) -> None:
    """Erase every user, and remove the space with its keys, members and settings."""
    access.require_write()
    space = access.space
    # The keys go first, so that no agent fills the space again meanwhile.
    space.keys.all().delete()
    for user_id in list(space.owners.values_list("user_id", flat=True)):
        erase(access, user_id)
    if space.owners.exists():
        raise Conflict(f"Something wrote to the space {space} while it was being emptied. Delete it again.")
    space.delete()
