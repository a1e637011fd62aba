"""A real `jevmemory-mcp` process, and the SDK's client for it."""

import re
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

COMMAND = str(Path(sys.executable).with_name("jevmemory-mcp"))


@contextmanager
def listening(environment):
    """Serve over HTTP on a free port, and give the URL."""
    command = [COMMAND, "--http", "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"http://\S+", line) for line in process.stderr)
            yield f"{next(filter(None, addresses))[0]}/mcp"
        finally:
            process.terminate()


@asynccontextmanager
async def over_http(url, key, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as session,
    ):
        yield session
