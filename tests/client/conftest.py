import asyncio
import inspect
import os
from contextlib import suppress

import pytest
from jevmemory_client import AsyncJevMemory, JevMemory
from jevmemory_client.errors import Unauthorized

from tests.support.llm_server import LLMServer
from tests.support.server import Server

from .proxy import Proxy

os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


class Blocking:
    """Drives the async client from plain code, so that one test covers both clients."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        return lambda *args, **options: self.settle(getattr(self.client, name)(*args, **options))

    def settle(self, result):
        if isinstance(result, AsyncJevMemory):
            return Blocking(result, self.runner)
        return self.drain(result) if inspect.isasyncgen(result) else self.runner.run(result)

    def drain(self, items):
        async def step():
            return await anext(items, None)

        while (item := self.runner.run(step())) is not None:
            yield item

    def close(self):
        self.aclose()


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """A server that has a chat model, unlike the shared one."""
    with LLMServer() as llm, Server(tmp_path_factory.mktemp("client") / "home", env=llm.environ) as running:
        yield running


@pytest.fixture(scope="package")
def keys(server):
    """Keys to one space. Each takes a process to make, so the tests share it until an erasure revokes it."""
    made = {}

    def create(user, read_only, grant):
        if grant is None:
            return server.new_key(user, read_only, space="client")
        command = ["key", "create", "team", "--space", "client", "--user", user, "--grant", grant]
        return server.run(*command, check=True).stdout.strip()

    def works(key):
        with JevMemory(server.url, key) as client, suppress(Unauthorized):
            client.whoami()
            return True
        return False

    def make(user=None, read_only=False, grant=None):
        kind = (user, read_only, grant)
        if kind not in made or not works(made[kind]):
            made[kind] = create(*kind)
        return made[kind]

    return make


@pytest.fixture
def key(server, keys):
    """A key that is bound to nobody, in a space that is emptied afterwards."""
    yield keys()
    with JevMemory(server.url, keys()) as client:
        client.erase("ilse")
        client.erase("noor")


@pytest.fixture
def ilse(server, key):
    with JevMemory(server.url, key, user_id="ilse") as client:
        yield client


@pytest.fixture(params=["sync", "async"])
def connect(request, server, key):
    clients = []

    def connect(url=server.url, api_key=key, user_id="ilse", **options):
        if request.param == "sync":
            clients.append(JevMemory(url, api_key, user_id=user_id, **options))
        else:
            clients.append(Blocking(AsyncJevMemory(url, api_key, user_id=user_id, **options), runner))
        return clients[-1]

    with asyncio.Runner() as runner:
        yield connect
        for client in clients:
            client.close()


@pytest.fixture
def memory(connect):
    return connect()


@pytest.fixture
def proxy(server):
    with Proxy(server.url) as proxy:
        yield proxy
