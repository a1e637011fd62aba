"""Time that the Python client and the MCP server add to a call.

Each round gives every route, in a shuffled order, a short run of the same `select`. What a route adds is the
median, over rounds, of its difference from a bare request.
"""

import argparse
import asyncio
import inspect
import os
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, closing
from http.client import HTTPConnection
from itertools import count
from statistics import median
from subprocess import PIPE, Popen
from typing import Any

import httpx
import orjson
from jevmemory_client import AsyncJevMemory, JevMemory
from mcp import Client, StdioServerParameters

from benchmarks.support import Caller, print_table, serving
from tests.client.mcp_server import COMMAND, listening, over_http
from tests.support.server import Server

Routes = dict[str, Callable[[], Any]]

PEOPLE = ["Ilse", "Noor", "Tomasz", "Ravi", "Mei", "Jonas", "Amara", "Luis", "Freya", "Kenji"]
QUERY = "Who drinks tea?"
BUDGET = 800
SEARCH: dict[str, Any] = {"name": "search_memory", "arguments": {"query": QUERY, "token_budget": BUDGET}}
GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "plain", "version": "1"},
}
JSON = "application/json"
CALLS_A_ROUND = 5
LEANEST, HTTPX, ASYNC_HTTPX = "http.client", "httpx.Client", "httpx.AsyncClient"


async def bare_routes(stack: AsyncExitStack, server: Server, key: str) -> Routes:
    body = {"state": QUERY, "token_budget": BUDGET}
    url, headers = f"{server.url}/api/v1/select", {"Authorization": f"Bearer {key}"}
    caller = Caller(server, key)
    http = stack.enter_context(httpx.Client(headers=headers))
    async_http = await stack.enter_async_context(httpx.AsyncClient(headers=headers))

    async def post() -> Any:
        return (await async_http.post(url, json=body)).json()

    return {
        LEANEST: lambda: caller.post("/select", **body),
        HTTPX: lambda: http.post(url, json=body).json(),
        ASYNC_HTTPX: post,
    }


async def client_routes(stack: AsyncExitStack, server: Server, key: str) -> Routes:
    memory = stack.enter_context(JevMemory(server.url, key))
    async_memory = await stack.enter_async_context(AsyncJevMemory(server.url, key))
    return {
        "JevMemory": lambda: memory.select(QUERY, token_budget=BUDGET),
        "AsyncJevMemory": lambda: async_memory.select(QUERY, token_budget=BUDGET),
    }


def json_rpc(exchange: Callable[[bytes], bytes]) -> Callable[[], None]:
    """The least that an MCP host must do: greet the server, then send a call and parse the reply."""
    ids = count()

    def ask(method: str, params: dict[str, Any]) -> None:
        message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
        reply = orjson.loads(exchange(orjson.dumps(message)))
        if "error" in reply or reply["result"].get("isError"):
            raise RuntimeError(reply)

    ask("initialize", GREETING)
    return lambda: ask("tools/call", SEARCH)


def plain_mcp_routes(stack: AsyncExitStack, environment: dict[str, str], url: httpx.URL, key: str) -> Routes:
    process = stack.enter_context(Popen([COMMAND], env=environment, stdin=PIPE, stdout=PIPE))
    connection = stack.enter_context(closing(HTTPConnection(url.host, url.port)))
    headers = {"Authorization": f"Bearer {key}", "Content-Type": JSON, "Accept": JSON}

    def by_pipe(message: bytes) -> bytes:
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), message + b"\n")
        return process.stdout.readline()

    def by_post(message: bytes) -> bytes:
        connection.request("POST", url.path, message, headers)
        return connection.getresponse().read()

    return {"MCP on stdio": json_rpc(by_pipe), "MCP over HTTP": json_rpc(by_post)}


async def mcp_routes(stack: AsyncExitStack, server: Server, key: str) -> Routes:
    environment = os.environ | {"JEVMEMORY_URL": server.url, "JEVMEMORY_API_KEY": key}
    url = stack.enter_context(listening(environment))
    stdio = await stack.enter_async_context(Client(StdioServerParameters(command=COMMAND, env=environment)))
    streamable = await stack.enter_async_context(over_http(url, key))
    return plain_mcp_routes(stack, environment, httpx.URL(url), key) | {
        "MCP on stdio, from the SDK's client": lambda: stdio.call_tool(**SEARCH),
        "MCP over HTTP, from the SDK's client": lambda: streamable.call_tool(**SEARCH),
    }


async def run_of_calls(route: Callable[[], Any]) -> float:
    times = []
    for _ in range(CALLS_A_ROUND):
        start = time.perf_counter()
        if inspect.isawaitable(result := route()):
            await result
        times.append((time.perf_counter() - start) * 1000)
    return median(times)


async def measure(server: Server, key: str, rounds: int) -> dict[str, list[float]]:
    async with AsyncExitStack() as stack:
        routes: Routes = {}
        for group in (bare_routes, client_routes, mcp_routes):
            routes |= await group(stack, server, key)
        times: dict[str, list[float]] = {name: [] for name in routes}
        shuffler = random.Random(0)
        for _ in range(rounds):
            for name in shuffler.sample(list(routes), len(routes)):
                times[name].append(await run_of_calls(routes[name]))
    return times


def report(times: dict[str, list[float]]) -> None:
    def added(name: str, baseline: str) -> str:
        return f"{median(own - bare for own, bare in zip(times[name], times[baseline], strict=True)):+.2f}"

    baselines = (LEANEST, HTTPX, ASYNC_HTTPX)
    rows = ([name, f"{median(times[name]):.2f}", *(added(name, b) for b in baselines)] for name in times)
    print_table(["Route", "Median ms", *(f"Over {baseline}" for baseline in baselines)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=80)
    rounds = parser.parse_args().rounds
    with serving() as server:
        key = server.new_key(user="ilse")
        Caller(server, key).remember_all(({"text": f"{who} drinks green tea."} for who in PEOPLE), force=True)
        report(asyncio.run(measure(server, key, rounds)))


if __name__ == "__main__":
    main()
