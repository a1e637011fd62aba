"""A real server that is short of memory or of disk. Linux only."""

import gzip
import json
import re
import resource
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import chain, repeat
from pathlib import Path

import pytest

from memories import limits
from tests.support.agent import ok, refusal
from tests.support.needs import require
from tests.support.server import Server, eventually

MB = 2**20
SPARE_MEMORY = 400 * MB
FACT = {"user_id": "ilse", "text": "Likes tea", "force": True}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its data is on a small disk of its own, where we may mount one."""
    require(hasattr(resource, "prlimit"), "Linux")
    home = tmp_path_factory.mktemp("scarce") / "home"
    home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", home], capture_output=True)
    try:
        with Server(home) as running:
            yield running
    finally:
        if home.is_mount():
            subprocess.run(["umount", "--lazy", home], check=True)


@pytest.fixture
def agent(server):
    return server.agent(server.printed("API key"))


@contextmanager
def limited(pid, kind, most):
    before = resource.prlimit(pid, kind)
    resource.prlimit(pid, kind, (most, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, kind, before)


@pytest.fixture
def capped(server, agent):
    (worker,) = server.worker_ids()
    used = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) * 1024
    with limited(worker, resource.RLIMIT_DATA, used + SPARE_MEMORY):
        yield
    assert server.worker_ids() == [worker]
    assert agent.texts(status="all") == []


@contextmanager
def full_disk(server):
    if not server.home.is_mount():
        with limited(server.worker_ids()[0], resource.RLIMIT_FSIZE, 1):
            yield
        return
    filler = server.home / "filler"
    with closing(sqlite3.connect(server.home / "jevmemory.sqlite3")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4k"], capture_output=True)
    try:
        yield
    finally:
        filler.unlink()


def nested(depth):
    return "[" * depth + "]" * depth


def as_json(**body):
    return lambda: json.dumps(body)


def many(item, count, within):
    return lambda: within % b",".join([item] * count)


def unknown(count):
    return {f"field{number}": 0 for number in range(count)}


def chunked(megabytes):
    return lambda: chain(repeat(b" " * MB, megabytes), [b" "])


def import_in_chunks(agent, megabytes):
    """A form whose file is one fact, padded with spaces."""
    opening = b'--end\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    return agent.http.post(
        "/import",
        params={"user_id": "noor", "force": True},
        headers={"Content-Type": "multipart/form-data; boundary=end", "Connection": "close"},
        content=chain([opening, b'{"text": "Keeps hens"}\n'], chunked(megabytes)(), [b"\r\n--end--"]),
    )


OVER_A_LIMIT = {
    "fact": ("/memories", as_json(**FACT | {"text": "x" * 15 * MB}), "8000"),
    "metadata": ("/memories", as_json(**FACT, metadata={"a": "x" * 15 * MB}), "16 KB"),
    "depth": ("/select", lambda: f'{{"user_id": "ilse", "state": {nested(33)}}}', "32 deep"),
    "great depth": ("/select", lambda: f'{{"user_id": "ilse", "state": {nested(400_000)}}}', "dep"),
    "state": ("/select", as_json(user_id="ilse", state="x" * 15 * MB), "1,024 KB"),
    "message": (
        "/conversations/chat/messages",
        as_json(user_id="ilse", messages=[{"role": "user", "content": "x" * 15 * MB}]),
        "4,096 KB",
    ),
    "message text": (
        "/conversations/chat/messages",
        as_json(user_id="ilse", messages=[{"role": "user", "content": "x" * 2 * MB}]),
        "1,024 KB",
    ),
    "batch": ("/memories/batch", as_json(items=[FACT] * 100_000), "1000"),
    "values": ("/select", many(b"{}", 5_000_000, b'{"state": [%b]}'), "500,000"),
    "unknown fields": ("/select", lambda: json.dumps(unknown(400_000)), "64 fields"),
    "unknown fields in each item": ("/memories/batch", as_json(items=[unknown(64)] * 1_000), "unknown"),
    "faulty tags in each item": ("/memories/batch", as_json(items=[{"tags": [1] * 64}] * 1_000), "tags"),
    "faulty parts": (
        "/conversations/chat/context",
        many(b"1", limits.JSON_VALUES - 10, b'{"input": [%b]}'),
        "input",
    ),
    # The costliest JSON that is parsed at all: every value is an object with one field.
    "nested objects": (
        "/select",
        many(
            b'{"a":' * 24 + b"1" + b"}" * 24, limits.JSON_VALUES // 25 - 1, b'{"state": [%b]}'.ljust(12 * MB)
        ),
        "1,024 KB",
    ),
    "chunked request": ("/memories", chunked(16), "16 MB"),
    "packed import": ("/import?user_id=ilse", lambda: gzip.compress(b" " * MB) * 2_000, "200 MB"),
}


@pytest.mark.parametrize("limit", OVER_A_LIMIT)
def test_input_past_a_limit_is_refused_by_name(agent, capped, limit):
    path, body, named = OVER_A_LIMIT[limit]

    response = agent.http.post(path, content=body())

    assert response.status_code in (413, 422)
    assert named in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/v1/chat/completions", many(b"{}", 5_000_000, b'{"messages": [%b]}'), "500,000"),
        ("/mem0/v3/memories/add/", many(b"{}", 5_000_000, b'{"messages": [%b]}'), "500,000"),
        ("/mem0/v3/memories/search/", lambda: json.dumps(unknown(400_000)), "64 fields"),
        (
            "/mem0/memories",
            many(b"1", limits.JSON_VALUES - 10, b'{"messages": [{"content": [%b]}]}'),
            "content",
        ),
    ],
)
def test_the_other_doors_refuse_too(server, agent, capped, path, body, named):
    response = agent.http.post(server.url + path, content=body())

    assert response.status_code in (400, 413) and named in response.text


def test_input_at_each_limit_is_served(agent, capped):
    fact = {"text": ("Keeps bees. " * 700)[: limits.FACT_CHARACTERS], "metadata": {"a": "x" * 16_000}}
    fact |= {"tags": [f"tag {number}" for number in range(limits.TAGS)], "lead_in": "Hobbies? " * 200}
    prose = "a, " * (limits.STATE_BYTES // 3)
    values = [{}] * (limits.STATE_BYTES // 5)

    assert agent.remember(**fact, user_id="edge", force=True)["stored"]
    for state in (prose, values):
        ok(agent.post("/select", user_id="edge", state=state))
    message = {"role": "tool", "content": prose}
    ok(agent.post("/conversations/chat/messages", user_id="edge", messages=[message] * 2))
    ok(agent.post("/erase", user_id="edge"))


def test_work_stops_when_its_caller_hangs_up(server, agent):
    items = [{"user_id": "gone", "text": f"I keep {number} hives of bees."} for number in range(1_000)]
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"Authorization": f"Bearer {agent.key}", "X-Request-ID": "hung-up"}
        connection.request("POST", "/api/v1/memories/batch", json.dumps({"items": items}), headers)
        agent.store("Keeps hens", user_id="stayed")

    logged = eventually(lambda: re.search(r".*hung-up.*\n", server.log))
    assert json.loads(logged[0])["status"] == 499
    assert agent.texts(user_id="gone", status="all") == []


@pytest.mark.parametrize(("path", "named"), [("/memories", "16 MB"), ("/import?user_id=ilse", "200 MB")])
def test_a_declared_size_is_refused_before_the_body_is_sent(server, agent, capped, path, named):
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        headers = {"Authorization": f"Bearer {agent.key}", "Content-Length": str(10**10)}
        connection.request("POST", f"/api/v1{path}", headers=headers)
        response = connection.getresponse()

        assert response.status == 413 and named in response.read().decode()


def test_a_full_store_refuses_one_more_fact(server, agent, capped):
    agent.store("Keeps bees", user_id="full")
    with closing(sqlite3.connect(server.home / "jevmemory.sqlite3")) as database, database:
        database.execute(
            "UPDATE memories_owner SET active_count = ? WHERE user_id = 'full'", [limits.ACTIVE_FACTS]
        )

    response = agent.post("/memories", **FACT | {"user_id": "full"})

    assert refusal(response) == (413, "LIMIT_EXCEEDED") and "250,000" in response.text


def test_a_chunked_import_has_a_limit_of_its_own(agent, capped):
    too_large = import_in_chunks(agent, 200)

    assert refusal(too_large) == (413, "LIMIT_EXCEEDED") and "200 MB" in too_large.text
    assert ok(import_in_chunks(agent, 17))["stored"] == 1


def test_an_upload_that_is_cut_off_imports_nothing(server, agent):
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"Authorization": f"Bearer {agent.key}", "X-Request-ID": "cut-off", "Content-Length": "500"}
        connection.request("POST", "/api/v1/import?user_id=cut&force=true", b"- Is allergic to no", headers)
        ok(agent.get("/whoami"))

    eventually(lambda: "cut-off" in server.log)
    assert agent.texts(user_id="cut") == []


def test_a_full_disk_gives_503_and_then_recovery(server, agent):
    agent.user_id = "tomasz"
    agent.store("Keeps bees")

    with full_disk(server):
        refused = agent.post("/memories", user_id="tomasz", text="Plays the oboe", force=True)
        assert refusal(refused) == (503, "STORAGE_ERROR")
        assert agent.selected("Do I keep bees?") == ["Keeps bees"]

    agent.store("Plays the viola")
    assert agent.texts() == ["Keeps bees", "Plays the viola"]
