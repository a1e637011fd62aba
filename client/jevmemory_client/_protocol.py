"""The wire protocol without any I/O: what to send, how to read a reply, and when to try again."""

import json
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

import httpx
from httpx_sse import ServerSentEvent

from . import errors

T = TypeVar("T")

FIRST_BACKOFF = 0.25
LONGEST_WAIT = 30.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
# For replies written by a proxy. A 404 is absent on purpose: a wrong URL must not read as "no such memory".
_BY_STATUS = {
    413: errors.LimitExceeded,
    429: errors.RateLimited,
    502: errors.Unavailable,
    503: errors.Unavailable,
    504: errors.Unavailable,
}


@dataclass(frozen=True, slots=True)
class Call(Generic[T]):
    """One request. It is `repeatable` if sending it twice has the effect of sending it once."""

    method: str
    path: str
    decode: Callable[[Any], T]
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Mapping[str, Any] | None = None
    repeatable: bool = True

    def from_cursor(self, cursor: str) -> Self:
        return replace(self, query={**self.query, "cursor": cursor})

    def streaming(self) -> Self:
        return replace(self, body={**(self.body or {}), "stream": True})

    def content(self) -> bytes | None:
        return None if self.body is None else json.dumps(self.body, default=as_json_value).encode()

    def read(self, response: httpx.Response) -> T:
        try:
            return self.decode(response.json() if response.content else None)
        except (ValueError, LookupError, TypeError) as error:
            raise unexpected_reply(response) from error

    def retry_delay(self, error: errors.JevMemoryError, attempt: int) -> float | None:
        """Seconds to wait before trying again, or None if that would be unsafe or pointless."""
        never_ran = isinstance(error, errors.RateLimited) or isinstance(error.__cause__, _NEVER_SENT)
        transient = isinstance(error, errors.Unavailable) and not isinstance(error, errors.ConfigError)
        if not (never_ran or (transient and self.repeatable)):
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= LONGEST_WAIT else None
        return min(FIRST_BACKOFF * 2**attempt, LONGEST_WAIT) * random.uniform(0.5, 1)


class StreamedAnswer:
    """Reads the server-sent events of a streamed generation."""

    def __init__(self) -> None:
        self._finished = False

    def text_of(self, event: ServerSentEvent) -> str:
        body = event.json() if event.data else {}
        if "error" in body:
            raise errors.from_json(body["error"])
        self._finished |= body.get("done", False)
        return body.get("delta", "")

    def check_finished(self) -> None:
        if not self._finished:
            raise errors.ConnectionFailed("The stream ended before the reply was complete.")


def path_segment(identifier: str) -> str:
    # Servers decode %2F before routing, and httpx resolves dots: such an id would address another endpoint.
    if identifier in ("", ".", "..") or "/" in identifier:
        raise errors.InvalidInput('An id cannot be empty, "." or "..", or contain "/".')
    return quote(identifier, safe="")


def raise_for_error(response: httpx.Response) -> httpx.Response:
    """The response, unless it is a refusal, which is raised as its named error."""
    if response.is_success:
        return response
    try:
        error = errors.from_json(response.json()["error"])
    except (ValueError, LookupError, TypeError):
        error = unexpected_reply(response)
    error.status = response.status_code
    advice = response.headers.get("Retry-After", "")
    error.retry_after = float(advice) if advice.isdecimal() else None
    raise error


def unexpected_reply(response: httpx.Response) -> errors.JevMemoryError:
    kind = _BY_STATUS.get(response.status_code, errors.UnexpectedReply)
    error = kind(f"The reply (HTTP {response.status_code}) did not come from the jevmemory API.")
    error.status = response.status_code
    return error


def as_json_value(value: object) -> Any:
    if isinstance(value, datetime):
        # Python reads a naive time as local, and the server may be in another zone.
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        # The SDKs of OpenAI, Anthropic and Ollama return messages and their parts as Pydantic models.
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
