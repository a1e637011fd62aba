"""NeuroLink's conversations, as it keeps them in Redis and prints them."""

import json
from collections import defaultdict, deque
from typing import Any

from memories.formats.records import Transcript, Unreadable
from memories.formats.rows import Row

ANONYMOUS_USERS = ("randomUser", "session-only")


def read_conversation(row: Row) -> Transcript:
    # NeuroLink finds a history by its session id; `id` is only a label there.
    session_id = row.string("session_id", "conversation_id", "id")
    if session_id is None:
        raise Unreadable("It has no sessionId.")
    user_id = row.string("user_id")
    threshold = row.number("token_threshold")
    return Transcript(
        where=row.place.where,
        id=session_id,
        user_id=None if user_id in ANONYMOUS_USERS else user_id,
        session_id=session_id,
        title=row.string("title"),
        metadata=row.mapping("additional_metadata", "metadata"),
        token_threshold=int(threshold) if threshold else None,
        summary=row.string("summarized_message"),
        last_summarised_id=row.string("summarized_up_to_message_id"),
        created_at=row.date("created_at"),
        updated_at=row.date("updated_at", "last_activity"),
        messages=_messages(row),
    )


def _messages(conversation: Row) -> list[dict[str, Any]]:
    messages = []
    # NeuroLink doesn't link a result to its call, so each result answers its tool's oldest open call.
    open_calls: defaultdict[str, deque[str]] = defaultdict(deque)
    for number, fields in enumerate(conversation.array("messages"), 1):
        try:
            row = Row(fields, conversation.place.at(f"message {number}"))
            messages.append(_message(row, row.string("id") or f"neurolink-{number}", open_calls))
        except Unreadable as error:
            raise Unreadable(f"Message {number}: {error}") from None
    return messages


def _message(row: Row, message_id: str, open_calls: defaultdict[str, deque[str]]) -> dict[str, Any]:
    role = (row.string("role") or "").strip().lower()
    tool = row.string("tool") or "tool"
    message = {
        "id": message_id,
        "role": role,
        "content": row.get("content") or "",
        "timestamp": row.date("timestamp"),
        "metadata": row.mapping("metadata"),
    }
    if role == "tool_call":
        open_calls[tool].append(message_id)
        function = {"name": tool, "arguments": json.dumps(row.get("args") or {}, ensure_ascii=False)}
        return message | {
            "role": "assistant",
            "tool_calls": [{"id": message_id, "type": "function", "function": function}],
        }
    if role == "tool_result":
        return message | {
            "role": "tool",
            "name": tool,
            "content": message["content"] or json.dumps(row.get("result"), ensure_ascii=False),
            "tool_call_id": open_calls[tool].popleft() if open_calls[tool] else message_id,
        }
    return message
