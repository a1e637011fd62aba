import pytest

from tests.conversations.chat import Chat
from tests.support.jev_server import JevServer
from tests.support.llm_server import LLMServer


@pytest.fixture
def chat(agent):
    return Chat(agent)


@pytest.fixture
def later(agent):
    """Another conversation of the same user."""
    return Chat(agent, "later")


@pytest.fixture
def llm(configure):
    with LLMServer() as server:
        configure(**server.environ)
        yield server


@pytest.fixture
def judge(configure):
    """A judge with plain opinions: a question is no fact, and a fact with "now" supersedes its neighbours."""
    with JevServer() as server:
        server.durability = lambda fact: 0.1 if fact.endswith("?") else 0.9
        server.supersedes = lambda old, new: 0.9 if " now " in str(new) else 0.02
        configure(**server.environ)
        yield server
