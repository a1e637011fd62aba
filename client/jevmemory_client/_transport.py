"""Carries calls over httpx. Only the waiting differs between the two transports.

They use httpx's connection pools without its `Client`, which would log every URL, search terms included, and
spend time on cookies and redirects that the API never uses.
"""

import asyncio
import copy
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from functools import lru_cache
from itertools import count
from typing import Any, Generic, Self, TypeVar
from urllib.request import getproxies, proxy_bypass

import httpx

from . import errors
from ._protocol import Call, Reply, accepted
from .results import Page

T = TypeVar("T")
Http = TypeVar("Http", httpx.HTTPTransport, httpx.AsyncHTTPTransport)

DEFAULT_URL = "http://127.0.0.1:8000"
API_ROOT = "/api/v1"

_parse_url = lru_cache(httpx.URL)


def _checked(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    raise errors.InvalidInput(f"The server's URL must look like {DEFAULT_URL}, with http:// or https://.")


def _proxy_for(url: httpx.URL) -> str | None:
    # Facts bound for this machine must not pass through a proxy that the environment names.
    if url.host in ("127.0.0.1", "localhost", "::1") or proxy_bypass(url.host):
        return None
    return getproxies().get(url.scheme)


class Transport(Generic[Http]):
    _http_class: type[Http]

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
        url = url or os.environ.get("JEVMEMORY_URL") or DEFAULT_URL
        self.url = url.strip().rstrip("/").removesuffix(API_ROOT)
        self.user_id = user_id
        self.max_retries = max_retries
        self._api_key = (os.environ.get("JEVMEMORY_API_KEY", "") if api_key is None else api_key).strip()
        self._timeout = httpx.Timeout(timeout).as_dict()
        self._http: Http = self._http_class(proxy=_proxy_for(_checked(self.url)))

    def using(self, *, user_id: str | None = None, api_key: str | None = None) -> Self:
        """A client for another user or key that shares this one's connections."""
        other = copy.copy(self)
        other.user_id = self.user_id if user_id is None else user_id
        other._api_key = self._api_key if api_key is None else api_key.strip()
        return other

    def _request(self, call: Call[Any]) -> httpx.Request:
        # httpx would quote a malformed key in its own error.
        if not (self._api_key and self._api_key.isascii() and self._api_key.isprintable()):
            raise errors.Unauthorized("The API key is missing or malformed. Set JEVMEMORY_API_KEY.")
        return httpx.Request(
            call.method,
            _parse_url(f"{self.url}{API_ROOT}{call.path}"),
            params=call.query or None,
            content=call.content(),
            headers={"Authorization": f"Bearer {self._api_key}", "Content-Type": "application/json"},
            extensions={"timeout": self._timeout},
        )

    def _delay_or_raise(self, call: Call[Any], error: errors.JevMemoryError, attempt: int) -> float:
        delay = call.retry_delay(error, attempt) if attempt < self.max_retries else None
        if delay is None:
            raise error
        return delay

    @contextmanager
    def _named_failures(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            address = httpx.URL(self.url).netloc.decode()
            message = f"No complete reply from jevmemory at {address} ({type(error).__name__})."
            raise errors.ConnectionFailed(message) from error


class SyncTransport(Transport[httpx.HTTPTransport]):
    _http_class = httpx.HTTPTransport

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, call: Call[Any], *, stream: bool = False) -> httpx.Response:
        request, attempts = self._request(call), count()
        while True:
            try:
                with self._named_failures():
                    response = self._http.handle_request(request)
                    if not (stream and response.is_success):
                        with closing(response):
                            response.read()
                return accepted(response)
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
            call = call.at(page.next_cursor)

    def _stream(self, call: Call[Any]) -> Iterator[str]:
        reply = Reply()
        with closing(self._send(call, stream=True)) as response, self._named_failures():
            for chunk in response.iter_bytes():
                yield from reply.read(chunk)
        reply.check_finished()


class AsyncTransport(Transport[httpx.AsyncHTTPTransport]):
    _http_class = httpx.AsyncHTTPTransport

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def _send(self, call: Call[Any], *, stream: bool = False) -> httpx.Response:
        request, attempts = self._request(call), count()
        while True:
            try:
                with self._named_failures():
                    response = await self._http.handle_async_request(request)
                    if not (stream and response.is_success):
                        async with aclosing(response):
                            await response.aread()
                return accepted(response)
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
            call = call.at(page.next_cursor)

    async def _stream(self, call: Call[Any]) -> AsyncIterator[str]:
        reply = Reply()
        async with aclosing(await self._send(call, stream=True)) as response:
            with self._named_failures():
                async for chunk in response.aiter_bytes():
                    for piece in reply.read(chunk):
                        yield piece
        reply.check_finished()
