"""A session for the OpenAI Agents SDK, kept as a jevmemory conversation."""

from contextlib import suppress
from typing import Any, cast

from agents import TResponseInputItem
from agents.memory import SessionSettings, await_session_mutation, resolve_session_limit

from ._calls import LARGEST_PAGE
from .client import AsyncJevMemory
from .errors import NotFound
from .options import NewMessage
from .results import Message

# Metadata keeps what a chat message has no field for. A copy of the text there would survive forgetting.
EXTRAS = "agents_item"
OPAQUE = "agents_opaque"


class JevMemorySession:
    """With `capture`, the user's sentences are also offered to the write gate as facts."""

    def __init__(
        self,
        session_id: str,
        client: AsyncJevMemory,
        *,
        capture: bool = False,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self._client = client
        self._capture = capture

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
        if items:
            messages = [_to_message(dict(item)) for item in items]
            await await_session_mutation(
                self._client.append(self.session_id, messages, capture=self._capture)
            )

    async def pop_item(self) -> TResponseInputItem | None:
        with suppress(NotFound):
            return _to_items(await await_session_mutation(self._client.pop_message(self.session_id)))[-1]
        return None

    async def clear_session(self) -> None:
        with suppress(NotFound):
            await await_session_mutation(self._client.delete_conversation(self.session_id))


def _to_message(item: dict[str, Any]) -> NewMessage:
    message: NewMessage
    match item:
        case {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments, **extras}:
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        case {"type": "function_call_output", "call_id": call_id, "output": output, **extras}:
            message = {"role": "tool", "content": output, "tool_call_id": call_id}
        case {"role": role, "content": content, **extras}:
            message = {"role": role, "content": content}
        case _:
            # Reasoning and hosted tools have no counterpart in chat, and can outgrow metadata.
            return {"role": "assistant", "content": [item], "metadata": {OPAQUE: True}}
    message["metadata"] = {EXTRAS: extras}
    return message


def _to_items(message: Message) -> list[TResponseInputItem]:
    """One item for a message of ours. One that another program wrote may hold text and several calls."""
    if message.metadata.get(OPAQUE):
        return cast(list[TResponseInputItem], message.content)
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
    return cast(list[TResponseInputItem], [item | message.metadata.get(EXTRAS, {}) for item in items])
