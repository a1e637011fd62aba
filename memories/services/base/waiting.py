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
PROXIED_AT_ONCE = 256
SIGN_ONS_AT_ONCE = 8


def release_connection() -> None:
    """Hand a pooled connection back before a long wait. The next query takes another."""
    if getattr(connection, "pool", None) and not connection.in_atomic_block:
        connection.close()


class CallLimit:
    """How many of this process's threads may wait for one remote service."""

    def __init__(self, service: str, refusal: type[Unavailable], most: int = WAITING_AT_ONCE) -> None:
        self._service, self._refusal, self.most = service, refusal, most
        self._slots = threading.BoundedSemaphore(most)

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Hold a slot for as long as the remote call lasts. When none is free, the call fails at once."""
        if not self._slots.acquire(blocking=False):
            raise self._refusal(f"{self.most} calls are already waiting for {self._service}. Try again.")
        try:
            release_connection()
            yield
        finally:
            self._slots.release()


FOR_JUDGE = CallLimit("the judge", JudgeUnavailable)
FOR_LLM = CallLimit("the LLM", LLMUnavailable)
FOR_PROXY = CallLimit("the chat model", LLMUnavailable, PROXIED_AT_ONCE)
FOR_SIGN_ON = CallLimit("the provider of single sign-on", Unavailable, SIGN_ONS_AT_ONCE)
LIMITS = (FOR_JUDGE, FOR_LLM, FOR_PROXY, FOR_SIGN_ON)


class RemoteJudge:
    """A judge whose calls count against `FOR_JUDGE`."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.name = judge.name
        self.whole_store_limit = judge.whole_store_limit
        self.has_second_opinion = judge.has_second_opinion
        self.scores_by_reader = judge.scores_by_reader

    def assess(self, *arguments: Any, **options: Any) -> Assessment:
        with FOR_JUDGE.slot():
            return self._judge.assess(*arguments, **options)

    def rank(self, *arguments: Any, **options: Any) -> Ranking:
        with FOR_JUDGE.slot():
            return self._judge.rank(*arguments, **options)
