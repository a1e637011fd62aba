"""What messages cost in tokens, and shortening them to fit."""

from bisect import bisect_right
from typing import Any

from memories.search import content_text
from memories.services.base.runtime import get_estimator
from memories.services.conversations.messages import parts
from memories.services.conversations.messages.content import as_json
from memories.services.conversations.messages.extras import IMAGES, REASONING_FIELDS, wrapped_item
from memories.services.conversations.messages.parts import Part, kind_of, parts_of

ChatMessage = dict[str, Any]

CUT = " [cut]"
# What chat formats spend on a message's role and delimiters.
MESSAGE_OVERHEAD = 4
# Models charge for media by its dimensions or length, which the size of its encoding doesn't tell.
MEDIA_TOKENS = 765


def cost(message: ChatMessage) -> int:
    beside = [message[name] for name in ("name", "refusal", *REASONING_FIELDS) if name in message]
    images = message.get(IMAGES)
    return (
        MESSAGE_OVERHEAD
        + count_tokens(message["content"], message.get("tool_calls"))
        + sum(map(count_tokens, beside))
        + MEDIA_TOKENS * (len(images) if isinstance(images, list) else 0)
    )


def count_tokens(content: Any, tool_calls: Any = None) -> int:
    estimate = get_estimator()
    if isinstance(content, list):
        said = sum(map(_part_tokens, content))
    else:
        said = estimate(content if isinstance(content, str) else as_json(content) if content else "")
    return said + (estimate(as_json(tool_calls)) if tool_calls else 0)


def _part_tokens(part: Any) -> int:
    estimate = get_estimator()
    if text := content_text(part):
        return estimate(text)
    if kind_of(part) in parts.MEDIA:
        return MEDIA_TOKENS
    if kind_of(part) == "computer_call_output":
        return MEDIA_TOKENS + estimate(parts.pair_id(part))
    if kind_of(part) in parts.RESULTS:
        return estimate(as_json(parts.with_returned(part, ""))) + count_tokens(parts.returned(part))
    return estimate(as_json(part))


def clipped(text: str, budget: int) -> str:
    """The longest start of the text that fits, marked as cut."""
    estimate = get_estimator()
    if estimate(text) <= budget:
        return text
    length = bisect_right(range(1, len(text)), budget, key=lambda end: estimate(text[:end] + CUT))
    return text[:length] + CUT if length else ""


def texts_of(content: Any) -> list[str]:
    """The texts that `shortened` clips."""
    return [*filter(None, [content_text(content), *map(_result_text, parts_of(content, *parts.RESULTS))])]


def shortened(message: ChatMessage, tokens_each: int) -> ChatMessage:
    """Without media, and with each text clipped. Reasoning is signed, so a tool step keeps it whole."""
    content = message["content"]
    if wrapped_item(content, message) and not parts_of(content, *parts.RESULTS):
        return message
    text = clipped(content_text(content), tokens_each)
    if parts_of(content, *parts.CALLS, *parts.RESULTS) or ("type" in message and isinstance(content, list)):
        message = message | {"content": _shortened_parts(content, text, tokens_each)}
    else:
        message = message | {"content": content and text}
    dropped = (IMAGES,) if "tool_calls" in message else (IMAGES, *REASONING_FIELDS)
    return {name: value for name, value in message.items() if name not in dropped}


def _shortened_parts(content: list[Part], text: str, tokens_each: int) -> list[Part]:
    """In their order, with `text` standing for all the parts that held some."""
    kept = []
    for part in content:
        if kind_of(part) in parts.RESULTS:
            kept.append(parts.with_returned(part, clipped(_result_text(part), tokens_each)))
        elif kind_of(part) in (*parts.CALLS, *parts.REASONING):
            kept.append(part)
        elif text and content_text(part):
            kept.append(part | {"text": text})
            text = ""
    return kept


def _result_text(result: Part) -> str:
    given = parts.returned(result)
    return as_json(given.get("value", given)) if isinstance(given, dict) else content_text(given)
