"""Works out whose memory a request is about. The model has no say in it."""

import time
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from .._address import MOST_ALSO_FROM
from ..client import AsyncJevMemory
from ..errors import Forbidden, JevMemoryError, Unauthorized

# Tool calls carry the caller's key to the server, so a revoked key stops working at once all the same.
RECHECK_SECONDS = 60


class Caller(NamedTuple):
    """`client` is fixed to one user. `granted_users` are the others whose facts its key may read."""

    client: AsyncJevMemory
    granted_users: list[str]


class Callers:
    def __init__(self, client: AsyncJevMemory) -> None:
        self._client = client
        self._known: dict[str | None, Caller] = {}
        self._stale_at = 0.0

    async def with_key(self, api_key: str | None) -> Caller:
        """The caller with this key, or with the process's own for None."""
        if time.monotonic() > self._stale_at:
            self._known, self._stale_at = {}, time.monotonic() + RECHECK_SECONDS
        if api_key not in self._known:
            self._known[api_key] = await _identify(self._client.using(api_key=api_key))
        return self._known[api_key]


async def _identify(client: AsyncJevMemory) -> Caller:
    identity = await client.whoami()
    users = {client.user_id, identity.user_id} - {None}
    if not users:
        raise Forbidden(
            "The key is not bound to a user. Use one that is, or start jevmemory-mcp with --user."
        )
    if len(users) > 1:
        raise Forbidden("The key is bound to a user other than --user.")
    return Caller(client.using(user_id=users.pop()), identity.granted_users[:MOST_ALSO_FROM])


def bearer_key(authorization: str) -> str:
    scheme, _, key = authorization.partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthorized("Send a jevmemory API key as `Authorization: Bearer KEY`.")
    return key


class RequireKey:
    """ASGI middleware that turns away any request without a usable jevmemory key."""

    def __init__(self, app: ASGIApp, callers: Callers) -> None:
        self._app = app
        self._callers = callers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                await self._callers.with_key(bearer_key(Headers(scope=scope).get("authorization", "")))
            except JevMemoryError as error:
                app = _refusal(error)
        await app(scope, receive, send)


def _refusal(error: JevMemoryError) -> JSONResponse:
    body = {"error": {"code": error.code, "message": str(error)}}
    if isinstance(error, Unauthorized):
        return JSONResponse(body, 401, {"WWW-Authenticate": 'Bearer realm="jevmemory"'})
    return JSONResponse(body, 403 if isinstance(error, Forbidden) else 503)
