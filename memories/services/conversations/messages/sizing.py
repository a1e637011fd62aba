"""What messages cost in tokens, and shortening them to fit."""

from bisect import bisect_right
from typing import Any

from memories.services.base.runtime import get_estimator
from memories.services.conversations.messages.content import (
    TOOL_CALL,
    TOOL_RESULT,
    as_json,
    is_text,
    parts_of,
    text_of,
)

ChatMessage = dict[str, Any]

CUT = " [cut]"
# What chat formats spend on a message's role and delimiters.
MESSAGE_OVERHEAD = 4
# Models charge for media by its dimensions or length, which the size of its encoding doesn't tell.
MEDIA_TOKENS = 765
MEDIA_PARTS = ("image", "image_url", "input_image", "input_audio", "file", "input_file", "document")


def cost(message: ChatMessage) -> int:
    name = get_estimator()(message["name"]) if "name" in message else 0
    return MESSAGE_OVERHEAD + name + count_tokens(message["content"], message.get("tool_calls"))


def count_tokens(content: Any, tool_calls: Any = None) -> int:
    estimate = get_estimator()
    said = sum(map(_part_tokens, content)) if isinstance(content, list) else estimate(content or "")
    return said + (estimate(as_json(tool_calls)) if tool_calls else 0)


def _part_tokens(part: Any) -> int:
    match part:
        case _ if is_text(part):
            return get_estimator()(part["text"])
        case {"type": kind} if kind in MEDIA_PARTS:
            return MEDIA_TOKENS
        case {"type": kind, "content": str() | list() as returned, **rest} if kind == TOOL_RESULT:
            return get_estimator()(as_json(rest)) + count_tokens(returned)
    return get_estimator()(as_json(part))


def clipped(text: str, budget: int) -> str:
    """The longest start of the text that fits, marked as cut."""
    estimate = get_estimator()
    if estimate(text) <= budget:
        return text
    length = bisect_right(range(1, len(text)), budget, key=lambda end: estimate(text[:end] + CUT))
    return text[:length] + CUT if length else ""


def texts_of(content: Any) -> list[str]:
    """The texts that `shortened` clips."""
    results = [part.get("content") for part in parts_of(content, TOOL_RESULT)]
    return [*filter(None, map(text_of, [content, *results]))]


def shortened(content: Any, tokens_each: int) -> Any:
    """Only its text, tool calls and tool results, with each text clipped."""
    text = clipped(text_of(content), tokens_each)
    calls = parts_of(content, TOOL_CALL)
    results = [
        part | {"content": clipped(text_of(part.get("content")), tokens_each)}
        for part in parts_of(content, TOOL_RESULT)
    ]
    if calls or results:
        return [*results, *([{"type": "text", "text": text}] if text else []), *calls]
    return content and text
