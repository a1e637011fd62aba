import subprocess
from pathlib import Path

from django.apps import apps
from django.db import connection

from memories.services.base.telemetry import traces


def stored_anywhere(text):
    """Whether any table, or any of SQLite's files, holds the text."""
    traces.flush()
    if any(text in repr(row) for model in apps.get_models() for row in model._base_manager.values_list()):
        return True
    database = Path(connection.settings_dict["NAME"])
    files = database.parent.glob(f"{database.name}*") if connection.vendor == "sqlite" else []
    return any(text.encode() in _read_elsewhere(path) for path in files)


def _read_elsewhere(path):
    # Closing a file in this process would release the locks that SQLite holds on it.
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout
