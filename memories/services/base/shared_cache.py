"""What workers share through Django's cache. The database stays the truth, so a failure only costs speed."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar
from uuid import uuid4

from django.conf import settings
from django.core.cache import cache
from django.core.cache.backends.base import BaseCache
from django.core.cache.backends.locmem import LocMemCache

from memories.errors import StorageError
from memories.models import Job
from memories.services.base import jobs

logger = logging.getLogger(__name__)

T = TypeVar("T")

# An entry that cannot be deleted during an outage expires before the job that retries it gives up.
SECONDS_KEPT = 60
ANSWER_SECONDS = 600
SECONDS_OF_REST = 5.0
ANSWERS_KEY = "jev:generation"

_own_counters = LocMemCache("memories-counters", {})
_resting_until = 0.0


def is_shared() -> bool:
    """A cache inside one process would keep text that another process has forgotten."""
    return not settings.CACHES["default"]["BACKEND"].endswith(("LocMemCache", "DummyCache"))


def is_reachable() -> bool:
    return is_shared() and time.monotonic() >= _resting_until


def _attempt(use: Callable[[], T]) -> T | None:
    """After a failure the cache is left alone for a while, so that few requests wait for its timeout."""
    global _resting_until
    if not is_reachable():
        return None
    try:
        return use()
    except Exception as error:  # each cache backend raises its own classes
        _resting_until = time.monotonic() + SECONDS_OF_REST
        logger.warning("Working without the shared cache (%s).", type(error).__name__)
        return None


def get(key: str) -> Any:
    return _attempt(lambda: cache.get(key))


def put(key: str, value: object, seconds: int = SECONDS_KEPT) -> None:
    _attempt(lambda: cache.set(key, value, seconds))


def discard(keys: list[str]) -> None:
    """Delete these keys now or, failing that, once the cache is back."""
    if keys and is_shared() and not _delete(keys):
        jobs.enqueue(discard_later, keys=keys)


def discard_later(job: Job) -> None:
    if not _delete(job.payload["keys"]):
        raise StorageError("The shared cache cannot be reached.")


def _delete(keys: list[str]) -> bool:
    try:
        cache.delete_many(keys)
    except Exception:
        return False
    return True


class JudgeAnswers:
    """A remote judge's cached answers. Their keys name no user, so erasing anyone invalidates them all."""

    def get(self, key: str) -> object | None:
        found = _attempt(lambda: cache.get_many([key, ANSWERS_KEY])) or {}
        generation, value = found.get(key, (None, None))
        return value if generation == found.get(ANSWERS_KEY) else None

    def set(self, key: str, value: object) -> None:
        if generation := _attempt(lambda: cache.get_or_set(ANSWERS_KEY, uuid4().hex, None)):
            put(key, (generation, value), ANSWER_SECONDS)

    @staticmethod
    def retire() -> None:
        discard([ANSWERS_KEY])


def count(key: str, *, seconds: int) -> int:
    """Add one to a counter that lapses after `seconds`. Without the cache, each process counts alone."""
    return _attempt(lambda: _count(cache, key, seconds)) or _count(_own_counters, key, seconds)


def _count(counters: BaseCache, key: str, seconds: int) -> int:
    try:
        return counters.incr(key)
    except ValueError:
        return 1 if counters.add(key, 1, seconds) else counters.incr(key)
