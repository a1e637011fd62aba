"""The list of endpoints comes from the OpenAPI description, so a new one cannot go untried."""

import json

import httpx
import pytest

from jevmemory_site.wsgi import application
from memories.api import api
from memories.services.base import keys
from tests.support.agent import Agent, ok, refusal
from tests.support.llm_server import LLMServer
from tests.support.server import eventually

PRIVATE = "zither"
ILSE = {"user_id": "ilse"}
FACT = {"text": "Keeps bees", "force": True, **ILSE}

# A valid call to each, in an order in which all succeed for the owner, and whether it writes.
CALLS = {
    "GET /whoami": ({}, False),
    "GET /stats": ({}, False),
    "GET /users": ({}, False),
    "GET /metrics": ({}, False),
    "GET /profile": ({"params": ILSE}, False),
    "GET /export": ({}, False),
    "GET /compactions/{id}": ({}, False),
    "GET /imports/{id}": ({}, False),
    "GET /memories": ({"params": ILSE}, False),
    "GET /memories/{id}": ({}, False),
    "GET /memories/{id}/history": ({}, False),
    "POST /select": ({"json": {"state": "Which instrument?", **ILSE}}, False),
    "GET /conversations": ({"params": ILSE}, False),
    "GET /conversations/{id}": ({"params": ILSE}, False),
    "GET /conversations/{id}/messages": ({"params": ILSE}, False),
    "POST /conversations/{id}/context": ({"json": {"input": "Which instrument?", **ILSE}}, False),
    "POST /conversations/{id}/generate": ({"json": {"input": "Hello", "capture": False, **ILSE}}, True),
    "POST /conversations/{id}/messages": (
        {"json": {"messages": [{"role": "user", "content": "Hi"}], **ILSE}},
        True,
    ),
    "DELETE /conversations/{id}/messages/last": ({"params": ILSE}, True),
    "DELETE /conversations/{id}": ({"params": ILSE}, True),
    "POST /memories": ({"json": FACT}, True),
    "POST /memories/batch": ({"json": {"items": [FACT]}}, True),
    "POST /imports/{id}/undo": ({}, True),
    "POST /import": ({"params": {"force": True, **ILSE}, "content": '{"text": "Keeps hens"}'}, True),
    "POST /compactions": ({"json": ILSE}, True),
    "POST /compact": ({"json": ILSE}, True),
    "PATCH /memories/{id}": ({"json": {"pinned": False}}, True),
    "POST /memories/{id}/replace": ({"json": {"text": "Plays the oboe"}}, True),
    "POST /memories/{id}/restore": ({}, True),
    "DELETE /memories/{id}": ({}, True),
    "POST /links": ({"json": ILSE}, True),
    "POST /erase": ({"json": ILSE}, True),
}


@pytest.fixture
def llm(configure):
    with LLMServer() as server:
        configure(**server.environ)
        yield server


@pytest.fixture
def call_all(agent, jev, llm):
    """Fill the default space, and return a function that makes every call with some key."""
    messages = [{"role": "user", "content": f"I tuned my {PRIVATE} today."}]
    ok(agent.post("/conversations/chat/messages", messages=messages, title=PRIVATE, **ILSE))
    options = {"background": True, "force": True, **ILSE}
    started = ok(
        agent.http.post("/import", params=options, content=json.dumps({"text": f"Sold a {PRIVATE}"}))
    )
    eventually(lambda: ok(agent.get(f"/imports/{started['id']}"))["state"] == "done")
    fact = agent.store(f"Plays the {PRIVATE}", key="instrument", pin=True)
    ids = {"memories": fact["id"], "conversations": "chat", "imports": started["id"]}
    ids["compactions"] = ok(agent.post("/compactions", dry_run=True, **ILSE))["id"]

    def call(caller, endpoint):
        method, path = endpoint.split()
        return caller.http.request(method, path.format(id=ids.get(path.split("/")[1])), **CALLS[endpoint][0])

    return lambda caller: {endpoint: call(caller, endpoint) for endpoint in CALLS}


def everything(agent):
    return agent.get("/export").text


def test_every_endpoint_is_listed_and_every_call_is_valid(agent, call_all):
    paths = api.get_openapi_schema(path_prefix="/")["paths"]
    assert {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} == set(CALLS)
    assert {name: reply.text for name, reply in call_all(agent).items() if not reply.is_success} == {}


def test_every_endpoint_needs_a_key(call_all):
    replies = call_all(Agent("jvm_unknown", transport=httpx.WSGITransport(application)))

    assert {refusal(reply) for reply in replies.values()} == {(401, "UNAUTHORIZED")}


@pytest.mark.parametrize("key", [{"space": "elsewhere"}, {"user_id": "noor"}], ids=["space", "user"])
def test_a_stranger_sees_nothing_and_changes_nothing(agent, new_agent, call_all, llm, jev, key):
    before = everything(agent)

    replies = call_all(new_agent(**key))

    assert [name for name, reply in replies.items() if PRIVATE in reply.text or reply.is_server_error] == []
    assert PRIVATE not in str([llm.requests, jev.requests])
    assert {replies[name].status_code for name in CALLS if "memories/{id}" in name or "imports" in name} == {
        404
    }
    assert replies["GET /compactions/{id}"].status_code == 404
    assert ok(replies["GET /stats"]) == ok(new_agent("empty").get("/stats"))
    assert "ilse" not in replies["GET /users"].text
    assert everything(agent) == before


@pytest.mark.parametrize("key", [{"read_only": True}, {"user_id": "noor", "granted_users": ["ilse"]}])
def test_a_reader_is_refused_every_write(agent, new_agent, call_all, llm, key):
    before = everything(agent)

    replies = call_all(new_agent(**key))

    assert {refusal(replies[name]) for name, (_, writes) in CALLS.items() if writes} == {(403, "FORBIDDEN")}
    assert PRIVATE in replies["POST /select"].text
    assert everything(agent) == before and llm.requests == []


def test_a_key_over_its_rate_is_told_when_to_retry(agent, new_agent, monkeypatch):
    limited, second = new_agent(rate_limit=2), [1_000]
    monkeypatch.setattr(keys, "time", type("Clock", (), {"time": lambda: second[0]}))

    replies = [limited.get("/whoami") for _ in range(3)]

    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert refusal(replies[2]) == (429, "RATE_LIMITED")
    ok(agent.get("/whoami"))
    second[0] += int(replies[2].headers["Retry-After"])
    ok(limited.get("/whoami"))
