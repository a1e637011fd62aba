"""Deleting messages and conversations. Facts captured from them stay until they are forgotten."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memories.errors import NotFound
from memories.models import Owner
from memories.models.conversations import Capture, Conversation, Message, Passage
from memories.services.base.access import Access
from memories.services.base.telemetry import traces
from memories.services.conversations import summaries
from memories.services.conversations.history import capture
from memories.services.conversations.history.reading import (
    NO_SUCH_CONVERSATION,
    StoredMessage,
    find_conversation,
    message_snapshot,
    visible_conversations,
)
from memories.services.conversations.messages import window
from memories.services.conversations.recall import passages
from memories.services.store.change import Change, changing
from memories.services.store.residue import leave_no_copy

CONVERSATIONS_PER_TRANSACTION = 50


def delete_conversation(access: Access, conversation_id: str, user_id: str | None = None) -> None:
    access.require_write()
    found = find_conversation(access, conversation_id, user_id)
    delete_conversations(access, Conversation.objects.filter(pk=found.pk))


def delete_conversations(
    access: Access, chosen: QuerySet[Conversation], *, idle_since: datetime | None = None
) -> int:
    """Delete those of `chosen` that the caller can see, and return how many went.

    Their user's traces go too, since a state may hold the messages: all, or those before `idle_since`.
    """
    access.require_write()
    chosen = access.visible(chosen)
    by_user: defaultdict[str, list[UUID]] = defaultdict(list)
    for user_id, pk in chosen.values_list("owner__user_id", "pk"):
        by_user[user_id].append(pk)
    deleted = 0
    for user_id, pks in by_user.items():
        for start in range(0, len(pks), CONVERSATIONS_PER_TRANSACTION):
            with changing(access, [user_id]) as change:
                # Chosen again under the lock, since one that was idle may just have been resumed.
                step = chosen.filter(pk__in=pks[start : start + CONVERSATIONS_PER_TRANSACTION])
                deleted += _delete(change, change.owners[user_id], list(step.values_list("pk", flat=True)))
                traces.purge(change.owners.values(), before=idle_since)
    if deleted:
        transaction.on_commit(leave_no_copy)
    return deleted


def delete_idle(access: Access) -> int:
    """Apply the space's retention, if an operator has set one."""
    if access.space.retention_days is None:
        return 0
    cutoff = timezone.now() - timedelta(days=access.space.retention_days)
    return delete_conversations(
        access, visible_conversations(access).filter(updated_at__lt=cutoff), idle_since=cutoff
    )


def pop_message(access: Access, conversation_id: str, user_id: str | None = None) -> StoredMessage:
    """Remove the newest message and return it."""
    access.require_write()
    found = find_conversation(access, conversation_id, user_id)
    with changing(access, [found.owner.user_id]) as change:
        conversation = Conversation.objects.filter(pk=found.pk).first()
        if conversation is None:
            raise NotFound(NO_SUCH_CONVERSATION)
        conversation.owner = change.owners[found.owner.user_id]
        message = conversation.messages.order_by("position").last()
        if message is None:
            raise NotFound("The conversation has no messages.")
        _delete_messages(change, conversation.owner, Message.objects.filter(pk=message.pk))
        traces.purge([conversation.owner])
        conversation.message_count -= 1
        conversation.instruction_count = min(conversation.instruction_count, conversation.message_count)
        conversation.total_tokens -= message.tokens
        save_after_removal(change, conversation, message.position)
    transaction.on_commit(leave_no_copy)
    return message_snapshot(message)


def save_after_removal(change: Change, conversation: Conversation, position: int) -> None:
    """Save a conversation that lost text at `position`, dropping any summary that may hold that text."""
    if position < conversation.summarised_count:
        summaries.reset(conversation)
    conversation.revision += 1
    conversation.removals += 1
    conversation.save()
    summaries.schedule(conversation, change.access.space)
    transaction.on_commit(partial(window.discard, [conversation.pk]))


def _delete(change: Change, owner: Owner, pks: list[UUID]) -> int:
    _delete_messages(change, owner, Message.objects.filter(conversation__in=pks))
    Conversation.objects.filter(pk__in=pks).delete()
    transaction.on_commit(partial(window.discard, pks))
    return len(pks)


def _delete_messages(change: Change, owner: Owner, messages: QuerySet[Message]) -> None:
    capture.drop_rejected(change, change.load(capture.rejected_from(messages)))
    Capture.objects.filter(message__in=messages).delete()
    Passage.objects.filter(message__in=messages).delete()
    messages.only("pk").delete()
    passages.announce(owner, removed=True)
