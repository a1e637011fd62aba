"""Sends calls with httpx, and retries them. The sync and async forms differ only in how they wait."""

import asyncio
import copy
import logging
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, Self, TypeVar

import httpx
from httpx_sse import EventSource, SSEError

from . import errors
from ._address import API_ROOT, request_headers, server_url
from ._protocol import Call, StreamedAnswer, raise_for_error, unexpected_reply
from .results import Page

T = TypeVar("T")

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

# httpx logs each URL at INFO, and ours hold user ids and search terms.
_sending: ContextVar[bool] = ContextVar("sending", default=False)
logging.getLogger("httpx").addFilter(lambda record: not _sending.get())


class Transport:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        user_id: str | None = None,
        timeout: float = 60.0,
        max_retries: int = 2,
    ) -> None:
        """`url` and `api_key` default to JEVMEMORY_URL and JEVMEMORY_API_KEY."""
        self.url = server_url(url)
        self.user_id = user_id
        self.max_retries = max_retries
        self._api_key = (os.environ.get("JEVMEMORY_API_KEY", "") if api_key is None else api_key).strip()
        self._owns_connections = True
        self._open(
            timeout=timeout,
            verify=httpx.create_ssl_context(),
            # Facts bound for this machine must not pass through a proxy that the environment names.
            trust_env=httpx.URL(self.url).host not in LOOPBACK_HOSTS,
        )

    def _open(self, **httpx_options: Any) -> None:
        raise NotImplementedError

    def using(self, *, user_id: str | None = None, api_key: str | None = None) -> Self:
        """A client for another user or key. It shares this one's connections, and never closes them."""
        other = copy.copy(self)
        other._owns_connections = False
        other.user_id = self.user_id if user_id is None else user_id
        other._api_key = self._api_key if api_key is None else api_key.strip()
        return other

    def _request(self, call: Call[Any]) -> httpx.Request:
        return httpx.Request(
            call.method,
            f"{self.url}{API_ROOT}{call.path}",
            params=call.query or None,
            content=call.content(),
            headers=request_headers(self._api_key),
        )

    def _delay_or_raise(self, call: Call[Any], error: errors.JevMemoryError, attempt: int) -> float:
        delay = call.retry_delay(error, attempt) if attempt < self.max_retries else None
        if delay is None:
            raise error
        return delay

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            address = httpx.URL(self.url).netloc.decode()
            message = f"No complete reply from jevmemory at {address} ({type(error).__name__})."
            raise errors.ConnectionFailed(message) from error


class SyncTransport(Transport):
    def _open(self, **httpx_options: Any) -> None:
        self._http = httpx.Client(**httpx_options)

    def close(self) -> None:
        if self._owns_connections:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, call: Call[Any], *, stream: bool = False) -> httpx.Response:
        request, attempts = self._request(call), count()
        while True:
            try:
                with self._naming_failures(), _unlogged():
                    response = self._http.send(request, stream=stream)
                    if not response.is_success:
                        response.read()
                return raise_for_error(response)
            except errors.JevMemoryError as error:
                time.sleep(self._delay_or_raise(call, error, next(attempts)))

    def _once(self, call: Call[T]) -> T:
        return call.read(self._send(call))

    def _pages(self, call: Call[Page[T]]) -> Iterator[T]:
        while True:
            page = self._once(call)
            yield from page.items
            if page.next_cursor is None:
                return
            call = call.from_cursor(page.next_cursor)

    def _stream(self, call: Call[Any]) -> Iterator[str]:
        answer = StreamedAnswer()
        with (
            closing(self._send(call.streaming(), stream=True)) as response,
            self._naming_failures(),
            _events_expected(response),
        ):
            yield from filter(None, map(answer.text_of, EventSource(response).iter_sse()))
        answer.check_finished()


class AsyncTransport(Transport):
    def _open(self, **httpx_options: Any) -> None:
        self._http = ClientPerLoop(httpx_options)

    async def aclose(self) -> None:
        if self._owns_connections:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _send(self, call: Call[Any], *, stream: bool = False) -> httpx.Response:
        http, request, attempts = await self._http.current(), self._request(call), count()
        while True:
            try:
                with self._naming_failures(), _unlogged():
                    response = await http.send(request, stream=stream)
                    if not response.is_success:
                        await response.aread()
                return raise_for_error(response)
            except errors.JevMemoryError as error:
                await asyncio.sleep(self._delay_or_raise(call, error, next(attempts)))

    async def _once(self, call: Call[T]) -> T:
        return call.read(await self._send(call))

    async def _pages(self, call: Call[Page[T]]) -> AsyncIterator[T]:
        while True:
            page = await self._once(call)
            for item in page.items:
                yield item
            if page.next_cursor is None:
                return
            call = call.from_cursor(page.next_cursor)

    async def _stream(self, call: Call[Any]) -> AsyncIterator[str]:
        answer = StreamedAnswer()
        async with aclosing(await self._send(call.streaming(), stream=True)) as response:
            with self._naming_failures(), _events_expected(response):
                async for event in EventSource(response).aiter_sse():
                    if text := answer.text_of(event):
                        yield text
        answer.check_finished()


class ClientPerLoop:
    """An httpx client for each event loop, since a connection works only on the loop that opened it.

    Programs call `asyncio.run` once a turn, or run a loop in each thread, and keep one `AsyncJevMemory`.
    """

    def __init__(self, httpx_options: dict[str, Any]) -> None:
        self._options = httpx_options
        self._clients: dict[asyncio.AbstractEventLoop, tuple[httpx.AsyncClient, AsyncGenerator[Any]]] = {}

    async def current(self) -> httpx.AsyncClient:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            for other in list(self._clients):
                if other.is_closed():
                    self._clients.pop(other, None)
            lifetime = self._until_shutdown(loop)
            self._clients[loop] = await anext(lifetime), lifetime
        return self._clients[loop][0]

    async def aclose(self) -> None:
        if opened := self._clients.get(asyncio.get_running_loop()):
            await opened[1].aclose()

    async def _until_shutdown(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[httpx.AsyncClient]:
        # A loop closes its async generators as it shuts down, which is the only notice that it gives.
        async with aclosing(httpx.AsyncClient(**self._options)) as client:
            try:
                yield client
            finally:
                self._clients.pop(loop, None)


@contextmanager
def _unlogged() -> Iterator[None]:
    token = _sending.set(True)
    try:
        yield
    finally:
        _sending.reset(token)


@contextmanager
def _events_expected(response: httpx.Response) -> Iterator[None]:
    try:
        yield
    except (SSEError, ValueError) as error:
        raise unexpected_reply(response) from error
