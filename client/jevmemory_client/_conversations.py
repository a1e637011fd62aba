"""The calls on conversations."""

from collections.abc import Iterable
from typing import Unpack
from uuid import uuid4

from ._calls import Calls, into, nothing
from ._endpoint import paged, single, streamed
from ._protocol import Call, segment
from .options import (
    AppendOptions,
    Content,
    ContextOptions,
    ConversationsOptions,
    GenerateOptions,
    HistoryOptions,
    NewMessage,
    UserOption,
)
from .results import AppendResult, Context, Conversation, Generation, Message, Page


def _path(conversation_id: str) -> str:
    return f"/conversations/{segment(conversation_id)}"


class ConversationCalls(Calls):
    @single
    def append(
        self, conversation_id: str, messages: Iterable[NewMessage], **options: Unpack[AppendOptions]
    ) -> Call[AppendResult]:
        """Add messages to a conversation, starting it if need be."""
        # The server skips an id it already has, so giving every message one makes a retry harmless.
        identified = [{**message, "id": message.get("id") or str(uuid4())} for message in messages]
        body = self._fields(options, messages=identified)
        return Call("POST", f"{_path(conversation_id)}/messages", into(AppendResult), body=body)

    @paged
    def messages(self, conversation_id: str, **options: Unpack[HistoryOptions]) -> Call[Page[Message]]:
        """Every original message, oldest first unless `order` is "desc"."""
        return self._listing(f"{_path(conversation_id)}/messages", Message, options)

    @single
    def pop_message(self, conversation_id: str, **options: Unpack[UserOption]) -> Call[Message]:
        """Remove the newest message and return it."""
        path = f"{_path(conversation_id)}/messages/last"
        return Call("DELETE", path, into(Message), self._fields(options), repeatable=False)

    @single
    def context(self, conversation_id: str, **options: Unpack[ContextOptions]) -> Call[Context]:
        """Facts, recalled messages, the summary and recent turns, as messages for a chat model."""
        return Call("POST", f"{_path(conversation_id)}/context", into(Context), body=self._fields(options))

    @single
    def generate(
        self, conversation_id: str, input: Content, **options: Unpack[GenerateOptions]
    ) -> Call[Generation]:
        """Answer `input` with the server's chat model, and store both turns."""
        body = self._fields(options, input=input)
        return Call(
            "POST", f"{_path(conversation_id)}/generate", into(Generation), body=body, repeatable=False
        )

    @streamed
    def generate_stream(
        self, conversation_id: str, input: Content, **options: Unpack[GenerateOptions]
    ) -> Call[None]:
        """Like `generate`, yielding the answer's text as it is written."""
        body = self._fields(options, input=input, stream=True)
        return Call("POST", f"{_path(conversation_id)}/generate", nothing, body=body, repeatable=False)

    @paged
    def conversations(self, **options: Unpack[ConversationsOptions]) -> Call[Page[Conversation]]:
        """The user's conversations, the most recently used first."""
        return self._listing("/conversations", Conversation, options)

    @single
    def conversation(self, conversation_id: str, **options: Unpack[UserOption]) -> Call[Conversation]:
        return Call("GET", _path(conversation_id), into(Conversation), self._fields(options))

    @single
    def delete_conversation(self, conversation_id: str, **options: Unpack[UserOption]) -> Call[None]:
        return Call("DELETE", _path(conversation_id), nothing, self._fields(options), repeatable=False)
