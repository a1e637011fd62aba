"""What the chat proxy adds before the first token, and what open streams cost `select` and the worker.

python -m benchmarks.proxy [--facts 10000] [--streams 200] [--rounds 200]

The chat model is a loopback server that answers at once, so all that is measured is ours.
"""

import argparse
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPResponse
from statistics import median, quantiles
from typing import Any

import orjson

from benchmarks import support
from benchmarks.support import Caller
from tests.support.llm_server import LLMServer
from tests.support.server import Server

USER = "bench"
TURNS_PER_CHAT = 10
WARM_UP = 5
WORDS_PER_SECOND = 20


def ask(connection: HTTPConnection, key: str, messages: list[Any], *, stream: bool) -> HTTPResponse:
    """Returns once the answer's first word has arrived."""
    body = orjson.dumps({"model": "m", "messages": messages, "user": USER, "stream": stream})
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {key}"})
    response = connection.getresponse()
    if response.status != 200 or response.headers.get("X-Memory", "on") != "on":
        raise RuntimeError(f"{response.status}, X-Memory: {response.headers.get('X-Memory')}")
    if not any(b"That" in line for line in response):
        raise RuntimeError("The answer never came.")
    return response


def first_word(server: Server, llm: LLMServer, texts: list[str], *, stream: bool) -> list[list[str]]:
    """Chats that grow turn by turn, each request sent both straight to the model and through the proxy."""
    key, messages = server.printed("API key"), list[Any]()
    direct, proxied = (
        HTTPConnection(llm.url.removeprefix("http://")),
        HTTPConnection("127.0.0.1", server.port),
    )
    added = []
    for number, text in enumerate(texts):
        messages = [*(messages if number % TURNS_PER_CHAT else []), {"role": "user", "content": text}]
        times = []
        for connection in (direct, proxied):
            start = time.perf_counter()
            response = ask(connection, key, messages, stream=stream)
            times.append((time.perf_counter() - start) * 1000)
            response.read()
        added.append(times[1] - times[0])
        messages.append({"role": "assistant", "content": "That is good to know."})
    name = "Added before the first token" if stream else "Added to a whole reply, with its recording"
    return [row(name, added[WARM_UP:])]


def under_load(server: Server, llm: LLMServer, texts: list[str], streams: int) -> list[list[str]]:
    caller, key, released = Caller(server), server.printed("API key"), threading.Event()

    def select(text: str) -> None:
        caller.post("/select", user_id=USER, state=text, token_budget=600)

    def keep_writing(path: str, body: Any) -> Any:
        def events() -> Any:
            while not released.wait(1 / WORDS_PER_SECOND):
                yield 'data: {"choices": [{"delta": {"content": "That "}}]}\n\n'
            yield "data: [DONE]\n\n"

        return 200, events()

    def in_thread(task: Callable[[], Any]) -> threading.Thread:
        thread = threading.Thread(target=task, daemon=True)
        thread.start()
        return thread

    idle, before = support.timed(select, texts), support.worker_megabytes(server)
    llm.respond = keep_writing
    with ExitStack() as stack:
        readers = []
        for number in range(streams):
            connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
            asked = [{"role": "user", "content": f"{texts[number % len(texts)]} ({number})"}]
            readers.append(in_thread(ask(connection, key, asked, stream=True).read))
        busy = support.timed(select, texts)
        released.set()
        ending = support.timed(select, texts)
        for reader in readers:
            reader.join()
    print(
        f"Worker's peak: {before:.0f} MB before streaming, {support.worker_megabytes(server):.0f} MB after\n"
    )
    return [
        row("`select` alone", idle),
        row(f"`select` beside {streams} streams of {WORDS_PER_SECOND} words a second", busy),
        row("`select` while all of those are recorded", ending),
    ]


def row(name: str, times: list[float]) -> list[str]:
    return [name, f"{median(times):.1f}", f"{quantiles(times, n=20)[-1]:.1f}"]


def main(facts: int, streams: int, rounds: int) -> None:
    texts = support.turns(3 * (rounds + WARM_UP))
    with LLMServer() as llm, support.serving(**llm.environ) as server:
        Caller(server).remember_all(
            ({"text": t} for t in support.fact_texts(facts)), user_id=USER, force=True
        )
        rows = [
            *first_word(server, llm, texts[0::3], stream=True),
            *first_word(server, llm, texts[1::3], stream=False),
            *under_load(server, llm, texts[2::3], streams),
        ]
    support.print_table([f"At {facts:,} facts", "Median ms", "95th percentile"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--facts", type=int, default=10_000)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=200)
    main(**vars(parser.parse_args()))
