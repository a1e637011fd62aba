"""Real clients, through a real server, to a chat model on loopback."""

import json
import shutil
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import httpx
import openai
import pytest

from tests.conversations.chat import Chat, calling, user
from tests.support.agent import ok
from tests.support.llm_server import ANSWER, LLMServer
from tests.support.needs import require
from tests.support.server import Server, eventually

VERCEL = Path(__file__).parent.parent / "client" / "vercel"
ALLERGY, DINNER = "I am allergic to peanuts.", "Can I eat this peanut sauce?"
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with LLMServer() as llm, Server(tmp_path_factory.mktemp("proxy") / "home", env=llm.environ) as server:
        yield llm, server


@pytest.fixture
def llm(running):
    LLMServer.__init__(running[0])
    return running[0]


@pytest.fixture
def agent(running):
    return running[1].agent(running[1].printed("API key"))


@pytest.fixture
def client(running, agent):
    with openai.OpenAI(base_url=f"{running[1].url}/v1", api_key=agent.key, max_retries=0) as made:
        yield made


def calls_a_tool_when_it_can(body):
    return calling("a") if "tools" in body and body["messages"][-1]["role"] == "user" else ANSWER


def run_script(name, *arguments):
    node = require(shutil.which("node"), "Node.js")
    installed = VERCEL / "node_modules" / "@ai-sdk" / "openai-compatible"
    require(installed.exists(), "`npm ci --prefix tests/client/vercel`")
    return json.loads(subprocess.check_output([node, "--import", "tsx", name, *arguments], cwd=VERCEL))


def history_of(agent, user_id):
    """The roles in each of the user's conversations, the newest conversation first."""
    listed = ok(agent.get("/conversations", user_id=user_id))["items"]
    return [[message["role"] for message in Chat(agent, c["id"], user_id).history()] for c in listed]


def test_the_openai_package_chats_streams_and_calls_tools(agent, client, llm):
    llm.answer = calls_a_tool_when_it_can
    whole = client.chat.completions.create(model="m", messages=[user(ALLERGY)], user="openai")
    eventually(lambda: agent.texts(user_id="openai") == [ALLERGY])
    asked = {"model": "m", "tools": [WEATHER], "user": "openai"}
    with client.chat.completions.stream(messages=[user(DINNER)], **asked) as stream:
        called = stream.get_final_completion().choices[0].message
    result = {"role": "tool", "tool_call_id": called.tool_calls[0].id, "content": "Dry."}
    chunks = client.chat.completions.create(messages=[user(DINNER), called, result], stream=True, **asked)

    assert "".join(c.choices[0].delta.content or "" for c in chunks if c.choices) == ANSWER
    assert whole.choices[0].message.content == ANSWER
    assert [ALLERGY in str(request) for request in llm.requests] == [True] * 3
    turns = [["user", "assistant", "tool", "assistant"], ["user", "assistant"]]
    eventually(lambda: history_of(agent, "openai") == turns, 20)
    assert [model.id for model in client.models.list()] == ["loopback-chat"]


def test_the_openai_package_raises_its_own_errors(client, llm):
    llm.status = 429
    with pytest.raises(openai.RateLimitError, match="Example failure"):
        client.chat.completions.create(model="m", messages=[user("Hello?")], stream=True)
    with pytest.raises(openai.AuthenticationError, match="unknown or revoked"):
        client.with_options(api_key="jvm_made_up").models.list()


def test_the_ai_sdk_chats_streams_and_calls_tools(running, agent, llm):
    llm.answer = calls_a_tool_when_it_can
    agent.store("Eats no peanut sauce.", user_id="vercel", pin=True)

    assert run_script("proxy.ts", f"{running[1].url}/v1", agent.key, ALLERGY, DINNER) == [ANSWER, ANSWER]
    assert ["Eats no peanut sauce." in str(request) for request in llm.requests] == [True] * 3
    turns = [["user", "assistant"], ["user", "assistant", "tool", "assistant"]]
    eventually(lambda: sorted(history_of(agent, "vercel")) == turns, 20)
    assert ALLERGY in agent.texts(user_id="vercel")


def test_a_header_may_name_a_user_in_any_script(running, agent, llm):
    headers = {"X-Memory-User": quote("Zoë 雨")}
    ok(
        agent.http.post(
            f"{running[1].url}/v1/chat/completions", json={"messages": [user("Hi")]}, headers=headers
        )
    )
    eventually(lambda: history_of(agent, "Zoë 雨"), 20)
    assert llm.requests[0]["model"] == "loopback-chat"


def test_a_client_that_leaves_ends_the_models_stream_and_leaves_no_half_answer(agent, client, llm):
    has_ended = threading.Event()

    def endless(path, body):
        try:
            while not has_ended.wait(0.01):
                yield 'data: {"choices": [{"delta": {"content": "la "}}]}\n\n'
        finally:
            has_ended.set()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(llm, "respond", lambda path, body: (200, endless(path, body)))
        with client.chat.completions.create(
            model="m", messages=[user("Sing")], user="gone", stream=True
        ) as stream:
            next(stream)
        assert has_ended.wait(30)
    assert eventually(lambda: history_of(agent, "gone"), 20) == [["user"]]


def test_select_answers_while_200_streams_are_open(running, agent, llm):
    released = threading.Event()
    llm.after_first_word = lambda: released.wait(120)
    agent.store(ALLERGY, user_id="busy", pin=True)
    headers = {"Authorization": f"Bearer {agent.key}", "X-Memory": "read-only"}
    body = {"messages": [user(DINNER)], "user": "busy", "stream": True}
    with ExitStack() as stack:
        stack.callback(released.set)
        http = stack.enter_context(httpx.Client(headers=headers, limits=httpx.Limits(), timeout=60))
        url = f"{running[1].url}/v1/chat/completions"
        streams = [stack.enter_context(http.stream("POST", url, json=body)).iter_lines() for _ in range(200)]
        assert all(any("That" in line for line in stream) for stream in streams)

        assert agent.selected(DINNER, user_id="busy") == [ALLERGY]

        released.set()
        assert all("data: [DONE]" in list(stream) for stream in streams)


def test_the_ai_sdk_takes_back_the_context_of_what_it_returned(running, agent):
    agent.store("Lives in Ghent.", user_id="sdk", pin=True)
    original, whole, shortened = run_script("history.ts", running[1].url, agent.key)

    assert whole[0]["role"] == "system" and "Lives in Ghent." in whole[0]["content"]
    assert whole[1:] == original
    assert [message["role"] for message in shortened] == [message["role"] for message in whole]
    assert shortened[2] == original[1]
    assert [part["output"]["value"].endswith("[cut]") for part in shortened[3]["content"]] == [True, True]
