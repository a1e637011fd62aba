"""Whole-database backups. A backup is a SQLite file, whichever database it came from or goes back to."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from django.db.utils import load_backend

from memories.errors import Conflict, InvalidInput, StorageError
from memories.models import ApiKey, Memory, Owner
from memories.models.conversations import Conversation

LIVE, FILE = DEFAULT_DB_ALIAS, "memories-backup"
ROWS_PER_STEP = 2_000


def back_up(path: Path) -> None:
    """Copy the database as it was at one moment. An earlier file survives until the new one is whole."""
    path = path.resolve()
    live_files = [Path(f"{connection.settings_dict['NAME']}{end}").resolve() for end in ("", "-wal", "-shm")]
    if path in live_files or (path.exists() and not path.is_file()):
        raise InvalidInput(f"{path} is not a file that a backup may replace.")
    with _explained("write the backup"), _draft(path.parent) as draft:
        with _opened(draft):
            if connection.vendor != "sqlite":
                _migrate_file()
            _copy(LIVE, FILE)
            # One file, with no write-ahead log beside it.
            connections[FILE].connection.execute("PRAGMA journal_mode = DELETE")
        if not _holds_memories(draft) and _holds_memories(path):
            raise Conflict(
                f"This database holds no facts or conversations, and {path} does. Check JEVMEMORY_HOME "
                "and DATABASE_URL. If they are right, delete that file or choose another name."
            )
        # Windows flushes only a file that is open for writing, and cannot open a folder.
        _sync(draft, os.O_RDWR)
        draft.replace(path)
        if os.name == "posix":
            _sync(path.parent, os.O_RDONLY)


def restore(path: Path) -> None:
    """Load a backup of this version, or of an earlier one, into a database that holds nothing yet."""
    if Owner.objects.exists() or ApiKey.objects.exists() or get_user_model().objects.exists():
        raise Conflict("This database is in use. Restore into a new data folder or an empty database.")
    with _explained("restore the backup"), _draft(None) as draft:
        shutil.copyfile(path, draft)
        with _opened(draft):
            _check_file()
            _migrate_file()
            _copy(FILE, LIVE)


@contextmanager
def _explained(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot {action}: {error.strerror}.") from None
    except (DatabaseError, sqlite3.Error) as error:
        # PostgreSQL quotes rows on the lines below the first.
        raise StorageError(f"Cannot {action}: {str(error).splitlines()[0]}.") from None


@contextmanager
def _draft(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".jevmemory-", dir=parent) as folder:
        draft = Path(folder, "backup.sqlite3")
        draft.touch(0o600)
        yield draft


@contextmanager
def _opened(path: Path) -> Iterator[None]:
    engine = "django.db.backends.sqlite3"
    settings = connections.configure_settings({LIVE: {"ENGINE": engine, "NAME": path}})[LIVE]
    connections[FILE] = load_backend(engine).DatabaseWrapper(settings, FILE)
    try:
        yield
    finally:
        connections[FILE].close()
        del connections[FILE]


def _holds_memories(path: Path) -> bool:
    """False too for a file that is missing or is no backup."""
    query = " UNION ALL ".join(f"SELECT 1 FROM {model._meta.db_table}" for model in (Memory, Conversation))
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{path.as_uri()}?immutable=1&mode=ro", uri=True)) as file,
    ):
        return file.execute(query).fetchone() is not None
    return False


def _check_file() -> None:
    loader = MigrationLoader(connections[FILE])
    ours = {migration for migration in loader.applied_migrations if migration[0] == Owner._meta.app_label}
    if not ours or connections[FILE].connection.execute("PRAGMA quick_check").fetchone() != ("ok",):
        raise InvalidInput("The file is damaged, or is not a jevmemory backup.")
    if ours - loader.disk_migrations.keys():
        raise InvalidInput("A later version of jevmemory made this backup. Upgrade first.")


def _migrate_file() -> None:
    call_command("migrate", database=FILE, verbosity=0, interactive=False, skip_checks=True)


def _copy(source: str, target: str) -> None:
    reader, writer = connections[source], connections[target]
    if reader.vendor == writer.vendor == "sqlite":
        reader.ensure_connection()
        writer.ensure_connection()
        reader.connection.backup(writer.connection)
        return
    models = [model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy]
    with transaction.atomic(source), transaction.atomic(target), writer.cursor() as cursor:
        if reader.vendor == "postgresql":
            reader.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        # Migrating adds rows, such as permissions, under other ids than the source has.
        for statement in writer.ops.sql_flush(no_style(), [model._meta.db_table for model in models]):
            cursor.execute(statement)
        for model in models:
            _copy_rows(model, source, target)
        for statement in writer.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy_rows(model: type[Model], source: str, target: str) -> None:
    rows = model._base_manager.using(source).order_by().iterator(ROWS_PER_STEP)
    while step := list(islice(rows, ROWS_PER_STEP)):
        model._base_manager.using(target).bulk_create(step)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
