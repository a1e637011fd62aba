"""Spreading model runs over the machine's cores. A run releases the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

CORES = min(4, os.cpu_count() or 1)

_spare = ThreadPoolExecutor(CORES, "jevmemory-model")


def on_all_cores(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The tasks' results, in order. The caller works too, so it never waits behind another's long job."""
    results: list[Any] = [None] * len(tasks)
    pending = enumerate(tasks)

    def work() -> None:
        for at, task in pending:
            results[at] = task()

    helping = [_spare.submit(work) for _ in range(min(CORES, len(tasks)) - 1)]
    work()
    for help_ in helping:
        if not help_.cancel():
            help_.result()
    return results
