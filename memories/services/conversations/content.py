"""Reading and rewriting what a message holds, whether it is a string or a list of parts."""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection
from typing import Any

import orjson

from memories.models.fields import digest
from memories.screening import mask_secrets
from memories.search import split_sentences
from memories.tokens import TokenEstimator

FORGOTTEN = "[forgotten]"
SENTENCE_ENDS = ".!?。！？"
CUT = " [cut]"
# Models charge for media by its dimensions or length, which the size of its encoding doesn't tell.
MEDIA_TOKENS = 765
MEDIA_PARTS = {"image", "image_url", "input_image", "input_audio", "file", "input_file", "document"}

# Random bytes can look like a credential, and masking them would ruin an image or sealed reasoning.
_BINARY_FIELDS = {"encrypted_content", "signature", "data", "file_data", "url", "image_url"}
_BINARY = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=-]*|[\w+/=-]{200,}", re.A)


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if is_text(part))
    return content or ""


def readable(content: Any, tool_calls: list[dict[str, Any]] | None) -> str:
    """For a person: its text, the kinds of its other parts, and its tool calls."""
    parts = content if isinstance(content, list) else [{"text": content}] if content else []
    said = [part["text"] if is_text(part) else f"[{part.get('type', 'part')}]" for part in parts]
    return "\n".join([*said, *map(_readable_call, tool_calls or ())])


def _readable_call(call: dict[str, Any]) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"Calls {name}({arguments})"
    return f"Calls {_json(call)}"


def is_text(part: dict[str, Any]) -> bool:
    return isinstance(part.get("text"), str)


def with_text(content: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(content, list):
        return [part | {"text": rewrite(part["text"])} if is_text(part) else part for part in content]
    return content and rewrite(content)


def with_strings(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Rewrite the texts in JSON data, and in the JSON that tool calls and results hold as a string."""

    def rewrite_within(text: str) -> str:
        text = rewrite(text)
        parsed = _parsed(text)
        rewritten = _with_values(parsed, rewrite)
        return text if rewritten == parsed else _json(rewritten)

    return _with_values(value, rewrite_within)


def _with_values(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "type" else _with_values(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_values(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value


def is_blank(text: str) -> bool:
    """Whether it says nothing, or nothing but that something was forgotten."""
    return not text.replace(FORGOTTEN, "").strip().strip(SENTENCE_ENDS + " ")


def with_sentences(text: str, rewrite: Callable[[str], str]) -> str:
    """A sentence rewritten to nothing takes the space before it along. Other spacing stays as it was."""
    pieces: list[str] = []
    done = 0
    for sentence in split_sentences(text):
        start = text.index(sentence, done)
        if rewritten := rewrite(sentence):
            pieces += [text[done:start] if pieces or not done else "", rewritten]
        done = start + len(sentence)
    return "".join(pieces) + text[done:] if pieces or not done else ""


def usable(content: Any, withheld: Collection[str], stand_in: str = "") -> Any:
    """What of a message may reach a model."""
    if not withheld:
        return content
    return with_text(
        content, lambda text: with_sentences(text, lambda s: stand_in if digest(s) in withheld else s)
    )


def count_tokens(content: Any, tool_calls: Any, estimate: TokenEstimator) -> int:
    def of_part(part: dict[str, Any]) -> int:
        if is_text(part):
            return estimate(part["text"])
        return MEDIA_TOKENS if str(part.get("type")) in MEDIA_PARTS else estimate(_json(part))

    said = sum(map(of_part, content)) if isinstance(content, list) else estimate(content or "")
    return said + (estimate(_json(tool_calls)) if tool_calls else 0)


def clipped(text: str, budget: int, estimate: TokenEstimator) -> str:
    """The longest start of the text that fits, marked as cut."""
    if estimate(text) <= budget:
        return text
    length = bisect_right(range(1, len(text)), budget, key=lambda end: estimate(text[:end] + CUT))
    return text[:length] + CUT if length else ""


def masked(fields: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """A message's fields without credentials, and how many there were."""
    cleaned, count = mask_secrets(_without_binary(fields))
    return (_restored(cleaned, fields) if count else fields), count


def _without_binary(value: Any, field: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _without_binary(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_binary(item) for item in value]
    if not isinstance(value, str):
        return value
    if field in _BINARY_FIELDS and _BINARY.fullmatch(value):
        return None
    # Parsing a tool call's arguments lets masking see their names, and leaves them valid JSON.
    return (field == "arguments" and _parsed(value)) or value


def _restored(cleaned: Any, original: Any) -> Any:
    if isinstance(original, dict):
        pairs = zip(cleaned.items(), original.values(), strict=True)
        return {key: _restored(item, before) for (key, item), before in pairs}
    if isinstance(original, list):
        return [_restored(item, before) for item, before in zip(cleaned, original, strict=True)]
    if isinstance(original, str) and isinstance(cleaned, dict | list):
        return original if cleaned == _parsed(original) else _json(cleaned)
    return original if cleaned is None else cleaned


def _parsed(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        parsed = orjson.loads(text)
        orjson.dumps(parsed)  # refuses data nested too deep to walk
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return parsed


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
