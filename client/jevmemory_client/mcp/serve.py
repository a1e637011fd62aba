"""Serves the tools on standard input and output, or over HTTP."""

from contextlib import suppress

import uvicorn

from ..client import AsyncJevMemory
from ..errors import Unavailable
from .callers import Callers, RequireKey
from .tools import build_server


async def serve_stdio(client: AsyncJevMemory, *, scope: str | None) -> None:
    async with client:
        callers = Callers(client)
        # A wrong key or user should stop us now. A server that is merely not up yet should not.
        with suppress(Unavailable):
            await callers.with_key(None)
        await build_server(callers, scope=scope).run_stdio_async()


async def serve_http(client: AsyncJevMemory, *, scope: str | None, host: str, port: int) -> None:
    async with client:
        callers = Callers(client)
        app = build_server(callers, scope=scope).streamable_http_app(
            stateless_http=True, json_response=True, host=host
        )
        config = uvicorn.Config(RequireKey(app, callers), host=host, port=port, access_log=False)
        await uvicorn.Server(config).serve()
