import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from memories.services.waiting import release_connection

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = min(4, os.cpu_count() or 1)


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """`map` for work that waits outside the interpreter, in a model or on a network. It must not query."""
    if len(items) <= 1:
        return [work(item) for item in items]
    release_connection()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
