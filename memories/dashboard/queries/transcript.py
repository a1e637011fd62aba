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

SHOWN_CHARACTERS = 6_000


@dataclass(frozen=True)
class ShownMessage:
    message: Message
    stretches: list[tuple[str, Memory | None]]  # its text, with the fact that each part became
    unshown: int  # characters
    facts: list[Memory]
    ends_summary: bool


def find_by_pk(access: Access, pk: UUID) -> Conversation:
    if conversation := visible_conversations(access).filter(pk=pk).first():
        return conversation
    raise NotFound(NO_SUCH_CONVERSATION)


def page_holding(position: int) -> int:
    return max(position, 0) // PAGE_SIZE + 1


def entries(conversation: Conversation, page: int) -> list[ShownMessage]:
    start = (page - 1) * PAGE_SIZE
    return _entries(conversation, start, start + PAGE_SIZE - 1, SHOWN_CHARACTERS)


def whole_entry(conversation: Conversation, position: int) -> ShownMessage:
    found = _entries(conversation, position, position, None) if position < conversation.message_count else []
    if not found:
        raise NotFound("The conversation has no such message.")
    return found[0]


def _entries(conversation: Conversation, first: int, last: int, most: int | None) -> list[ShownMessage]:
    messages = conversation.messages.filter(position__range=(first, last))
    captures = defaultdict(list)
    for capture in Capture.objects.filter(message__in=messages).select_related("memory").order_by("pk"):
        captures[capture.message_id].append(capture)
    found = []
    for message in messages.order_by("position"):
        text, own = readable(message.content, message.tool_calls), captures[message.pk]
        shown, ends_summary = text[:most], message.position + 1 == conversation.summarised_count
        stretches = _stretches(shown, _spans(text, own))
        found.append(
            ShownMessage(message, stretches, len(text) - len(shown), [c.memory for c in own], ends_summary)
        )
    return found


def _spans(text: str, captures: list[Capture]) -> list[tuple[int, int, Memory]]:
    """Images and tool calls push a span later in `text`, and a forgetting may have moved it earlier."""
    spans = []
    for capture in captures:
        words = capture.memory.text
        start = text.find(words, capture.start or 0)
        if (start := start if start >= 0 else text.rfind(words)) >= 0:
            spans.append((start, start + len(words), capture.memory))
    return sorted(spans, key=lambda span: span[:2])


def _stretches(text: str, spans: list[tuple[int, int, Memory]]) -> list[tuple[str, Memory | None]]:
    stretches: list[tuple[str, Memory | None]] = []
    done = 0
    for start, end, memory in spans:
        stretches += [(text[done:start], None), (text[max(start, done) : end], memory)]
        done = max(done, end)
    return [(words, memory) for words, memory in (*stretches, (text[done:], None)) if words]
