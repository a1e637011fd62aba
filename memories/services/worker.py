"""The loop that each serving process runs beside its requests."""

import logging
import threading
from collections.abc import Callable

from django.db import close_old_connections

from memories.models import Job
from memories.services import index_cache, jobs, traces
from memories.services.upkeep import schedule_upkeep

logger = logging.getLogger(__name__)

# Two, so that a long import or compaction doesn't hold up summaries.
RUNNERS = 2
POLL_SECONDS = 1.0


class Worker:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._running: dict[int, Job] = {}

    def start(self) -> None:
        schedule_upkeep()
        for step in (*[self._run_job] * RUNNERS, self._tick, self._renew_claims):
            threading.Thread(target=self._repeat, args=[step], daemon=True, name="jevmemory-worker").start()

    def stop(self) -> None:
        """An unfinished job is taken up again once its claim lapses."""
        self._stopping.set()
        traces.flush()

    def _repeat(self, step: Callable[[], bool | None]) -> None:
        has_more = False
        while not self._stopping.wait(0 if has_more else POLL_SECONDS):
            try:
                has_more = bool(step())
            except Exception:
                has_more = False
                logger.exception("Background work failed")
            finally:
                close_old_connections()

    def _run_job(self) -> bool:
        job = jobs.claim()
        if job is None:
            return False
        self._running[threading.get_ident()] = job
        try:
            jobs.run(job)
        finally:
            del self._running[threading.get_ident()]
        return True

    def _renew_claims(self) -> None:
        if self._running:
            jobs.renew_claims(list(self._running.values()))

    def _tick(self) -> None:
        traces.flush()
        index_cache.sweep()
