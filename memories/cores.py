"""Sharing the machine's cores among model runs. A run releases the interpreter's lock.

A request's first few runs start at once, which is all that a `select` or a plain write needs. Past those it
is heavy, as background work always is: it takes turns with the other spaces, and leaves cores for the quick.
"""

import math
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any

from memories.errors import CallerGone, LimitExceeded, RateLimited

CORES = min(4, os.cpu_count() or 1)
QUICK_RUNS = 32
# While its space has a heavy request in hand. Otherwise many middling requests would jump the queue.
QUICK_RUNS_BESIDE_HEAVY = 6
# Of one space, in one process. Each holds a thread and its request's memory.
HEAVY_REQUESTS = 16
# Heavy work keeps to half the cores for this long after a quick request.
COURTESY_SECONDS = 1.0


@dataclass
class Work:
    """One request or one job. `space` is asked for late, because a request learns it from its key."""

    space: Callable[[], Hashable]
    is_request: bool = False
    most_runs: float = math.inf
    is_abandoned: Callable[[], bool] = lambda: False
    before_waiting: Callable[[], None] = lambda: None
    runs: int = 0
    is_admitted: bool = False

    @property
    def is_quick(self) -> bool:
        return self.is_request and self.runs <= QUICK_RUNS


class Turns:
    """Gives the cores to each waiting space in turn, however many runs it has waiting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, deque[threading.Event]] = {}
        self._heavy_requests: Counter[Hashable] = Counter()
        self._running = 0
        self._last_quick = -math.inf

    def admit(self, work: Work) -> None:
        with self._lock:
            if work.is_request and not work.is_admitted:
                if self._heavy_requests[work.space()] >= HEAVY_REQUESTS:
                    raise RateLimited(f"This space already has {HEAVY_REQUESTS} large requests in hand.")
                self._heavy_requests[work.space()] += 1
                work.is_admitted = True

    def may_start_at_once(self, work: Work) -> bool:
        is_short = work.runs <= QUICK_RUNS_BESIDE_HEAVY
        return work.is_quick and (is_short or not self._heavy_requests[work.space()])

    def finish(self, work: Work) -> None:
        if work.is_admitted:
            with self._lock:
                self._heavy_requests -= Counter([work.space()])
        elif work.runs and work.is_quick:
            self._last_quick = time.monotonic()

    @contextmanager
    def take(self, work: Work) -> Iterator[None]:
        if self._waiting:
            work.before_waiting()
        granted = threading.Event()
        with self._lock:
            self._waiting.setdefault(work.space(), deque()).append(granted)
            self._grant()
        granted.wait()
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                self._grant()

    def _grant(self) -> None:
        is_shared = time.monotonic() - self._last_quick < COURTESY_SECONDS
        while self._waiting and self._running < (max(1, CORES // 2) if is_shared else CORES):
            space = next(iter(self._waiting))
            queue = self._waiting.pop(space)
            queue.popleft().set()
            self._running += 1
            if queue:
                self._waiting[space] = queue


_current: ContextVar[Work | None] = ContextVar("work", default=None)
_turns = Turns()
_spare = ThreadPoolExecutor(CORES, "jevmemory-model")


@contextmanager
def doing(work: Work) -> Iterator[None]:
    """Count the model runs in this block against `work`."""
    token = _current.set(work)
    try:
        yield
    finally:
        _current.reset(token)
        _turns.finish(work)


def stop_if_abandoned() -> None:
    work = _current.get()
    if work and work.is_abandoned():
        raise CallerGone("The caller hung up.")


def run_in_turn(run: Callable[[], Any]) -> Any:
    """Every model run comes through here. Outside `doing`, as in a command, it starts at once."""
    work = _current.get()
    if work is None:
        return run()
    work.runs += 1
    if _turns.may_start_at_once(work):
        return run()
    if work.runs > work.most_runs:
        raise LimitExceeded(f"A request may run the models {work.most_runs:,} times. Send it in parts.")
    if not work.is_quick:
        stop_if_abandoned()
        _turns.admit(work)
    with _turns.take(work):
        return run()


def in_this_work(task: Callable[..., Any]) -> Callable[..., Any]:
    """For a task that another thread will run on the caller's behalf."""
    context = copy_context()
    return lambda *arguments: context.copy().run(task, *arguments)


def on_all_cores(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The tasks' results, in order. The caller works too, so it never waits behind another's long job."""
    results: list[Any] = [None] * len(tasks)
    pending = enumerate(tasks)

    def work() -> None:
        try:
            for at, task in pending:
                results[at] = task()
        finally:
            deque(pending, 0)  # so that one failure stops every thread

    helping = [_spare.submit(in_this_work(work)) for _ in range(min(CORES, len(tasks)) - 1)]
    try:
        work()
    finally:
        for help_ in helping:
            if not help_.cancel():
                help_.result()
    return results
