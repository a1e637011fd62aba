"""Makes an OpenAI Agents item fit the server's limits on a message, so that no tool's output ends a run."""

import json
from typing import Any

MESSAGE_BYTES, TEXT_BYTES = 4 * 1024 * 1024, 1024 * 1024
SHORTEST_CUT = 256
# PostgreSQL cannot store NUL, so a message holds Unicode's symbol for it.
NUL_SYMBOL = "\u2400"
CUT = "\n[cut: too long to store]"
MEDIA_NOTE = {"type": "input_text", "text": "[left out: a file too large to store]"}
BLANK_IMAGE = (
    "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAQAAAC1HAwCAAAAC0lEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII="
)


def json_bytes(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def with_replaced(value: Any, old: str, new: str) -> Any:
    """A copy with `old` replaced in every string. Lone surrogates, which UTF-8 cannot hold, become "?"."""
    if isinstance(value, str):
        return value.replace(old, new).encode(errors="replace").decode()
    if isinstance(value, dict):
        return {with_replaced(name, old, new): with_replaced(part, old, new) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [with_replaced(part, old, new) for part in value]
    return value


def within_limit(item: dict[str, Any]) -> dict[str, Any]:
    """The item, or a copy whose largest files are left out and whose longest texts are cut."""
    fitted, longest = item, MESSAGE_BYTES
    while not _fits(fitted) and longest > SHORTEST_CUT:
        longest = longest * 3 // 4
        fitted = _cut(item, longest)
    return fitted


def _fits(item: dict[str, Any]) -> bool:
    content = item.get("content")
    texts = (
        [part.get("text") for part in content if isinstance(part, dict)]
        if isinstance(content, list)
        else content
    )
    return json_bytes(item) <= MESSAGE_BYTES and json_bytes(texts) <= TEXT_BYTES


def _cut(value: Any, longest: int) -> Any:
    # A model's API refuses part of a file, so a file is replaced whole, by something valid in its place.
    match value:
        case {"type": "input_image" | "input_file" | "input_audio"} if json_bytes(value) > longest:
            return MEDIA_NOTE
        case {"type": "computer_screenshot"} if json_bytes(value) > longest:
            return value | {"image_url": BLANK_IMAGE}
        case {"type": "image_generation_call"} if json_bytes(value) > longest:
            return value | {"result": None}
        case dict():
            return {name: _cut(part, longest) for name, part in value.items()}
        case list():
            return [_cut(part, longest) for part in value]
        case str() if len(value) > longest:
            return value[:longest] + CUT
    return value
