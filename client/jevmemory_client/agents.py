"""A session for the OpenAI Agents SDK, kept as a jevmemory conversation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast
from uuid import uuid4

from agents import TResponseInputItem
from agents.memory import (
    SessionSettings,
    await_session_mutation,
    coerce_session_settings,
    resolve_session_limit,
)

from ._calls import LARGEST_PAGE
from ._storable import NUL_SYMBOL, json_bytes, with_replaced, within_limit
from .client import AsyncJevMemory
from .errors import NotFound
from .options import NewMessage
from .results import Message

# Metadata keeps what a chat message has no field for. A copy of the text there would survive forgetting.
EXTRAS = "agents_item"
OPAQUE = "agents_opaque"
HAD_NUL = "agents_nul"
# A little under the server's limits on a message's metadata and on one request.
EXTRAS_BYTES, REQUEST_BYTES, REQUEST_MESSAGES = 16_000, 16_000_000, 1_000


class JevMemorySession:
    """With `capture`, the user's sentences are also offered to the write gate as facts, in `scope`."""

    def __init__(
        self,
        session_id: str,
        client: AsyncJevMemory,
        *,
        capture: bool = False,
        scope: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = coerce_session_settings(session_settings or {})
        self._client = client
        self._capture = capture
        self._scope = scope

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        limit = resolve_session_limit(limit, self.session_settings)
        if limit is not None and limit <= 0:
            return []
        page_size = min(limit or LARGEST_PAGE, LARGEST_PAGE)
        newest_first: list[Message] = []
        with suppress(NotFound):
            async for message in self._client.messages(self.session_id, order="desc", page_size=page_size):
                newest_first.append(message)
                if len(newest_first) == limit:
                    break
        return [item for message in reversed(newest_first) for item in _to_items(message)]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        # Without ids, items that say the same as earlier ones could be taken for a history sent again.
        messages = [_to_message(dict(item)) | {"id": str(uuid4())} for item in items]
        await await_session_mutation(self._append(messages))

    async def _append(self, messages: list[NewMessage]) -> None:
        for batch in _batches(messages):
            await self._client.append(self.session_id, batch, capture=self._capture, scope=self._scope)

    async def pop_item(self) -> TResponseInputItem | None:
        with suppress(NotFound):
            return _to_items(await await_session_mutation(self._client.pop_message(self.session_id)))[-1]
        return None

    async def clear_session(self) -> None:
        with suppress(NotFound):
            await await_session_mutation(self._client.delete_conversation(self.session_id))


def _batches(messages: list[NewMessage]) -> Iterator[list[NewMessage]]:
    batch: list[NewMessage] = []
    total = 0
    for message in messages:
        size = len(json.dumps(message))
        if batch and (total + size > REQUEST_BYTES or len(batch) == REQUEST_MESSAGES):
            yield batch
            batch, total = [], 0
        batch.append(message)
        total += size
    if batch:
        yield batch


def _to_message(given: dict[str, Any]) -> NewMessage:
    item = within_limit(with_replaced(given, "\0", NUL_SYMBOL))
    flags = {HAD_NUL: True} if "\\u0000" in json.dumps(given) else {}
    message: NewMessage | None = None
    match item:
        case {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments, **extras}:
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        case {
            "type": "function_call_output",
            "call_id": call_id,
            "output": str() | list() as output,
            **extras,
        }:
            message = {"role": "tool", "content": output, "tool_call_id": call_id}
        case {"role": role, "content": content, **extras}:
            message = {"role": role, "content": content}
    if message is None or json_bytes(extras) > EXTRAS_BYTES:
        # Reasoning and hosted tools have no counterpart in chat, and can outgrow metadata.
        return {"role": "assistant", "content": [item], "metadata": {OPAQUE: True} | flags}
    message["metadata"] = {EXTRAS: extras, **flags}
    return message


def _to_items(message: Message) -> list[TResponseInputItem]:
    items = message.content if message.metadata.get(OPAQUE) else _chat_items(message)
    if message.metadata.get(HAD_NUL):
        items = with_replaced(items, NUL_SYMBOL, "\0")
    return cast(list[TResponseInputItem], items)


def _chat_items(message: Message) -> list[dict[str, Any]]:
    """One item for a message of ours. One that another program wrote may hold text and several calls."""
    items: list[dict[str, Any]] = []
    if message.role == "tool":
        items.append(
            {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
        )
    elif message.content or not message.tool_calls:
        items.append({"role": message.role, "content": message.content})
    items += [
        {"type": "function_call", "call_id": c["id"], **c["function"]} for c in message.tool_calls or ()
    ]
    return [item | message.metadata.get(EXTRAS, {}) for item in items]
