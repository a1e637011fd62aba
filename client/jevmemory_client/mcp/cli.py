"""The `jevmemory-mcp` command."""

import argparse
import asyncio
import sys
from contextlib import suppress
from importlib.util import find_spec

from .._scope import project_scope
from ..client import AsyncJevMemory
from ..errors import JevMemoryError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jevmemory-mcp",
        description="Offer a jevmemory server's memory as MCP tools.",
        epilog="JEVMEMORY_URL names the server. On stdio, JEVMEMORY_API_KEY holds the key.",
    )
    parser.add_argument("--user", help="whose memory to use; not needed if the key is bound to a user")
    parser.add_argument(
        "--scope",
        help='the project that facts belong to, or "" for none; default on stdio: its git repository',
    )
    parser.add_argument(
        "--http", action="store_true", help="serve Streamable HTTP at /mcp; callers send keys"
    )
    parser.add_argument("--host", default="127.0.0.1", help="address for --http (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8001, help="port for --http (default: %(default)s)")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.user == "":
        parser.error("--user cannot be empty")
    # The command is installed with or without the extra.
    if find_spec("mcp") is None:
        sys.exit("jevmemory-mcp: install jevmemory-client with its `mcp` extra.")
    from .serve import serve_http, serve_stdio

    # Over HTTP, the folder that this process runs in says nothing about its callers' projects.
    scope = project_scope(".") if options.scope is None and not options.http else options.scope or None
    try:
        client = AsyncJevMemory(user_id=options.user)
        with suppress(KeyboardInterrupt):
            if options.http:
                asyncio.run(serve_http(client, scope=scope, host=options.host, port=options.port))
            else:
                asyncio.run(serve_stdio(client, scope=scope))
    except JevMemoryError as error:
        sys.exit(f"jevmemory-mcp: {error}")
