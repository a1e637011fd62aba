"""Clearing what a deletion leaves behind outside the tables."""

from django.db import connection

from memories.errors import StorageError
from memories.models import Job
from memories.services import index_cache, jobs


def leave_no_copy() -> None:
    """Clear deleted text from this process's indexes and from SQLite's write-ahead log."""
    index_cache.sweep()
    if not _truncate_log():
        jobs.enqueue(truncate_log_later, key="truncate-log")


def truncate_log_later(job: Job) -> None:
    if not _truncate_log():
        raise StorageError("A long read is still holding the write-ahead log.")


def _truncate_log() -> bool:
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        was_blocked, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not was_blocked
