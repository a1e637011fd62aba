"""Conversations and messages as callers see them. Nothing here writes."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from memories.errors import InvalidInput, NotFound
from memories.models.conversations import Conversation, Message
from memories.models.lookups import Rows
from memories.models.prepared import prepared
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser
from memories.services.conversations.inputs import ConversationsRequest, HistoryRequest, Named, Role
from memories.services.conversations.summaries import live_tokens
from memories.services.conversations.suppression.retired import current_summary

NO_SUCH_CONVERSATION = "No such conversation."
BAD_CURSOR = "cursor: must be a `next_cursor` from an earlier page."
CURSOR_TIME = "%Y%m%dT%H%M%S.%f"


@dataclass(slots=True)
class StoredMessage:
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
    return StoredMessage(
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


def conversation_snapshot(conversation: Conversation) -> StoredConversation:
    return StoredConversation(
        conversation.public_id,
        conversation.owner.user_id,
        conversation.session_id or None,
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
    conversation_id = Named.parse(id=conversation_id).id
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


def list_conversations(access: Access, **options: Any) -> ConversationPage:
    """One user's, the most recently used first. The options are the fields of `ConversationsRequest`."""
    request = ConversationsRequest.parse(**options)
    wanted = request.model_dump(include={"archived", "session_id"}, exclude_none=True)
    page, cursor = newest_first(
        conversations_of(access, request.user_id).filter(**wanted), request.cursor, request.limit
    )
    return ConversationPage([*map(conversation_snapshot, page)], cursor)


def newest_first(
    rows: QuerySet[Conversation], cursor: str | None, limit: int
) -> tuple[list[Conversation], str | None]:
    if cursor:
        moment, pk = _read_cursor(cursor)
        rows = rows.filter(Q(updated_at__lt=moment) | Q(id__lt=pk), updated_at__lte=moment)
    found = list(rows.order_by("-updated_at", "-id")[: limit + 1])
    page = found[:limit]
    return page, f"{page[-1].updated_at:{CURSOR_TIME}}Z_{page[-1].pk.hex}" if found[limit:] else None


def _read_cursor(cursor: str) -> tuple[datetime, UUID]:
    moment, _, pk = cursor.partition("Z_")
    try:
        return datetime.strptime(moment, CURSOR_TIME).replace(tzinfo=UTC), UUID(pk)
    except ValueError:
        raise InvalidInput(BAD_CURSOR) from None


def history(access: Access, conversation_id: str, **options: Any) -> MessagePage:
    """Every original message, summarised or not. The options are the fields of `HistoryRequest`."""
    request = HistoryRequest.parse(**options)
    rows = find_conversation(access, conversation_id, request.user_id).messages.all()
    beyond, order = (
        ("position__gte", "position") if request.order == "asc" else ("position__lte", "-position")
    )
    if request.cursor:
        if not re.fullmatch("[0-9]{1,9}", request.cursor):
            raise InvalidInput(BAD_CURSOR)
        rows = rows.filter(**{beyond: int(request.cursor)})
    found = list(rows.order_by(order)[: request.limit + 1])
    following = found[request.limit :]
    return MessagePage(
        [*map(message_snapshot, found[: request.limit])], str(following[0].position) if following else None
    )
