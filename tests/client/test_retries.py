import socket

import pytest
from jevmemory_client import (
    ConfigError,
    ConnectionFailed,
    JudgeUnavailable,
    LLMUnavailable,
    RateLimited,
    Unavailable,
    UnexpectedReply,
    _protocol,
)

from .proxy import LOSE_REPLY, refuse

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def memory(connect, proxy, monkeypatch):
    monkeypatch.setattr(_protocol, "FIRST_BACKOFF", 0.001)
    return connect(proxy.url)


def test_a_lost_reply_stores_a_fact_once(memory, proxy):
    proxy.faults = [LOSE_REPLY]
    fact = memory.remember("I play the cello.", force=True).memory
    assert [found.id for found in memory.list()] == [fact.id]


def test_a_lost_reply_appends_a_message_once(memory, proxy):
    proxy.faults = [LOSE_REPLY]
    stored = memory.append("chat", HELLO).messages
    assert len(stored) == 1
    assert list(memory.messages("chat")) == stored


def test_a_call_that_cannot_be_repeated_is_not(memory, proxy):
    memory.append("chat", HELLO * 3)
    proxy.faults = [LOSE_REPLY]
    with pytest.raises(ConnectionFailed):
        memory.pop_message("chat")
    assert len(list(memory.messages("chat"))) == 2


def test_any_call_is_retried_after_a_rate_limit(memory, proxy):
    fact = memory.remember("I play the cello.", force=True).memory
    proxy.faults = [refuse(429, "RATE_LIMITED")] * 2
    assert memory.replace(fact.id, "I play the viola.").text == "I play the viola."


@pytest.mark.parametrize(
    ("fault", "kind", "requests"),
    [
        (refuse(503, "JUDGE_UNAVAILABLE"), JudgeUnavailable, 3),
        ((502, {}, b"<h1>Bad gateway</h1>"), Unavailable, 3),
        (refuse(503, "CONFIG_ERROR"), ConfigError, 1),
        (refuse(429, "RATE_LIMITED", retry_after="3600"), RateLimited, 1),
        ((404, {}, b"<h1>Not found</h1>"), UnexpectedReply, 1),
        ((200, {}, b"<h1>Welcome</h1>"), UnexpectedReply, 1),
        ((200, {}, b"{}"), UnexpectedReply, 1),
    ],
)
def test_only_passing_failures_are_retried_and_not_for_ever(memory, proxy, fault, kind, requests):
    proxy.faults = [fault] * 5
    with pytest.raises(kind) as raised:
        memory.select("tea")
    assert (raised.value.status, proxy.requests) == (fault[0], requests)


def test_an_unreachable_server_is_named(connect):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ConnectionFailed, match=address):
            connect(f"http://{address}", max_retries=0).stats()


@pytest.mark.parametrize(
    ("ending", "kind"),
    [(b"", ConnectionFailed), (b"data: " + refuse(503, "LLM_UNAVAILABLE")[2] + b"\n\n", LLMUnavailable)],
)
def test_a_broken_stream_is_an_error_and_not_a_short_answer(memory, proxy, ending, kind):
    proxy.faults = [
        (200, {"Content-Type": "text/event-stream"}, 'data: {"delta": "Try\u2028the"}\n\n'.encode() + ending)
    ]
    pieces = memory.generate_stream("chat", "Where should I eat?")
    assert next(pieces) == "Try\u2028the"
    with pytest.raises(kind):
        next(pieces)


def test_a_reply_that_is_no_stream_is_unexpected(memory, proxy):
    proxy.faults = [(200, {}, b"<h1>Welcome</h1>")]
    with pytest.raises(UnexpectedReply):
        list(memory.generate_stream("chat", "Hello"))


def test_the_timeout_applies(connect):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ConnectionFailed, match="Timeout"):
        connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, max_retries=0).stats()
