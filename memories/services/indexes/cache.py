"""A size-bounded cache of per-user indexes, each caught up with the database before it is read."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any, TypeVar, cast

from django.db import connection, transaction

from memories.conf import config
from memories.models import Owner
from memories.models.chunks import in_chunks


class Shelf:
    """Something in memory that mirrors one user's rows. Subclasses say how it catches up."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.revision = -1

    @staticmethod
    def revision_of(owner: Owner) -> int:
        return owner.revision

    def catch_up(self, owner: Owner) -> None:
        """Read whatever changed after `self.revision`."""
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        raise NotImplementedError


SomeShelf = TypeVar("SomeShelf", bound=Shelf)
# The creation time tells a user's row from an earlier one that had the same primary key.
Key = tuple[type[Shelf], int, datetime]

_lock = threading.Lock()
_shelves: OrderedDict[Key, Shelf] = OrderedDict()
_sizes: dict[Key, int] = {}


@contextmanager
def opened(kind: type[SomeShelf], owner: Owner) -> Iterator[SomeShelf]:
    """The user's shelf, locked, and at least as new as `owner`."""
    key = (kind, owner.pk, owner.created_at)
    with _lock:
        shelf = _shelves.get(key) or _shelves.setdefault(key, kind())
        _shelves.move_to_end(key)
    with shelf.lock:
        if shelf.revision < kind.revision_of(owner):
            if connection.in_atomic_block:
                # The caller's transaction may yet roll back, and take what is read now with it.
                _drop(key)
            shelf.catch_up(owner)
            shelf.revision = kind.revision_of(owner)
            transaction.on_commit(partial(_keep, key, shelf, shelf.nbytes))
        yield cast(SomeShelf, shelf)


def sweep() -> None:
    """Let go of text that was forgotten or erased, without waiting for that user's next request."""
    with _lock:
        cached = dict(_shelves)
    # Bare rows, since this runs every second and nearly always finds nothing to do.
    rows = Owner.objects.values_list("pk", "created_at", "revision", "messages_revision", named=True)
    chunks = in_chunks({owner_pk for _, owner_pk, _ in cached})
    current: dict[Any, Any] = {
        (row.pk, row.created_at): row for pks in chunks for row in rows.filter(pk__in=pks)
    }
    for key, shelf in cached.items():
        kind, row = key[0], current.get(key[1:])
        if row is None:
            _drop(key)
        elif shelf.revision < kind.revision_of(row):
            for owner in Owner.objects.filter(pk=row.pk):
                with opened(kind, owner):
                    pass


def _drop(key: Key) -> None:
    with _lock:
        _shelves.pop(key, None)
        _sizes.pop(key, None)


def _keep(key: Key, shelf: Shelf, size: int) -> None:
    with _lock:
        _shelves[key] = shelf
        _shelves.move_to_end(key)
        _sizes[key] = size
        excess = sum(_sizes.values()) - config().index_cache_mb * 1024 * 1024
        # The newest always stays, however large: dropping it would mean a rebuild on every request.
        while excess > 0 and len(_shelves) > 1:
            oldest, _ = _shelves.popitem(last=False)
            excess -= _sizes.pop(oldest, 0)
