"""Every route, with every kind of key. The list is checked against the OpenAPI description."""

import pytest

from memories.api.mem0 import api
from tests.mem0_api.caller import texts
from tests.support.agent import ok

PRIVATE = "zither"
ILSE = {"user_id": "ilse"}
ADD = {"json": {"messages": [{"role": "user", "content": "I keep bees."}], **ILSE}}
SEARCH = {"json": {"query": "Which instrument?", "threshold": 0, "filters": {"agent_id": "tutor"}}}

READS = {
    "GET /v1/ping/": {},
    "POST /v3/memories/search/": SEARCH,
    "POST /search": SEARCH,
    "POST /v3/memories/": {"json": {"filters": {"user_id": "*"}}},
    "GET /memories": {"params": ILSE},
    "GET /v1/memories/{id}/": {},
    "GET /memories/{id}": {},
    "GET /v1/memories/{id}/history/": {},
    "GET /memories/{id}/history": {},
    "GET /v1/entities/": {},
    "GET /entities": {},
}
WRITES = {
    "POST /v3/memories/add/": ADD,
    "POST /memories": ADD,
    "PUT /v1/memories/{id}/": {"json": {"text": "Plays the oboe"}},
    "PUT /memories/{id}": {"json": {"metadata": {"n": 1}}},
    "PUT /v1/batch/": {"batch": {"text": "Plays the harp"}},
    "DELETE /v1/memories/{id}/": {},
    "DELETE /memories/{id}": {},
    "DELETE /v1/batch/": {"batch": {}},
    "DELETE /v1/memories/": {"params": ILSE},
    "DELETE /memories": {"params": ILSE},
    "DELETE /v2/entities/{type}/{name}/": {},
    "DELETE /entities/{type}/{name}": {},
    "POST /reset": {},
}
CALLS = READS | WRITES


def store(mem0):
    return mem0.store(f"Plays the {PRIVATE}", agent_id="tutor", **ILSE)


def call(caller, route, id):
    (method, path), options = route.split(), CALLS[route]
    if "batch" in options:
        options = {"json": {"memories": [{"memory_id": id, **options["batch"]}]}}
    return caller.request(method, path.format(id=id, type="user", name="ilse"), **options)


def test_every_route_is_listed_and_every_call_is_valid(mem0):
    paths = api.get_openapi_schema(path_prefix="/")["paths"]
    assert {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} == set(CALLS)
    for route in CALLS:
        ok(call(mem0, route, store(mem0)))


def test_every_route_needs_a_key(mem0):
    id = store(mem0)
    for headers in ({}, {"Authorization": "Token jvm_unknown"}, {"X-API-Key": "jvm_unknown"}):
        mem0.headers = headers
        assert {call(mem0, route, id).status_code for route in CALLS} == {401}


@pytest.mark.parametrize("key", [{"space": "elsewhere"}, {"user_id": "noor"}], ids=["space", "user"])
def test_a_stranger_sees_nothing_and_changes_nothing(mem0, agent, new_caller, key):
    id, stranger = store(mem0), new_caller(**key)
    before = agent.get("/export").text

    for route in CALLS:
        reply = call(stranger, route, id)
        assert not reply.is_server_error and not any(word in reply.text for word in (PRIVATE, "tutor")), route
    assert agent.get("/export").text == before


@pytest.mark.parametrize("key", [{"read_only": True}, {"user_id": "noor", "granted_users": ["ilse"]}])
def test_a_reader_is_refused_every_write(mem0, agent, new_caller, key):
    id, reader = store(mem0), new_caller(**key)
    before = agent.get("/export").text

    assert {route: call(reader, route, id).status_code for route in WRITES} == dict.fromkeys(WRITES, 403)
    assert {call(reader, route, id).status_code for route in READS} == {200}
    assert PRIVATE in call(reader, "POST /search", id).text
    assert agent.get("/export").text == before


def test_a_bound_key_writes_and_deletes_for_its_own_user_only(mem0, new_caller):
    store(mem0)
    mem0.store("Lessons last an hour", agent_id="tutor")
    noor = new_caller(user_id="noor", granted_users=["ilse"])

    for path in ("/v1/memories/?user_id=*", "/v1/memories/?agent_id=tutor", "/v2/entities/agent/tutor/"):
        assert noor.memory(noor.store("Plays the oboe", agent_id="tutor"))["user_id"] == "noor"
        ok(noor.delete(path))
        assert texts(mem0.listed({"agent_id": "tutor"})) == ["Lessons last an hour", f"Plays the {PRIVATE}"]
    assert texts(noor.listed({"agent_id": "tutor"})) == [f"Plays the {PRIVATE}"]


def test_a_key_over_its_rate_is_told_when_to_retry(new_caller):
    limited = new_caller(rate_limit=1)

    refused = next(reply for _ in range(50) if (reply := limited.get("/v1/ping/")).status_code == 429)

    assert refused.headers["Retry-After"] == "1" and "limited to 1" in refused.json()["detail"]
