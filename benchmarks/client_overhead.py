"""Time that the Python client and the MCP server add to a call.

Each round gives every route, in a shuffled order, a short run of the same `select`. What a route adds is the
median, over rounds, of its difference from a bare request. The MCP routes include the SDK's own client.
"""

import argparse
import asyncio
import inspect
import os
import random
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from statistics import median
from typing import Any

import httpx
from jevmemory_client import AsyncJevMemory, JevMemory
from mcp import Client, StdioServerParameters

from benchmarks.support import Caller, print_table, serving
from tests.client.mcp_server import COMMAND, listening, over_http
from tests.support.server import Server

Routes = dict[str, Callable[[], Any]]

PEOPLE = ["Ilse", "Noor", "Tomasz", "Ravi", "Mei", "Jonas", "Amara", "Luis", "Freya", "Kenji"]
QUERY = "Who drinks tea?"
BUDGET = 800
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


async def our_routes(stack: AsyncExitStack, server: Server, key: str) -> Routes:
    environment = os.environ | {"JEVMEMORY_URL": server.url, "JEVMEMORY_API_KEY": key}
    memory = stack.enter_context(JevMemory(server.url, key))
    async_memory = await stack.enter_async_context(AsyncJevMemory(server.url, key))
    stdio = await stack.enter_async_context(Client(StdioServerParameters(command=COMMAND, env=environment)))
    streamable = await stack.enter_async_context(over_http(stack.enter_context(listening(environment)), key))

    async def search(session: Client) -> None:
        result = await session.call_tool("search_memory", {"query": QUERY, "token_budget": BUDGET})
        if result.is_error:
            raise RuntimeError(result.content)

    return {
        "JevMemory": lambda: memory.select(QUERY, token_budget=BUDGET),
        "AsyncJevMemory": lambda: async_memory.select(QUERY, token_budget=BUDGET),
        "MCP on stdio": lambda: search(stdio),
        "MCP over HTTP": lambda: search(streamable),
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
        routes = await bare_routes(stack, server, key) | await our_routes(stack, server, key)
        times: dict[str, list[float]] = {name: [] for name in routes}
        shuffler = random.Random(0)
        for _ in range(rounds):
            for name in shuffler.sample(list(routes), len(routes)):
                times[name].append(await run_of_calls(routes[name]))
    return times


def report(times: dict[str, list[float]]) -> None:
    def added(name: str, baseline: str) -> str:
        return f"{median(own - bare for own, bare in zip(times[name], times[baseline], strict=True)):+.2f}"

    def row(name: str) -> list[str]:
        same_kind = HTTPX if name in (LEANEST, HTTPX, "JevMemory") else ASYNC_HTTPX
        return [name, f"{median(times[name]):.2f}", added(name, same_kind), added(name, LEANEST)]

    print_table(["Route", "Median ms", "Over bare httpx", f"Over {LEANEST}"], map(row, times))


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
