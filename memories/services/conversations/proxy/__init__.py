"""The chat proxy: a Chat Completions request goes on with memory added, and its reply comes back as it is."""

import json
import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from memories.errors import JevMemoryError
from memories.screening import MASK
from memories.services.base import waiting
from memories.services.base.access import Access
from memories.services.conversations.chat_model import configured_model
from memories.services.conversations.proxy.recalling import recall, with_block
from memories.services.conversations.proxy.recording import Recording
from memories.services.conversations.proxy.request import NO_MEMORY_SUFFIX, ChatRequest

if TYPE_CHECKING:
    from memories.llm import ChatModel
    from memories.llm.replies import Reply

logger = logging.getLogger(__name__)

# The end of a reply waits this long for the turn to be stored, so that the next request can recall it.
RECORDING_SECONDS = 2.0
MODELS_SECONDS = 30.0
RELAYED_HEADERS = ("content-type", "retry-after", "x-should-retry", "x-ratelimit-")

MemoryUse = Literal["on", "read-only", "degraded", "failed", "off", "task", "no-user"]


class Relayed(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


def list_models() -> Relayed:
    model = configured_model()
    with waiting.FOR_PROXY.slot(), closing(model.send("models", seconds=MODELS_SECONDS)) as reply:
        return Relayed(reply.status, _headers(reply), _body(reply, model))


class ProxiedChat:
    """One request, open from `send` until `close`. If it `is_stream`, iterate over it; else call `whole`."""

    def __init__(self, access: Access, body: bytes, headers: Mapping[str, str]) -> None:
        request, self._model = ChatRequest(access, body, headers), configured_model()
        self._open, self._recording = ExitStack(), None
        self.conversation_id: str | None = None
        fields = request.fields.copy()
        name = fields.get("model") or self._model.name
        is_off = isinstance(name, str) and name.endswith(NO_MEMORY_SUFFIX)
        if name:
            fields["model"] = name.removesuffix(NO_MEMORY_SUFFIX) if is_off else name
        self.memory: MemoryUse = "off" if is_off else _memory_use(access, request)
        if self.memory == "on":
            self._recording, self.conversation_id = Recording(access, request), request.conversation_id
        if self.memory in ("on", "read-only") and (block := self._recall(access, request)):
            fields["messages"] = with_block(request.messages, request.newest or 0, block)
        self._body = body if fields == request.fields else json.dumps(fields).encode()
        self._asks_for_stream = bool(fields.get("stream"))

    def _recall(self, access: Access, request: ChatRequest) -> str:
        """Whatever goes wrong with memory, the chat goes on without it."""
        used, self.memory = self.memory, "failed"
        try:
            block = recall(access, request)
        except JevMemoryError as error:
            logger.error("A chat went on without memory: %s", error)
            return ""
        except Exception:
            logger.exception("A chat went on without memory")
            return ""
        self.memory = "degraded" if block.degraded else used
        return block.text

    def send(self) -> None:
        with ExitStack() as opening:
            opening.enter_context(waiting.FOR_PROXY.slot())
            if self._recording and not self._asks_for_stream:
                self._recording.begin()  # while the model writes
            self._reply = opening.enter_context(closing(self._model.send("chat/completions", self._body)))
            self._open = opening.pop_all()
        self.status, self.is_stream = self._reply.status, self._reply.is_stream
        self.headers = _headers(self._reply)
        if self.status != 200:
            self._recording = self.conversation_id = None

    def whole(self) -> Relayed:
        with closing(self):
            body = _body(self._reply, self._model)
            self._record_and_wait()
        return Relayed(self.status, self.headers, body)

    def __iter__(self) -> Iterator[bytes]:
        try:
            for event in self._reply.events():
                if event.is_last:
                    self._record_and_wait()
                yield event.raw
        finally:
            self._record_and_wait()

    def close(self) -> None:
        """What the user said is recorded even if they left before the answer ended."""
        self._open.close()
        self._record()

    def _record(self) -> Future[bool | None] | None:
        recording, self._recording = self._recording, None
        answer = self._reply.answer
        return recording.finish(None if answer.fault else answer.message) if recording else None

    def _record_and_wait(self) -> None:
        with suppress(TimeoutError):
            if (stored := self._record()) and not stored.result(RECORDING_SECONDS):
                self.memory = "failed"


def _memory_use(access: Access, request: ChatRequest) -> MemoryUse:
    if request.options.mode == "off":
        return "off"
    if request.user_id is None:
        return "no-user"
    if request.is_task:
        return "task"
    return "read-only" if access.read_only or request.is_temporary else request.options.mode


def _headers(reply: "Reply") -> dict[str, str]:
    return {name: value for name, value in reply.headers.items() if name.startswith(RELAYED_HEADERS)}


def _body(reply: "Reply", model: "ChatModel") -> bytes:
    """The reply's body without our key for the chat model, which a server that refuses it may quote."""
    key = model.api_key.strip().encode()
    return reply.read().replace(key, MASK.encode()) if key and reply.status in (401, 403) else reply.read()
