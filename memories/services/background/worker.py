"""The loop that each serving process runs beside its requests."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import close_old_connections

from memories.models import Job
from memories.services.background.reencoding import schedule_reencoding
from memories.services.background.upkeep import INTERVAL, schedule_upkeep
from memories.services.base import jobs
from memories.services.base.telemetry import metrics, traces
from memories.services.store import cache

logger = logging.getLogger(__name__)

# A step returns true when it has more to do at once.
Step = Callable[[], bool | None]

# Two, so that a long import or compaction doesn't hold up summaries.
RUNNERS = 2
POLL_SECONDS = 1.0
METRICS_SECONDS = 5.0
FINISH_SECONDS = 5.0
# The run at start-up does the work. Later ones pick up what a worker with the old model wrote meanwhile.
REENCODING_SECONDS = 6 * 3600.0


class Worker:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._running: dict[int, Job] = {}
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        # Each has a thread, so that a write that is waiting for its turn holds up nothing else.
        steps: list[tuple[Step, float]] = [
            *[(self._run_job, POLL_SECONDS)] * RUNNERS,
            (self._renew_claims, POLL_SECONDS),
            (cache.sweep, POLL_SECONDS),
            (traces.flush, POLL_SECONDS),
            (metrics.flush, METRICS_SECONDS),
            (schedule_upkeep, INTERVAL.total_seconds() / 2),
            (schedule_reencoding, REENCODING_SECONDS),
        ]
        for step in steps:
            thread = threading.Thread(target=self._repeat, args=step, daemon=True, name="jevmemory-worker")
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        """Give running jobs a moment. One that is cut short is taken up again once its claim lapses."""
        self._stopping.set()
        deadline = time.monotonic() + FINISH_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        _attempt(traces.flush)
        _attempt(metrics.flush)

    def _repeat(self, step: Step, seconds: float) -> None:
        while not self._stopping.wait(0 if _attempt(step) else seconds):
            pass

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


def _attempt(step: Step) -> bool:
    try:
        return bool(step())
    except Exception:
        logger.exception("Background work failed")
        return False
    finally:
        close_old_connections()
