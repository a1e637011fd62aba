from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jevmemory_site.settings import redis_caches
from memories.services.base import shared_cache
from tests.conversations.chat import Chat, assistant, small_talk, user
from tests.support.agent import ok
from tests.support.background import run_due_jobs
from tests.support.redis_server import RedisServer
from tests.support.server import Server, eventually


@pytest.fixture
def redis(access, tmp_path, settings, monkeypatch):
    monkeypatch.setattr(shared_cache, "_resting_until", 0.0)
    monkeypatch.setattr(shared_cache, "SECONDS_OF_REST", 0)
    with RedisServer(tmp_path) as server:
        settings.CACHES = redis_caches(server.url, "jevmemory")
        yield server


def said(chat):
    return [message["content"] for message in chat.context()["messages"]]


def test_a_hot_window_is_read_from_redis(chat, redis):
    chat.append(user("Quokkas smile."))
    with CaptureQueriesContext(connection) as queries:
        assert said(chat) == ["Quokkas smile."]
    assert not any('FROM "memories_message"' in query["sql"] for query in queries)


def test_an_outage_loses_nothing_and_nothing_stale_is_served_afterwards(agent, chat, redis):
    chat.append(user("Quokkas smile."))
    redis.stop()
    chat.append(assistant("They do."))
    assert said(chat) == ["Quokkas smile.", "They do."]
    ok(agent.delete(f"/memories/{agent.store('Quokkas smile.')['id']}"))

    redis.start()
    assert redis.holds("Quokkas")
    run_due_jobs()
    assert not redis.holds("Quokkas")
    assert said(chat) == ["[forgotten].", "They do."]


def test_a_window_from_before_an_outage_is_ignored(chat, redis):
    chat.append(user("One."))
    redis.stop()
    chat.append(user("Two."))
    redis.start()
    assert said(chat) == ["One.", "Two."]


def test_a_failed_redis_is_left_alone_and_the_rate_limit_holds_without_it(redis, monkeypatch, caplog):
    monkeypatch.setattr(shared_cache, "SECONDS_OF_REST", 3600)
    assert shared_cache.count("rate:shared", seconds=60) == 1
    assert redis.contents() == {"jevmemory:1:rate:shared": "1"}
    redis.stop()
    assert [shared_cache.count("rate:alone", seconds=60) for _ in range(3)] == [1, 2, 3]
    assert caplog.text.count("without the shared cache") == 1


def test_jevs_answers_are_shared_and_erasing_clears_them_with_the_windows(agent, chat, redis, judge):
    agent.store("I keep bees.")
    Chat(agent, user_id="noor").append(user("Wombats dig."))
    chat.append(user("Quokkas smile."))
    assert [agent.select("Who keeps bees?")["usage"]["calls"] for _ in range(2)] == [1, 0]

    ok(agent.post("/erase", user_id="ilse"))
    assert (redis.holds("Quokkas"), redis.holds("Wombats")) == (False, True)
    agent.store("I keep bees.")
    assert agent.select("Who keeps bees?")["usage"]["calls"] == 1


def test_two_workers_share_a_redis_over_tls_and_summarise_once(tmp_path, llm):
    with RedisServer(tmp_path, tls=True) as redis:
        env = llm.environ | {"REDIS_URL": redis.url, "JEVMEMORY_REDIS_PREFIX": "acme"}
        with Server(tmp_path / "home", workers=2, env=env) as server:
            chat = Chat(server.agent(server.printed("API key")))
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda number: chat.append(*small_talk(1, number)), range(12)))
            assert [message["role"] for message in chat.history()] == ["user", "assistant"] * 12
            assert said(chat) == chat.contents()
            assert redis.holds("depot") and all(key.startswith("acme:") for key in redis.contents())

            chat.append(token_threshold=100)
            eventually(lambda: chat.get()["summary"])
            assert len(llm.requests) == 1
