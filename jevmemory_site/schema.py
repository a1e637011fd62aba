"""Bringing the database up to date before a command uses it."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

ADVISORY_LOCK = 0x6A65766D  # any number that no other program on the database uses


def migrate_if_needed(*, may_create: bool) -> None:
    django.setup()
    try:
        if not (may_create or _database_exists()):
            sys.exit(
                f"There is no jevmemory database at {connection.settings_dict['NAME']}. Check JEVMEMORY_HOME "
                "and DATABASE_URL, or run `jevmemory serve` to make one."
            )
        with _one_process_at_a_time():
            executor = MigrationExecutor(connection)
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    except OperationalError as error:
        sys.exit(f"Cannot use the database: {error}")


def _database_exists() -> bool:
    # Connecting to a missing SQLite file would create it.
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return any(app == "memories" for app, _ in MigrationRecorder(connection).applied_migrations())


@contextmanager
def _one_process_at_a_time() -> Iterator[None]:
    if connection.vendor != "postgresql":
        with FileLock(settings.HOME / "migrate.lock", mode=0o600):
            yield
        return
    # The lock is a transaction's, because behind PgBouncer a session's would stay on whichever connection
    # took it. Nobody waits inside a transaction, which would take pooled connections from the holder.
    with closing(connection.copy()) as holder:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            while not cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [ADVISORY_LOCK]).fetchone()[0]:
                holder.rollback()
                time.sleep(0.1)
        try:
            yield
        finally:
            # PgBouncer discards a connection that is left in a transaction.
            holder.rollback()
