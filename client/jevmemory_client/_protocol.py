"""The wire protocol without any I/O: what to send, how to read a reply, and when to try again."""

import json
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

import httpx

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

    def at(self, cursor: str) -> Self:
        return replace(self, query={**self.query, "cursor": cursor})

    def content(self) -> bytes | None:
        return None if self.body is None else json.dumps(self.body, default=_jsonable).encode()

    def read(self, response: httpx.Response) -> T:
        try:
            return self.decode(response.json() if response.content else None)
        except (ValueError, LookupError, TypeError) as error:
            raise _foreign(response) from error

    def retry_delay(self, error: errors.JevMemoryError, attempt: int) -> float | None:
        """Seconds to wait before trying again, or None if that would be unsafe or pointless."""
        untouched = isinstance(error, errors.RateLimited) or isinstance(error.__cause__, _NEVER_SENT)
        transient = isinstance(error, errors.Unavailable) and not isinstance(error, errors.ConfigError)
        if not (untouched or (transient and self.repeatable)):
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= LONGEST_WAIT else None
        return min(FIRST_BACKOFF * 2**attempt, LONGEST_WAIT) * random.uniform(0.5, 1)


class Reply:
    """Reads the server-sent events of a streamed generation."""

    def __init__(self) -> None:
        self._unread = b""
        self._finished = False

    def read(self, chunk: bytes) -> Iterator[str]:
        """The pieces of text that this chunk completes."""
        # httpx's own line reader also splits at U+2028, which JSON may hold unescaped.
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        for event in (json.loads(line.removeprefix(b"data:")) for line in lines if line.startswith(b"data:")):
            if "error" in event:
                raise errors.from_json(event["error"])
            self._finished = event.get("done", False)
            if event.get("delta"):
                yield event["delta"]

    def check_finished(self) -> None:
        if not self._finished:
            raise errors.ConnectionFailed("The stream ended before the reply was complete.")


def segment(identifier: str) -> str:
    # Servers decode %2F before routing, and httpx resolves dots: such an id would address another endpoint.
    if identifier in ("", ".", "..") or "/" in identifier:
        raise errors.InvalidInput('An id cannot be empty, "." or "..", or contain "/".')
    return quote(identifier, safe="")


def accepted(response: httpx.Response) -> httpx.Response:
    """The response, unless it is a refusal, which is raised as its named error."""
    if response.is_success:
        return response
    try:
        error = errors.from_json(response.json()["error"])
    except (ValueError, LookupError, TypeError):
        error = _foreign(response)
    error.status = response.status_code
    advice = response.headers.get("Retry-After", "")
    error.retry_after = float(advice) if advice.isdecimal() else None
    raise error


def _foreign(response: httpx.Response) -> errors.JevMemoryError:
    kind = _BY_STATUS.get(response.status_code, errors.UnexpectedReply)
    error = kind(f"The reply (HTTP {response.status_code}) did not come from the jevmemory API.")
    error.status = response.status_code
    return error


def _jsonable(value: object) -> object:
    if isinstance(value, datetime):
        # Python reads a naive time as local, and the server may be in another zone.
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")
