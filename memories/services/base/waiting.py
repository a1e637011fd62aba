"""Waiting on a remote service without starving the requests that don't need it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection

from memories.errors import JudgeUnavailable, LLMUnavailable, Unavailable
from memories.judges.base import Assessment, Judge, Ranking

# For each service, in each process. A server needs more threads than all of these together.
WAITING_AT_ONCE = 48


def release_connection() -> None:
    """Hand a pooled connection back before a long wait. The next query takes another."""
    if getattr(connection, "pool", None) and not connection.in_atomic_block:
        connection.close()


class WaitingRoom:
    def __init__(self, service: str, refusal: type[Unavailable]) -> None:
        self._service, self._refusal = service, refusal
        self._seats = threading.BoundedSemaphore(WAITING_AT_ONCE)

    @contextmanager
    def seat(self) -> Iterator[None]:
        """Hold one for as long as the call lasts. When none is free, the call fails at once."""
        if not self._seats.acquire(blocking=False):
            raise self._refusal(
                f"{WAITING_AT_ONCE} calls are already waiting for {self._service}. Try again."
            )
        try:
            release_connection()
            yield
        finally:
            self._seats.release()


FOR_JUDGE = WaitingRoom("the judge", JudgeUnavailable)
FOR_LLM = WaitingRoom("the LLM", LLMUnavailable)
ROOMS = (FOR_JUDGE, FOR_LLM)


class RemoteJudge:
    """A judge whose every call takes a seat."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.name = judge.name
        self.whole_store_limit = judge.whole_store_limit
        self.has_second_opinion = judge.has_second_opinion

    def assess(self, *arguments: Any, **options: Any) -> Assessment:
        with FOR_JUDGE.seat():
            return self._judge.assess(*arguments, **options)

    def rank(self, *arguments: Any, **options: Any) -> Ranking:
        with FOR_JUDGE.seat():
            return self._judge.rank(*arguments, **options)
