from collections.abc import Iterable, Iterator
from typing import Any

IDS_PER_QUERY = 5_000


def in_chunks(ids: Iterable[Any], size: int = IDS_PER_QUERY) -> Iterator[list[Any]]:
    """Databases limit the parameters of one query."""
    ids = list(ids)
    return (ids[start : start + size] for start in range(0, len(ids), size))
