"""Masking the credentials in a message, without damaging its images or its tool calls' JSON."""

import re
from collections.abc import Sequence
from typing import Any

from memories.judges.local.stated_secrets import Confirmation, stated_secrets
from memories.screening import MASK, find_secret, mask_secrets
from memories.search import content_text
from memories.search.state import Turn
from memories.services.conversations.messages.content import as_json, parsed_json, replaced

# Random bytes can look like a credential, and masking them would ruin an image or sealed reasoning.
_BINARY_FIELDS = {
    "encrypted_content",
    "signature",
    "data",
    "file_data",
    "url",
    "image_url",
    "image",
    "images",
    "result",
}
_DATA_URL = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=-]*", re.A)
_BASE64 = re.compile(r"[\w+/=-]{200,}", re.A)
# A long key also looks like base64, but this much of its start gives it away.
_PREFIX_CHARACTERS = 64


def masked(fields: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """A message's fields without credentials, and how many there were."""
    cleaned, count = mask_secrets(_for_screening(fields), confirm=Confirmation())
    return _restored(cleaned, fields), count


def without_stated_secrets(content: Any, before: Sequence[Turn]) -> tuple[Any, int]:
    """A user's content without the credentials that only the reader can tell, and how many there were."""
    spans = stated_secrets(content_text(content), before)
    if not spans or isinstance(content, str):
        return replaced(content, spans, MASK) if spans else content, len(spans)
    parts, at = [], 0
    for part in content:
        if text := content_text(part):
            own = [
                (max(0, start - at), end - at) for start, end in spans if start < at + len(text) and at < end
            ]
            part = part | {"text": replaced(text, own, MASK)}
            at += len(text) + 1
        parts.append(part)
    return parts, len(spans)


def _for_screening(value: Any, field: str = "") -> Any:
    """With None in place of binary data, and with tool calls' arguments parsed, so that their names show."""
    if isinstance(value, dict):
        return {key: _for_screening(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_for_screening(item, field) for item in value]
    if not isinstance(value, str):
        return value
    if field in _BINARY_FIELDS and _is_binary(value):
        return None
    return (field == "arguments" and parsed_json(value)) or value


def _is_binary(text: str) -> bool:
    if _BASE64.fullmatch(text):
        return not find_secret(text[:_PREFIX_CHARACTERS])
    return bool(_DATA_URL.fullmatch(text))


def _restored(cleaned: Any, original: Any) -> Any:
    """Undo `_for_screening`, keeping the masks."""
    if isinstance(original, dict):
        pairs = zip(cleaned.items(), original.values(), strict=True)
        return {key: _restored(item, before) for (key, item), before in pairs}
    if isinstance(original, list):
        return [_restored(item, before) for item, before in zip(cleaned, original, strict=True)]
    if isinstance(original, str) and isinstance(cleaned, dict | list):
        # Parsing drops all but the last value of a repeated name, so the text is screened as well.
        is_clean = cleaned == parsed_json(original) and not find_secret(original)
        return original if is_clean else as_json(cleaned)
    return original if cleaned is None else cleaned
