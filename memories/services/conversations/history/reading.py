"""Conversations and messages as callers see them. Nothing here writes."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet

from memories import limits
from memories.errors import NotFound
from memories.models.conversations import Conversation, Message
from memories.models.lookups import Rows
from memories.models.prepared import prepared
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser
from memories.services.base.paging import page_after
from memories.services.conversations.inputs import (
    ConversationsRequest,
    HistoryRequest,
    NamedConversation,
    Role,
)
from memories.services.conversations.summaries import live_tokens
from memories.services.conversations.suppression.retired import current_summary

NO_SUCH_CONVERSATION = "No such conversation."


@dataclass
class StoredMessage:
    """Any other field that the message came with stands beside these."""

    id: str
    role: Role
    content: str | list[dict[str, Any]] | None
    name: str | None
    tool_calls: list[dict[str, Any]] | None
    tool_call_id: str | None
    timestamp: datetime
    metadata: dict[str, Any]
    tokens: int
    masked: int


@dataclass(slots=True)
class StoredConversation:
    id: str
    user_id: str
    session_id: str | None
    scope: str | None
    title: str | None
    metadata: dict[str, Any]
    archived: bool
    message_count: int
    total_tokens: int
    token_threshold: int | None
    last_token_count: int
    summary: str | None
    summarized_up_to_message_id: str | None
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class MessagePage:
    items: list[StoredMessage]
    next_cursor: str | None


@dataclass(frozen=True)
class ConversationPage:
    items: list[StoredConversation]
    next_cursor: str | None


def message_snapshot(message: Message) -> StoredMessage:
    snapshot = StoredMessage(
        message.public_id,
        str(message.role),  # type: ignore[arg-type]
        message.content,
        message.name or None,
        message.tool_calls,
        message.tool_call_id or None,
        message.timestamp,
        message.metadata,
        message.tokens,
        message.masked,
    )
    # A dataclass is written as JSON from its `__dict__`.
    vars(snapshot).update(message.extras | vars(snapshot))
    return snapshot


def conversation_snapshot(conversation: Conversation) -> StoredConversation:
    return StoredConversation(
        conversation.public_id,
        conversation.owner.user_id,
        conversation.session_id or None,
        conversation.scope or None,
        conversation.title or None,
        conversation.metadata,
        conversation.archived,
        conversation.message_count,
        conversation.total_tokens,
        conversation.token_threshold,
        live_tokens(conversation),
        current_summary(conversation) or None,
        conversation.last_summarised_id or None,
        conversation.created_at,
        conversation.updated_at,
    )


def visible_conversations(access: Access) -> QuerySet[Conversation]:
    return access.visible(Conversation.objects.select_related("owner"))


def conversations_of(access: Access, user_id: str | None) -> QuerySet[Conversation]:
    user_id = access.reader(ForUser.parse(user_id=user_id).user_id)
    return Conversation.objects.select_related("owner").filter(
        owner__space=access.space, owner__user_id=user_id
    )


def matching(rows: QuerySet[Conversation], words: str) -> QuerySet[Conversation]:
    fields = ("public_id", "session_id", "title", "owner__user_id")
    for word in words.split():
        rows = rows.filter(Q.create([(f"{field}__icontains", word) for field in fields], connector=Q.OR))
    return rows


@prepared
def named(owner_pk: int, public_id: str) -> Rows:
    return Conversation.objects.filter(owner=owner_pk, public_id=public_id)


def look_up(access: Access, conversation_id: str, user_id: str | None) -> Conversation | None:
    conversation_id = NamedConversation.parse(id=conversation_id).id
    owner = access.find_owner(ForUser.parse(user_id=user_id).user_id)
    for conversation in named(owner.pk, conversation_id) if owner else ():
        conversation.owner = owner
        return conversation
    return None


def find_conversation(access: Access, conversation_id: str, user_id: str | None) -> Conversation:
    if conversation := look_up(access, conversation_id, user_id):
        return conversation
    raise NotFound(NO_SUCH_CONVERSATION)


def get_conversation(access: Access, conversation_id: str, user_id: str | None = None) -> StoredConversation:
    return conversation_snapshot(find_conversation(access, conversation_id, user_id))


def list_conversations(
    access: Access,
    *,
    user_id: str | None = None,
    archived: bool | None = None,
    session_id: str | None = None,
    limit: int = 100,
    cursor: str | None = None,
) -> ConversationPage:
    """One user's conversations, the most recently used first."""
    request = ConversationsRequest.parse(
        user_id=user_id, archived=archived, session_id=session_id, limit=limit, cursor=cursor
    )
    wanted = request.model_dump(include={"archived", "session_id"}, exclude_none=True)
    rows = conversations_of(access, request.user_id).filter(**wanted)
    page, next_cursor = page_after(request.cursor, rows, ("-updated_at", "-id"), request.limit)
    return ConversationPage([*map(conversation_snapshot, page)], next_cursor)


def history(
    access: Access,
    conversation_id: str,
    *,
    user_id: str | None = None,
    order: str = "asc",
    limit: int = limits.PAGE_ITEMS,
    cursor: str | None = None,
) -> MessagePage:
    """Every original message, summarised or not."""
    request = HistoryRequest.parse(user_id=user_id, order=order, limit=limit, cursor=cursor)
    rows = find_conversation(access, conversation_id, request.user_id).messages.all()
    column = "position" if request.order == "asc" else "-position"
    page, next_cursor = page_after(request.cursor, rows, [column], request.limit)
    return MessagePage([*map(message_snapshot, page)], next_cursor)
