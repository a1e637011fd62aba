"""Answering a turn with a chat model, from the context, and storing both sides of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING

from memories.errors import InvalidInput
from memories.judges.base import Usage
from memories.models.conversations import Message
from memories.search import content_text
from memories.services.base import waiting
from memories.services.base.access import Access
from memories.services.base.runtime import get_estimator
from memories.services.conversations.chat_model import configured_model
from memories.services.conversations.context import Assembly
from memories.services.conversations.history.appending import PendingMessages
from memories.services.conversations.history.capture import Captured
from memories.services.conversations.history.reading import StoredMessage
from memories.services.conversations.inputs import (
    INSTRUCTING_ROLES,
    ContextRequest,
    GenerateRequest,
    NewMessage,
)
from memories.services.conversations.messages.sizing import ChatMessage

if TYPE_CHECKING:
    from memories.llm import ChatModel
    from memories.llm.answers import Answer

CHAT_PARTS = ("image_url", "input_audio", "file")


@dataclass(frozen=True)
class Generated:
    content: str
    usage: Usage
    model: str
    messages: list[StoredMessage]
    captured: list[Captured]
    masked: int
    degraded: bool


class Generation:
    """One turn. Nothing is stored unless the model finishes its answer, so a failed one can be sent again."""

    def __init__(
        self, access: Access, conversation_id: str, request: GenerateRequest, model: "ChatModel | None" = None
    ) -> None:
        self._pending = PendingMessages(access, conversation_id, request)
        self._model, self._temperature = model or configured_model(request.model), request.temperature
        if not _is_sendable(_for_chat({"role": "user", "content": request.input})):
            raise InvalidInput(f"input: needs text or a part of type {', '.join(CHAT_PARTS)}.")
        wanted = ContextRequest(
            user_id=request.user_id,
            input=request.input,
            token_budget=request.token_budget,
            scope=request.scope,
            also_from=request.also_from,
        )
        assembly = Assembly(access, conversation_id, wanted)
        self._context = assembly.build(request.token_budget)
        if [message["content"] for message in self._context.messages[-1:]] != [assembly.input[0]["content"]]:
            raise InvalidInput("token_budget: too small to hold the input.")
        turn = NewMessage(id=assembly.appended_input_id, role="user", content=request.input)
        self._pending.add([turn], capturing=request.capture)
        if request.capture and assembly.appended_input_id:
            self._pending.capture_stored(assembly.appended_input_id)

    def whole(self) -> Generated:
        with waiting.FOR_LLM.slot():
            answer = self._model.complete(self._messages(), temperature=self._temperature)
        return self._store(answer)

    def streamed(self) -> Iterator[str | Generated]:
        """Pieces of the answer as the model writes them, and then the result."""
        with waiting.FOR_LLM.slot():
            for piece in self._model.stream(self._messages(), temperature=self._temperature):
                yield piece if isinstance(piece, str) else self._store(piece)

    def _messages(self) -> list[ChatMessage]:
        """Many models' templates take one system message only, at the start."""
        messages = self._context.messages
        opening = [*takewhile(lambda message: message["role"] in INSTRUCTING_ROLES, messages)]
        system = "\n\n".join(content_text(message["content"]) for message in opening)
        said = [*map(_for_chat, messages[len(opening) :])]
        said = [message for message in said if _is_sendable(message)]
        return [{"role": "system", "content": system}, *said] if system else said

    def _store(self, answer: "Answer") -> Generated:
        message = NewMessage.fitted(answer.message)
        self._pending.add([message])
        stored = self._pending.store()
        sent = answer.input_tokens or self._context.tokens
        received = answer.output_tokens or get_estimator()(answer.text)
        return Generated(
            content_text(message.content),
            Usage(sent, received, sent + received, calls=1),
            self._model.name or answer.model,
            stored.messages,
            stored.captured,
            stored.masked,
            self._context.degraded,
        )


def _for_chat(message: ChatMessage) -> ChatMessage:
    """Without what Chat Completions refuses: other protocols' parts, calls without ids, and names."""
    content = message["content"] or ""
    if isinstance(content, list):
        known = [part for part in content if content_text(part) or part.get("type") in CHAT_PARTS]
        parts = [{"type": "text", "text": part["text"]} if content_text(part) else part for part in known]
        content = content_text(parts) if all(map(content_text, parts)) else parts
    role = Message.Role.SYSTEM.value if message["role"] in INSTRUCTING_ROLES else message["role"]
    calls = [call for call in message.get("tool_calls", ()) if call.get("id")]
    tools = {"tool_calls": calls, "tool_call_id": message.get("tool_call_id")}
    return {"role": role, "content": content} | {name: value for name, value in tools.items() if value}


def _is_sendable(message: ChatMessage) -> bool:
    if message["role"] == Message.Role.TOOL:
        return "tool_call_id" in message
    return bool(message["content"]) or "tool_calls" in message
