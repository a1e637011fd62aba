"""Finding and printing conversations at the terminal."""

from memories.errors import InvalidInput, NotFound
from memories.management.base import printable
from memories.models.conversations import Conversation
from memories.services.base.access import Access
from memories.services.conversations.history.reading import (
    NO_SUCH_CONVERSATION,
    StoredMessage,
    message_snapshot,
    visible_conversations,
)
from memories.services.conversations.inputs import NamedConversation
from memories.services.conversations.messages.content import readable


def resolve(access: Access, conversation_id: str) -> Conversation:
    """A conversation's id is enough when only one user has it."""
    found = list(
        visible_conversations(access).filter(public_id=NamedConversation.parse(id=conversation_id).id)[:2]
    )
    if not found:
        raise NotFound(f"{NO_SUCH_CONVERSATION} See `jevmemory loop --list-conversations`.")
    if found[1:]:
        raise InvalidInput("Several users have a conversation with that id. Pass --user.")
    return found[0]


def messages_of(conversation: Conversation) -> list[StoredMessage]:
    return [*map(message_snapshot, conversation.messages.order_by("position"))]


def describe(message: StoredMessage) -> str:
    said = readable(message.content, message.tool_calls)
    return in_lines(f"[{message.timestamp:%Y-%m-%d %H:%M}] {message.role}: {said}", indent="  ")


def in_lines(text: str, indent: str = "") -> str:
    return f"\n{indent}".join(map(printable, text.split("\n")))
