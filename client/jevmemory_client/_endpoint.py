"""Decorators that let one description of a call serve both clients.

The decorated method only builds a `Call`. The client it is looked up on decides how that is sent, and the
overloads tell a type checker whether a value or an awaitable comes back.
"""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._protocol import Call
from ._transport import AsyncTransport, SyncTransport
from .results import Page

P = ParamSpec("P")
T = TypeVar("T")
Sync = TypeVar("Sync")
Async = TypeVar("Async")


class Endpoint(Generic[P, Sync, Async]):
    def __init__(self, describe: Callable[Concatenate[Any, P], Call[Any]], send_with: str) -> None:
        @wraps(describe)
        def method(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return getattr(client, send_with)(describe(client, *args, **kwargs))

        self._method = method

    @overload
    def __get__(self, client: SyncTransport, owner: type) -> Callable[P, Sync]: ...
    @overload
    def __get__(self, client: AsyncTransport, owner: type) -> Callable[P, Async]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Callable[..., Any]:
        return self._method if client is None else MethodType(self._method, client)


def single(describe: Callable[Concatenate[Any, P], Call[T]]) -> Endpoint[P, T, Coroutine[Any, Any, T]]:
    return Endpoint(describe, "_once")


def paged(
    describe: Callable[Concatenate[Any, P], Call[Page[T]]],
) -> Endpoint[P, Iterator[T], AsyncIterator[T]]:
    return Endpoint(describe, "_pages")


def streamed(
    describe: Callable[Concatenate[Any, P], Call[Any]],
) -> Endpoint[P, Iterator[str], AsyncIterator[str]]:
    return Endpoint(describe, "_stream")
