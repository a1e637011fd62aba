"""A stretch of one conversation, with what an operator should see beside each message."""

from collections import defaultdict
from dataclasses import dataclass
from uuid import UUID

from memories.dashboard.queries.paging import PAGE_SIZE
from memories.errors import NotFound
from memories.models import Memory
from memories.models.conversations import Capture, Conversation, Message
from memories.services.base.access import Access
from memories.services.conversations.history.reading import NO_SUCH_CONVERSATION, visible_conversations
from memories.services.conversations.messages.content import readable


@dataclass(frozen=True)
class Entry:
    message: Message
    text: str
    facts: list[Memory]
    ends_summary: bool


def find_by_pk(access: Access, pk: UUID) -> Conversation:
    if conversation := visible_conversations(access).filter(pk=pk).first():
        return conversation
    raise NotFound(NO_SUCH_CONVERSATION)


def page_holding(position: int) -> int:
    return max(position, 0) // PAGE_SIZE + 1


def entries(conversation: Conversation, page: int) -> list[Entry]:
    start = (page - 1) * PAGE_SIZE
    messages = conversation.messages.filter(position__range=(start, start + PAGE_SIZE - 1))
    facts = defaultdict(list)
    for capture in Capture.objects.filter(message__in=messages).select_related("memory").order_by("pk"):
        facts[capture.message_id].append(capture.memory)
    return [
        Entry(
            m, readable(m.content, m.tool_calls), facts[m.pk], m.position + 1 == conversation.summarised_count
        )
        for m in messages.order_by("position")
    ]
