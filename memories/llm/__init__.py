"""A client for any server that speaks OpenAI's Chat Completions. Its errors never quote the server."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
import orjson

from memories.errors import ConfigError, InvalidInput, JevMemoryError, LLMUnavailable
from memories.llm.answers import Answer, at
from memories.llm.replies import Reply, named_failures, parsed

CONNECT_SECONDS = 5.0
ANSWER_SECONDS = 300.0
# OpenAI's code and llama.cpp's type for a prompt that is too long.
WINDOW_ERRORS = ("context_length_exceeded", "exceed_context_size_error")


@dataclass(frozen=True)
class ChatModel:
    base_url: str
    name: str = ""
    api_key: str = field(default="", repr=False)

    def send(self, path: str, body: bytes | None = None, *, seconds: float = ANSWER_SECONDS) -> Reply:
        """A POST of `body`, or else a GET. The caller closes the reply, whatever its status."""
        # A compressed stream would arrive in bursts.
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        if self.api_key:
            headers["Authorization"] = f"Bearer {self.api_key.strip()}"
        with named_failures():
            request = _client().build_request(
                "GET" if body is None else "POST",
                f"{self.base_url.rstrip('/')}/{path}",
                content=body,
                headers=headers,
                timeout=httpx.Timeout(seconds, connect=CONNECT_SECONDS),
            )
            return Reply(_client().send(request, stream=True))

    def complete(
        self, messages: Sequence[Any], *, temperature: float | None = None, seconds: float = ANSWER_SECONDS
    ) -> Answer:
        """A finished answer, or an error."""
        with self._ask({"messages": messages, "temperature": temperature}, seconds) as reply:
            reply.read()
        return _finished(reply.answer)

    def stream(self, messages: Sequence[Any], *, temperature: float | None = None) -> Iterator[str | Answer]:
        """The answer piece by piece, and then whole."""
        body = {"messages": messages, "temperature": temperature, "stream": True}
        with self._ask(body | {"stream_options": {"include_usage": True}}, ANSWER_SECONDS) as reply:
            for event in reply.events():
                if event.words:
                    yield event.words
                if event.is_last:
                    break
        yield _finished(reply.answer)

    @contextmanager
    def _ask(self, body: dict[str, Any], seconds: float) -> Iterator[Reply]:
        given = {
            name: value for name, value in (body | {"model": self.name or None}).items() if value is not None
        }
        with closing(self.send("chat/completions", orjson.dumps(given), seconds=seconds)) as reply:
            if reply.status != 200:
                raise _refusal(reply, given)
            yield reply


@cache
def _client() -> httpx.Client:
    # Callers limit how many calls are open. A cookie set for one user's call must not go with another's.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx.Client(
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20), cookies=no_cookies
    )


def _finished(answer: Answer) -> Answer:
    if answer.fault or not answer.text.strip():
        raise LLMUnavailable(answer.fault or "The chat model called a tool, although it was offered none.")
    return answer


def _refusal(reply: Reply, sent: dict[str, Any]) -> JevMemoryError:
    """The cause in our own words, since the server's may quote the prompt."""
    answered, body = f"The chat model's server answered {reply.status}.", parsed(reply.read())
    error = at(body, "error") or body
    kinds = at(error, "code"), at(error, "type")
    if reply.status in (401, 403):
        return ConfigError(f"{answered} Check its key, such as JEVMEMORY_LLM_API_KEY.")
    if reply.status == 402 or "insufficient_quota" in kinds:
        return ConfigError(f"{answered} Its account has no credit left.")
    if reply.status == 413 or any(kind in WINDOW_ERRORS for kind in kinds):
        return InvalidInput(f"{answered} The prompt is too long for the model: lower `token_budget`.")
    if reply.status in (400, 422):
        blamed = str(at(error, "param") or at(error, "message") or error).lower()
        if name := next((n for n in ("temperature", "stream") if n in sent and n in blamed), None):
            return InvalidInput(f"{answered} It refuses this `{name}`.")
    if reply.status == 404 or (reply.status == 400 and "model" not in sent):
        return ConfigError(f"{answered} Check JEVMEMORY_LLM_URL, which ends in /v1, and JEVMEMORY_LLM_MODEL.")
    if reply.status in (400, 422):
        return InvalidInput(f"{answered} Check `model`, and that `token_budget` fits the model's window.")
    failure = LLMUnavailable(f"{answered} Its rate limit is reached." if reply.status == 429 else answered)
    failure.retry_after = reply.headers.get("Retry-After")
    return failure
