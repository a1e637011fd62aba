from collections.abc import Iterable, Iterator
from typing import Any

IDS_PER_QUERY = 5_000


def in_chunks(ids: Iterable[Any]) -> Iterator[list[Any]]:
    """Databases limit the parameters of one query."""
    ids = list(ids)
    return (ids[start : start + IDS_PER_QUERY] for start in range(0, len(ids), IDS_PER_QUERY))
