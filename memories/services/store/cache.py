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


class UserCache:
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


SomeCache = TypeVar("SomeCache", bound=UserCache)
# The creation time tells a user's row from an earlier one that had the same primary key.
Key = tuple[type[UserCache], int, datetime]

_lock = threading.Lock()
_caches: OrderedDict[Key, UserCache] = OrderedDict()
_sizes: dict[Key, int] = {}


@contextmanager
def opened(kind: type[SomeCache], owner: Owner) -> Iterator[SomeCache]:
    """The user's cache, locked, and at least as new as `owner`."""
    key = (kind, owner.pk, owner.created_at)
    if (private := getattr(connection, "private_caches", None)) is not None:
        # The rows of an import's preview, which only this thread sees.
        own = private.get(key) or private.setdefault(key, kind())
        if own.revision < kind.revision_of(owner):
            own.catch_up(owner)
            own.revision = kind.revision_of(owner)
        yield cast(SomeCache, own)
        return
    with _lock:
        cache = _caches.get(key) or _caches.setdefault(key, kind())
        _caches.move_to_end(key)
    with cache.lock:
        if cache.revision < kind.revision_of(owner):
            if connection.in_atomic_block:
                # The caller's transaction may yet roll back, and take what is read now with it.
                _drop(key)
            cache.catch_up(owner)
            cache.revision = kind.revision_of(owner)
            transaction.on_commit(partial(_keep, key, cache, cache.nbytes))
        yield cast(SomeCache, cache)


def catch_up(owner: Owner) -> None:
    """Bring this process's caches of the user up to date now, so that their next request need not."""
    for kind in UserCache.__subclasses__():
        if (kind, owner.pk, owner.created_at) in _caches:
            with opened(kind, owner):
                pass


def sweep() -> None:
    """Let go of text that was forgotten or erased, without waiting for that user's next request."""
    with _lock:
        cached = dict(_caches)
    # Bare rows, since this runs every second and nearly always finds nothing to do.
    rows = Owner.objects.values_list("pk", "created_at", "revision", "messages_revision", named=True)
    chunks = in_chunks({owner_pk for _, owner_pk, _ in cached})
    current: dict[Any, Any] = {
        (row.pk, row.created_at): row for pks in chunks for row in rows.filter(pk__in=pks)
    }
    for key, cache in cached.items():
        kind, row = key[0], current.get(key[1:])
        if row is None:
            _drop(key)
        elif cache.revision < kind.revision_of(row):
            for owner in Owner.objects.filter(pk=row.pk):
                with opened(kind, owner):
                    pass


def _drop(key: Key) -> None:
    with _lock:
        _caches.pop(key, None)
        _sizes.pop(key, None)


def _keep(key: Key, cache: UserCache, size: int) -> None:
    with _lock:
        _caches[key] = cache
        _caches.move_to_end(key)
        _sizes[key] = size
        excess = sum(_sizes.values()) - config().index_cache_mb * 1024 * 1024
        # The cache just used always stays, however large: dropping it would mean a rebuild on every request.
        while excess > 0 and len(_caches) > 1:
            oldest, _ = _caches.popitem(last=False)
            excess -= _sizes.pop(oldest, 0)
