"""Between what a person types or copies, and what the API takes."""

import shlex
from typing import Any

import orjson
from django.http import HttpRequest
from django.urls import reverse

from memories.json_size import check_value_count
from memories.judges.base import State

FIRST_FACT = {"user_id": "ada", "text": "I am allergic to peanuts."}


def curl(request: HttpRequest, endpoint: str, body: dict[str, Any], key: str = "$JEVMEMORY_API_KEY") -> str:
    url = request.build_absolute_uri(reverse("memories-api:api-root") + endpoint)
    lines = [
        f"curl {shlex.quote(url)}",
        f'-H "Authorization: Bearer {key}"',
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(orjson.dumps(body).decode())}",
    ]
    return " \\\n  ".join(lines)


def typed(text: str) -> str:
    """Browsers send a typed line break as CR LF."""
    return text.replace("\r\n", "\n")


def state_from(text: str) -> State:
    """A JSON object or array counts as one, such as chat messages. Anything else is plain text."""
    check_value_count(text.encode(errors="replace"))
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError:
        return typed(text)
    return value if isinstance(value, dict | list) else typed(text)
