import json
import os
import re
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
from jevmemory_client import AsyncJevMemory
from jevmemory_client.mcp.callers import Callers
from jevmemory_client.mcp.tools import _brief, build_server
from mcp import Client, StdioServerParameters

from .hook import repository
from .manual import examples
from .mcp_server import COMMAND, listening, over_http

pytestmark = pytest.mark.anyio

FACT = "I am allergic to peanuts."


@pytest.fixture
async def session(server, key):
    async with (
        AsyncJevMemory(server.url, key, user_id="ilse") as client,
        Client(build_server(Callers(client))) as session,
    ):
        yield session


@pytest.fixture(scope="module")
def http_url(server, keys):
    # A user whom no test erases: a revoked key would hide a server that lends callers its own.
    with listening({"JEVMEMORY_URL": server.url, "JEVMEMORY_API_KEY": keys(user="host")}) as url:
        yield url


async def call(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def failure(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_tools_are_marked_and_none_takes_a_user(session):
    tools = (await session.list_tools()).tools
    assert {tool.name: set(tool.input_schema["properties"]) for tool in tools} == {
        "add_memory": {"text", "everywhere"},
        "search_memory": {"query", "token_budget"},
        "list_memories": {"limit", "cursor"},
        "pin_memory": {"id", "pinned"},
        "forget_memory": {"id"},
    }
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["forget_memory"]
    assert [tool.name for tool in tools if tool.annotations.read_only_hint] == [
        "search_memory",
        "list_memories",
    ]


async def test_a_fact_from_adding_to_forgetting(session):
    fact = (await call(session, "add_memory", text=FACT))["memory"]
    assert (await call(session, "search_memory", query="Can I eat peanuts?"))["memories"] == [fact]
    tight = await call(session, "search_memory", query="Can I eat peanuts?", token_budget=1)
    assert tight == {"memories": [], "dropped_for_budget": 1}
    assert (await call(session, "pin_memory", id=fact["id"]))["memory"]["pinned"]
    await call(session, "forget_memory", id=fact["id"])
    assert (await call(session, "list_memories"))["memories"] == []


async def test_the_model_is_told_why_nothing_was_stored(session):
    result = await call(session, "add_memory", text="Thanks, that's all for now!")
    assert (result["stored"], result["outcome"], result["memory"]) == (False, "rejected", None)
    assert "INVALID_INPUT" in await failure(session, "add_memory", text=" ")


def test_a_fact_says_when_it_was_said_and_when_it_stopped_being_true(ilse):
    ilse.remember("I live in Ghent.", force=True, key="home", occurred_at="2020-05-01T12:00Z")
    ilse.remember("I live in Porto.", force=True, key="home", occurred_at="2024-05-01T12:00Z")
    old, new = map(_brief, ilse.list(status="all"))
    assert (old["said_on"], old["no_longer_true_since"]) == ("2020-05-01", "2024-05-01")
    assert "no_longer_true_since" not in new


async def test_listing_pages(session, ilse):
    ilse.remember_many({"text": f"Shelf {n} holds jam.", "force": True} for n in range(3))
    first = await call(session, "list_memories", limit=2)
    last = await call(session, "list_memories", limit=2, cursor=first["next_cursor"])
    assert ([fact["text"] for fact in last["memories"]], last["next_cursor"]) == (
        ["Shelf 2 holds jam."],
        None,
    )


async def test_the_model_cannot_reach_another_user(session, ilse):
    theirs = ilse.remember("I am a chef.", force=True, user_id="noor").memory
    assert "no user_id" in await failure(session, "add_memory", text=FACT, user_id="noor")
    for tool in ("pin_memory", "forget_memory"):
        assert await failure(session, tool, id=theirs.id) == await failure(session, tool, id="unknown")
    assert list(ilse.list(user_id="noor")) == [theirs]


async def test_an_unknown_argument_is_an_error_and_null_is_a_missing_one(session):
    assert "no project" in await failure(session, "add_memory", text=FACT, project="shop")
    assert (await call(session, "list_memories", cursor=None, limit=None))["memories"] == []


async def test_a_search_covers_its_scope_what_holds_everywhere_and_the_keys_team(server, keys, ilse):
    ilse.remember("Our team writes Python with ruff.", force=True, user_id="noor")
    ilse.remember("This repo targets Python 3.9.", force=True, scope="blog")
    async with (
        AsyncJevMemory(server.url, keys(user="ilse", grant="noor")) as client,
        Client(build_server(Callers(client), scope="shop")) as session,
    ):
        await call(session, "add_memory", text="This repo targets Python 3.11.")
        await call(session, "add_memory", text="I prefer Python to Java.", everywhere=True)
        found = (await call(session, "search_memory", query="Python"))["memories"]
    assert {(fact["text"], fact.get("scope"), fact.get("shared_by")) for fact in found} == {
        ("This repo targets Python 3.11.", "shop", None),
        ("I prefer Python to Java.", None, None),
        ("Our team writes Python with ruff.", None, "noor"),
    }


@pytest.mark.parametrize(
    ("arguments", "scope"), [([], "example.com/acme/shop"), (["--scope", "mine"], "mine")]
)
async def test_stdio_with_the_manuals_config(server, keys, ilse, tmp_path, arguments, scope):
    [config] = [json.loads(text)["mcpServers"]["jevmemory"] for text in examples("json") if "command" in text]
    values = {"JEVMEMORY_URL": server.url, "JEVMEMORY_API_KEY": keys(user="ilse")}
    assert (config["command"], config["env"].keys()) == (Path(COMMAND).name, values.keys())
    folder = repository(tmp_path, "https://example.com/acme/shop.git")
    environment = values | {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    parameters = StdioServerParameters(
        command=COMMAND, args=config["args"] + arguments, env=environment, cwd=folder
    )
    async with Client(parameters, mode="legacy") as session:
        await call(session, "add_memory", text=FACT)
    assert [(fact.text, fact.scope) for fact in ilse.list()] == [(FACT, scope)]


@pytest.mark.parametrize(("bound_to", "arguments"), [(None, []), ("noor", ["--user", "ilse"])])
def test_stdio_does_not_start_without_one_clear_user(server, keys, bound_to, arguments):
    environment = {"JEVMEMORY_URL": server.url, "JEVMEMORY_API_KEY": keys(user=bound_to)}
    result = subprocess.run([COMMAND, *arguments], env=environment, input="", capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"jevmemory-mcp: .*--user.*\n", result.stderr)


async def test_the_tools_say_when_the_server_is_down(key):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with (
            AsyncJevMemory(f"http://127.0.0.1:{deaf.getsockname()[1]}", key, max_retries=0) as client,
            Client(build_server(Callers(client))) as session,
        ):
            assert "CONNECTION_FAILED" in await failure(session, "search_memory", query="tea")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.usefixtures("key")
async def test_http_acts_with_each_callers_own_key(keys, http_url, mode):
    async with (
        over_http(http_url, keys(user="ilse"), mode) as writer,
        over_http(http_url, keys(user="noor", read_only=True), mode) as reader,
    ):
        fact = (await call(writer, "add_memory", text=FACT))["memory"]
        assert (await call(reader, "list_memories"))["memories"] == []
        assert "FORBIDDEN" in await failure(reader, "add_memory", text=FACT)
        assert (await call(writer, "list_memories"))["memories"] == [fact]


def test_http_turns_away_callers_without_a_usable_key(http_url, key):
    for authorization, status in [("", 401), ("Bearer", 401), ("Bearer wrong", 401), (f"Bearer {key}", 403)]:
        assert httpx.post(http_url, json={}, headers={"Authorization": authorization}).status_code == status
