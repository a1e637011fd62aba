"""Refusals as a person at a form should read them. The API's own wording is for programmers."""

from collections.abc import Mapping
from typing import Any

from memories.errors import InvalidInput, JevMemoryError

LABELS = {
    "user_id": "user",
    "q": "search",
    "do": "action",
    "ids": "ticked facts",
    "state": "turn",
    "lead_in": "lead-in",
    "expires_at": "expiry",
    "rate_limit": "requests a second",
    "min_score": "minimum score",
}
RULES = {
    "missing": "must be filled in",
    "string_too_short": "must be filled in",
    "string_too_long": "must have at most {max_length:,} characters",
    "too_long": "must hold at most {max_length:,} items",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
    "float_parsing": "must be a number",
    "greater_than": "must be more than {gt}",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,}",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "value_error": "{error}",
    "extra_forbidden": "is not a known field",
}


def in_plain_words(error: JevMemoryError) -> str:
    faults = error.faults if isinstance(error, InvalidInput) else ()
    return " ".join(dict.fromkeys(map(_sentence, faults[:5]))) or str(error)


def _sentence(fault: Mapping[str, Any]) -> str:
    name = str(fault["loc"][0])[:40] if fault["loc"] else "request"
    rule = RULES.get(fault["type"], "cannot take that value").format_map(fault.get("ctx", {}))
    return f"The {LABELS.get(name, name.replace('_', ' '))} {rule}."
