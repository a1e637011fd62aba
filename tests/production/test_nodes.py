"""Two servers on one PostgreSQL and one Redis, with a judge and an LLM that the tests can hold up."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from memories.services.base.waiting import WAITING_AT_ONCE
from tests.support.agent import Agent, ok, refusal
from tests.support.jev_server import JevServer
from tests.support.llm_server import LLMServer
from tests.support.redis_server import RedisServer
from tests.support.server import Server, eventually

CONNECTIONS = 4


@pytest.fixture(scope="module")
def judge():
    with JevServer() as jev:
        yield jev


@pytest.fixture(scope="module")
def llm():
    with LLMServer() as server:
        yield server


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def nodes(postgres, redis, judge, llm, tmp_path_factory):
    env = {
        **judge.environ,
        **llm.environ,
        "REDIS_URL": redis.url,
        "DATABASE_URL": postgres.new_database(),
        "JEVMEMORY_SECRET_KEY": uuid4().hex * 2,
        "JEVMEMORY_DATABASE_CONNECTIONS": str(CONNECTIONS),
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    servers = [Server(tmp_path_factory.mktemp("node") / "home", env=env) for _ in range(2)]
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        # Together, on an empty database: one migrates and the other waits for it.
        yield list(pool.map(stack.enter_context, servers))


@pytest.fixture
def agents(nodes):
    (first,) = (node for node in nodes if "First start" in node.log)
    user_id = uuid4().hex
    return [Agent(first.printed("API key"), node.url, user_id=user_id) for node in nodes]


@pytest.fixture
def hanging(judge):
    """The judge answers nothing until the event is set."""
    answer = threading.Event()
    judge.requests.clear()
    judge.on_request = lambda request: answer.wait()
    yield answer
    answer.set()


def test_each_node_sees_the_others_changes_at_once(agents):
    here, there = agents
    for number in range(5):
        old = here.store(f"Rents locker {number}", key=f"locker {number}")
        assert there.selected("Which locker?") == [old["text"]]
        new = there.store(f"Rents locker {number} no more", key=f"locker {number}")
        assert here.selected("Which locker?") == there.selected("Which locker?") == [new["text"]]
        ok(here.delete(f"/memories/{new['id']}"))
        assert there.selected("Which locker?") == here.selected("Which locker?") == []
        here, there = there, here

    here.store("Rents a garage")
    assert there.selected("Which garage?")
    ok(here.post("/erase", user_id=here.user_id))
    here.store("Sold the garage")
    assert there.selected("Which garage?") == ["Sold the garage"]


def test_the_same_write_to_both_nodes_is_stored_once(agents):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda agent: agent.remember("Keeps bees"), agents * 4))

    assert sorted(result["outcome"] for result in results) == ["duplicate"] * 7 + ["stored"]
    assert len({result["memory"]["id"] for result in results}) == 1


def test_each_job_runs_once(nodes):
    with psycopg.connect(nodes[0].env["DATABASE_URL"]) as database:
        database.execute("CREATE TABLE runs (job uuid)")
        database.execute("""
            INSERT INTO memories_job
                (id, handler, key, payload, state, due_at, created_at, attempts, done, total, error)
            SELECT gen_random_uuid(), 'tests.production.handlers.note_run', n, '{}', 'queued', now(), now(),
                0, 0, 0, ''
            FROM generate_series(1, 60) n""")

    eventually(lambda: not nodes[0].query("SELECT id FROM memories_job WHERE handler LIKE '%note_run'"))
    assert nodes[0].query("SELECT count(*), count(DISTINCT job) FROM runs") == [(60, 60)]


def test_either_node_reports_the_requests_of_both(agents):
    def profiles_read(agent):
        samples = (s for f in text_string_to_metric_families(agent.get("/metrics").text) for s in f.samples)
        labels = {"endpoint": "GET /api/v1/profile", "status": "200"}
        return sum(sample.value for sample in samples if sample.labels == labels)

    for agent in agents * 3:
        ok(agent.get("/profile", user_id="ilse"))

    eventually(lambda: [profiles_read(agent) for agent in agents] == [6, 6])


def test_a_hanging_judge_starves_nobody(agents, nodes, judge, hanging):
    agent = agents[0]
    with ThreadPoolExecutor(WAITING_AT_ONCE) as pool:
        try:
            waiting = [pool.submit(agent.remember, f"Owns boat {n}") for n in range(WAITING_AT_ONCE)]
            eventually(lambda: len({str(request.body) for request in judge.requests}) == WAITING_AT_ONCE)

            one_more = agent.post("/memories", user_id=agent.user_id, text="Owns a raft")
            assert refusal(one_more) == (503, "JUDGE_UNAVAILABLE")
            assert agent.store("Plays the oboe")["status"] == "active"
            selection = agent.select("Do I play the oboe?")
            assert selection["degraded"] and selection["memories"]
        finally:
            hanging.set()

    assert all(write.result()["stored"] for write in waiting)
    assert not agent.select("Do I play the oboe?")["degraded"]
    others = "datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    assert len(nodes[0].query(f"SELECT pid FROM pg_stat_activity WHERE {others}")) <= 2 * CONNECTIONS


def test_slow_generations_hold_no_connections(agents, llm):
    agent, answer = agents[0], threading.Event()
    llm.answer = lambda body: answer.wait() and "At last."

    def generate(number):
        body = {"user_id": agent.user_id, "input": "Hello", "capture": False, "stream": number % 2 == 0}
        return agent.post(f"/conversations/{number}/generate", **body)

    with ThreadPoolExecutor(2 * CONNECTIONS) as pool:
        try:
            replies = pool.map(generate, range(2 * CONNECTIONS))
            eventually(lambda: len(llm.requests) == 2 * CONNECTIONS)
            assert agent.store("Plays the oboe")["status"] == "active"
        finally:
            answer.set()

    assert all("At last." in reply.text for reply in replies)


def test_a_database_crash_gives_503_and_then_recovery(agents, nodes, postgres):
    here, there = agents
    here.store("Keeps bees")
    postgres.crash()
    try:
        refused = here.post("/select", user_id=here.user_id, state="bees")
        page = httpx.get(f"{nodes[0].url}/", cookies={"sessionid": uuid4().hex}, timeout=60)
    finally:
        postgres.start()

    assert refusal(refused) == (503, "STORAGE_ERROR")
    assert refused.headers["Retry-After"]
    assert (page.status_code, page.text) == (503, refused.json()["error"]["message"])
    for agent in (here, there):
        eventually(lambda agent=agent: agent.get("/whoami").is_success)
        assert agent.selected("What about bees?") == ["Keeps bees"]
        agent.store(f"Wrote to {agent.http.base_url.port}")


def test_shutdown_finishes_the_request_in_hand(agents, nodes, judge, hanging):
    with ThreadPoolExecutor() as pool:
        write = pool.submit(agents[1].remember, "Collects stamps")
        eventually(lambda: judge.requests)
        nodes[1].process.terminate()
        eventually(lambda: not nodes[1].is_listening())
        hanging.set()

    assert write.result()["stored"]
    assert nodes[1].process.wait(60) == 0
    assert agents[0].texts() == ["Collects stamps"]
