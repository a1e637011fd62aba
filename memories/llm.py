"""A client for any server that speaks OpenAI's Chat Completions. Its errors never quote the server."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import httpx
import orjson
from httpx_sse import EventSource

from memories.errors import ConfigError, InvalidInput, LLMUnavailable

CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 300.0
MALFORMED = "The chat model's reply is not a chat completion."


class Completion(NamedTuple):
    """A count is 0 when the server gave none."""

    content: str
    model: str
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class ChatModel:
    base_url: str
    name: str = ""
    api_key: str = field(default="", repr=False)

    def complete(
        self, messages: Sequence[Any], *, temperature: float | None = None, seconds: float = ANSWER_SECONDS
    ) -> Completion:
        with self._post({"messages": messages, "temperature": temperature}, seconds) as response:
            reply = _parse(response.read())
        content = _text(_at(reply, "choices", 0, "message"))
        if content is None:
            raise LLMUnavailable(MALFORMED)
        return self._completion(content, reply)

    def stream(
        self, messages: Sequence[Any], *, temperature: float | None = None
    ) -> Iterator[str | Completion]:
        """The answer piece by piece, and then whole."""
        body = {"messages": messages, "temperature": temperature, "stream": True}
        pieces, last, is_finished = [], dict[str, Any](), False
        deadline = time.monotonic() + 2 * ANSWER_SECONDS
        with self._post(body | {"stream_options": {"include_usage": True}}, ANSWER_SECONDS) as response:
            for event in EventSource(response).iter_sse():
                if event.data == "[DONE]":
                    is_finished = True
                    break
                if time.monotonic() > deadline:
                    raise LLMUnavailable("The chat model took too long.")
                chunk = _parse(event.data or "{}")
                last |= {key: value for key, value in chunk.items() if value}
                is_finished |= bool(_at(chunk, "choices", 0, "finish_reason"))
                if piece := _text(_at(chunk, "choices", 0, "delta")):
                    pieces.append(piece)
                    yield piece
        if not is_finished:
            raise LLMUnavailable("The chat model stopped before the end of its answer.")
        yield self._completion("".join(pieces), last)

    def _completion(self, content: str, reply: dict[str, Any]) -> Completion:
        counts = [_at(reply, "usage", name) for name in ("prompt_tokens", "completion_tokens")]
        sent, received = (count if type(count) is int and count > 0 else 0 for count in counts)
        return Completion(content, self.name or str(reply.get("model") or ""), sent, received)

    @contextmanager
    def _post(self, body: dict[str, Any], seconds: float) -> Iterator[httpx.Response]:
        given = {
            name: value for name, value in (body | {"model": self.name or None}).items() if value is not None
        }
        headers = {"Authorization": f"Bearer {self.api_key.strip()}"} if self.api_key else {}
        url = f"{self.base_url.rstrip('/')}/chat/completions"
        timeout = httpx.Timeout(seconds, connect=CONNECT_SECONDS)
        try:
            with _client().stream("POST", url, json=given, headers=headers, timeout=timeout) as response:
                self._check(response.status_code)
                yield response
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise ConfigError("JEVMEMORY_LLM_URL must be an http or https URL ending in /v1.") from None
        except httpx.HTTPError as error:
            raise LLMUnavailable(f"The chat model did not answer ({type(error).__name__}).") from None

    def _check(self, status: int) -> None:
        answered = f"The chat model's server answered {status}."
        if status in (401, 403):
            raise ConfigError(f"{answered} Check its key, such as JEVMEMORY_LLM_API_KEY.")
        if status == 404 or (status == 400 and not self.name):
            raise ConfigError(
                f"{answered} Check JEVMEMORY_LLM_URL, which ends in /v1, and JEVMEMORY_LLM_MODEL."
            )
        if status in (400, 413, 422):
            raise InvalidInput(f"{answered} Check `model`, and that `token_budget` fits the model's window.")
        if status != 200:
            raise LLMUnavailable(answered)


@cache
def _client() -> httpx.Client:
    return httpx.Client()


def _parse(data: bytes | str) -> dict[str, Any]:
    try:
        reply = orjson.loads(data)
    except orjson.JSONDecodeError:
        reply = None
    if not isinstance(reply, dict):
        raise LLMUnavailable(MALFORMED)
    if reply.get("error"):
        raise LLMUnavailable("The chat model's server reported an error.")
    return reply


def _text(message: Any) -> str | None:
    return next(
        (text for name in ("content", "refusal") if isinstance(text := _at(message, name), str)), None
    )


def _at(value: Any, *path: str | int) -> Any:
    try:
        for step in path:
            value = value[step]
    except (KeyError, IndexError, TypeError):
        return None
    return value
