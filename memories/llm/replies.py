"""A chat model's reply while it is open: its bytes as they came, and the answer that they make."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import httpx
import orjson

from memories import limits
from memories.errors import ConfigError, LLMUnavailable
from memories.llm.answers import Answer

LONGEST_SECONDS = 3_600.0
# Of a whole reply, or of one event in a stream. Either may hold an image.
LARGEST_BYTES = 2 * limits.REQUEST_BYTES
_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Event(NamedTuple):
    """A server-sent event, and the words that it adds to the answer."""

    raw: bytes
    words: str
    is_last: bool


class Reply:
    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self.status, self.headers = response.status_code, response.headers
        self.is_stream = self.status == 200 and "text/event-stream" in self.headers.get("Content-Type", "")
        self.answer = Answer()

    def read(self) -> bytes:
        body = bytearray()
        for chunk in self._chunks():
            body += chunk
            _check_size(body)
        self.answer.add(parsed(body), "message")
        self.answer.has_ended = True
        return bytes(body)

    def events(self) -> Iterator[Event]:
        """The stream's events. They hold every byte of it, which a library's parser would not promise."""
        pending = bytearray()
        for chunk in self._chunks():
            start, searched = 0, max(0, len(pending) - 3)
            pending += chunk
            for end in [match.end() for match in _EVENT_END.finditer(pending, searched)]:
                yield self._event(bytes(pending[start:end]))
                start = end
            del pending[:start]
            _check_size(pending)
        if pending:
            yield self._event(bytes(pending))

    def _event(self, raw: bytes) -> Event:
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:")).strip()
        if data == b"[DONE]":
            self.answer.has_ended = True
            return Event(raw, "", is_last=True)
        return Event(raw, self.answer.add(parsed(data), "delta") if data else "", is_last=False)

    def _chunks(self) -> Iterator[bytes]:
        deadline = time.monotonic() + LONGEST_SECONDS
        with named_failures():
            for chunk in self._response.iter_bytes():
                if time.monotonic() > deadline:
                    raise LLMUnavailable("The chat model took too long.")
                yield chunk

    def close(self) -> None:
        self._response.close()


@contextmanager
def named_failures() -> Iterator[None]:
    try:
        yield
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise ConfigError("JEVMEMORY_LLM_URL must be an http or https URL ending in /v1.") from None
    except httpx.HTTPError as error:
        raise LLMUnavailable(f"The chat model did not answer ({type(error).__name__}).") from None


def parsed(data: bytes | bytearray) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return None


def _check_size(data: bytearray) -> None:
    if len(data) > LARGEST_BYTES:
        raise LLMUnavailable(f"The chat model's reply is over {LARGEST_BYTES // 2**20} MB.")
