"""The calls on conversations."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal
from uuid import uuid4

from ._calls import LARGEST_PAGE, Calls, into, no_result, page_of
from ._endpoint import paged, single, streamed
from ._protocol import Call, as_json_value, path_segment
from .options import Content, Metadata, NewMessage
from .results import AppendResult, Context, Conversation, Generation, Message, Page


def _path(conversation_id: str) -> str:
    return f"/conversations/{path_segment(conversation_id)}"


class ConversationCalls(Calls):
    @single
    def append(
        self,
        conversation_id: str,
        messages: Iterable[NewMessage | Any],
        *,
        user_id: str | None = None,
        scope: str | None = None,
        capture: bool = False,
        session_id: str | None = None,
        title: str | None = None,
        metadata: Metadata | None = None,
        token_threshold: int | None = None,
    ) -> Call[AppendResult]:
        """Add messages, as dicts or as an SDK's own objects, to a conversation. The first call starts it."""
        body = self._for_user(
            user_id,
            messages=[*map(as_json_value, messages)],
            request_id=str(uuid4()),  # which makes a retry harmless
            scope=scope,
            capture=capture,
            session_id=session_id,
            title=title,
            metadata=metadata,
            token_threshold=token_threshold,
        )
        return Call("POST", f"{_path(conversation_id)}/messages", into(AppendResult), body=body)

    @paged
    def messages(
        self,
        conversation_id: str,
        *,
        user_id: str | None = None,
        order: Literal["asc", "desc"] = "asc",
        page_size: int = LARGEST_PAGE,
        cursor: str | None = None,
    ) -> Call[Page[Message]]:
        """Every original message, oldest first unless `order` is "desc"."""
        query = self._for_user(user_id, order=order, limit=page_size, cursor=cursor)
        return Call("GET", f"{_path(conversation_id)}/messages", page_of(Message), query)

    @single
    def pop_message(self, conversation_id: str, *, user_id: str | None = None) -> Call[Message]:
        """Remove the newest message and return it."""
        path = f"{_path(conversation_id)}/messages/last"
        return Call("DELETE", path, into(Message), self._for_user(user_id), repeatable=False)

    @single
    def context(
        self,
        conversation_id: str,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        also_from: Sequence[str] | None = None,
        input: Content | None = None,
        token_budget: int | None = None,
        separate_system: bool = False,
    ) -> Call[Context]:
        """Facts, recalled messages, the summary and recent turns, as messages for a chat model.

        With `separate_system`, the system messages come as one text in `system`, as Anthropic's SDK needs.
        """
        body = self._for_user(
            user_id,
            scope=scope,
            also_from=also_from,
            input=input,
            token_budget=token_budget,
            separate_system=separate_system,
        )
        return Call("POST", f"{_path(conversation_id)}/context", into(Context), body=body)

    def _generate(
        self,
        conversation_id: str,
        input: Content,
        *,
        user_id: str | None = None,
        scope: str | None = None,
        also_from: Sequence[str] | None = None,
        model: str | None = None,
        temperature: float | None = None,
        token_budget: int | None = None,
        capture: bool = True,
        session_id: str | None = None,
        title: str | None = None,
        metadata: Metadata | None = None,
        token_threshold: int | None = None,
    ) -> Call[Generation]:
        """Answer `input` with the server's chat model, and store both turns.

        `generate` returns the whole answer, and `generate_stream` yields its text as it is written.
        """
        body = self._for_user(
            user_id,
            input=input,
            scope=scope,
            also_from=also_from,
            model=model,
            temperature=temperature,
            token_budget=token_budget,
            capture=capture,
            session_id=session_id,
            title=title,
            metadata=metadata,
            token_threshold=token_threshold,
        )
        path = f"{_path(conversation_id)}/generate"
        return Call("POST", path, into(Generation), body=body, repeatable=False)

    generate = single(_generate)
    generate_stream = streamed(_generate)

    @paged
    def conversations(
        self,
        *,
        user_id: str | None = None,
        archived: bool | None = None,
        session_id: str | None = None,
        page_size: int = LARGEST_PAGE,
        cursor: str | None = None,
    ) -> Call[Page[Conversation]]:
        """The user's conversations, the most recently used first."""
        query = self._for_user(
            user_id, archived=archived, session_id=session_id, limit=page_size, cursor=cursor
        )
        return Call("GET", "/conversations", page_of(Conversation), query)

    @single
    def conversation(self, conversation_id: str, *, user_id: str | None = None) -> Call[Conversation]:
        return Call("GET", _path(conversation_id), into(Conversation), self._for_user(user_id))

    @single
    def delete_conversation(self, conversation_id: str, *, user_id: str | None = None) -> Call[None]:
        return Call("DELETE", _path(conversation_id), no_result, self._for_user(user_id), repeatable=False)
