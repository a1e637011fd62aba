"""What the benchmarks share: a server, a lean HTTP caller, facts to fill a store with, and tables."""

import os
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import orjson

from tests.support.server import Server
from training.corpus import read_jsonl, standing_facts

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "benchmarks" / "cases"
BATCH = 1_000
DISTINCT_FEATURES = 500


@contextmanager
def serving(workers: int = 1, **env: str) -> Iterator[Server]:
    """`jevmemory serve` at default settings, in a temporary data folder."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "home"), workers=workers, env=env) as server,
    ):
        yield server


class Caller:
    """One kept-alive connection, with the least that a client must do: send JSON and parse the reply."""

    def __init__(self, server: Server, key: str | None = None, root: str = "/api/v1") -> None:
        self._root = root
        self._connection = HTTPConnection("127.0.0.1", server.port)
        self._headers = {
            "Authorization": f"Bearer {key or server.printed('API key')}",
            "Content-Type": "application/json",
        }

    def call(self, method: str, path: str, body: Any = None) -> Any:
        request = (method, f"{self._root}{path}", None if body is None else orjson.dumps(body), self._headers)
        try:
            self._connection.request(*request)
            response = self._connection.getresponse()
        except ConnectionError:  # the server closes a connection that has been idle
            self._connection.close()
            self._connection.request(*request)
            response = self._connection.getresponse()
        content = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {response.status} {content[:300]!r}")
        return orjson.loads(content) if content else None

    def post(self, path: str, **body: Any) -> Any:
        return self.call("POST", path, body)

    def remember_all(self, items: Iterable[dict[str, Any]], **shared: Any) -> list[dict[str, Any]]:
        results, remaining = [], iter(items)
        while batch := [item | shared for item in islice(remaining, BATCH)]:
            results += self.post("/memories/batch", items=batch)["results"]
        return results


@cache
def _sentences() -> list[str]:
    sentences = sorted(standing_facts())
    random.Random(0).shuffle(sentences)
    return sentences


def fact_texts(count: int) -> list[str]:
    """Distinct everyday facts. Past the supply of sentences, each is reused with a note number."""
    sentences = _sentences()
    return [
        text if number < len(sentences) else f"{text} (note {number})"
        for number, text in enumerate(islice(cycle(sentences), count))
    ]


def turns(count: int) -> list[str]:
    """Things a user says, none of them in `fact_texts`."""
    texts = [
        row["text"] for name in ("dev", "test") for row in read_jsonl(CASES / f"durability-{name}.jsonl")
    ]
    random.Random(0).shuffle(texts)
    return list(islice(cycle(texts), count))


def new_facts() -> list[str]:
    """Durable facts by another writer than that of `fact_texts`."""
    cases = [row for name in ("dev", "test") for row in read_jsonl(CASES / f"durability-{name}.jsonl")]
    texts = [case["text"] for case in cases if case["durable"]]
    random.Random(0).shuffle(texts)
    return texts


def use_data_of(server: Server) -> None:
    """Point Django in this process at the server's database."""
    import django

    os.environ |= server.env | {"DJANGO_SETTINGS_MODULE": "jevmemory_site.settings"}
    django.setup()


def seed_facts(user_id: str, count: int, space: str = "default") -> None:
    """Fill a user's store quickly, by reusing a few hundred encodings. Django must be set up."""
    from memories.models import Memory
    from memories.models.fields import digest
    from memories.services.base.access import Access
    from memories.services.store.change import Action, changing
    from memories.services.store.grounds import Grounds

    access, scores = Access.to_space(space), random.Random(0)
    numbered = enumerate(fact_texts(count))
    while batch := list(islice(numbered, BATCH)):
        with changing(access, [user_id]) as change:
            owner = change.owners[user_id]
            for number, text in batch:
                memory = Memory(
                    owner=owner, text=text, digest=digest(text), durability=scores.uniform(0.6, 1)
                )
                change.add(memory, _features(number % DISTINCT_FEATURES))
                change.record(
                    owner, memory, Action.STORED, Grounds("Seeded.", memory.durability, 0.6, "seed")
                )


@cache
def _features(number: int) -> bytes:
    from memories.search import extract
    from memories.services.base.runtime import get_encoder

    return extract(get_encoder(), _sentences()[number])


def timed(call: Callable[[Any], Any], inputs: Iterable[Any]) -> list[float]:
    """Milliseconds for each input."""
    times = []
    for value in inputs:
        start = time.perf_counter()
        call(value)
        times.append((time.perf_counter() - start) * 1000)
    return times


def median_ms(call: Callable[[Any], Any], inputs: Iterable[Any]) -> float:
    return median(timed(call, inputs))


def worker_megabytes(server: Server) -> float:
    """The peak resident memory of the server's largest worker. Linux only."""
    children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
    lines = [line for pid in children for line in Path(f"/proc/{pid}/status").read_text().splitlines()]
    return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
