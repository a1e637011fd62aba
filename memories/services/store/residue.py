"""Clearing what a deletion leaves behind outside the tables."""

import time

from django.db import connection

from memories.errors import StorageError
from memories.models import Job
from memories.services.base import jobs
from memories.services.store import cache

PATIENCE_SECONDS = 10
TURN_MS = 100


def leave_no_copy() -> None:
    """Clear deleted text from this process's indexes and from SQLite's write-ahead log."""
    cache.sweep()
    if not _truncate_log():
        jobs.enqueue(truncate_log_later, key="truncate-log")


def truncate_log_later(job: Job) -> None:
    if not _truncate_log():
        raise StorageError("A long read is still holding the write-ahead log.")


def _truncate_log() -> bool:
    if connection.vendor != "sqlite":
        return True
    deadline = time.monotonic() + PATIENCE_SECONDS
    with connection.cursor() as cursor:
        (usual_wait,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        # A checkpoint keeps writers out while it waits for readers, so it waits in short turns.
        cursor.execute(f"PRAGMA busy_timeout = {TURN_MS}")
        try:
            while cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(TURN_MS / 1000)
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual_wait}")
    return True
