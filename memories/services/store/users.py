"""The users that a caller can see."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count

from memories.models import Owner
from memories.models.conversations import Conversation
from memories.services.base.access import Access
from memories.services.base.inputs import PageRequest
from memories.services.base.paging import page_after


@dataclass(frozen=True)
class KnownUser:
    user_id: str
    active_facts: int
    conversations: int
    created_at: datetime


@dataclass(frozen=True)
class UserPage:
    items: list[KnownUser]
    next_cursor: str | None


def list_users(access: Access, *, limit: int = 50, cursor: str | None = None) -> UserPage:
    """One page of users, in the order in which they first stored something."""
    request = PageRequest.parse(limit=limit, cursor=cursor)
    owners = access.visible(Owner.objects.all(), "user_id")
    page, next_cursor = page_after(request.cursor, owners, ["id"], request.limit)
    chats = dict(Conversation.objects.filter(owner__in=page).values_list("owner").annotate(Count("id")))
    users = [KnownUser(o.user_id, o.active_count, chats.get(o.pk, 0), o.created_at) for o in page]
    return UserPage(users, next_cursor)
