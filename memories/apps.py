from typing import Any

from django.apps import AppConfig
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created


def overwrite_deleted_content(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Without this, forgotten text lingers in SQLite's free pages."""
    if connection.vendor == "sqlite":
        connection.connection.execute("PRAGMA secure_delete = ON")


class MemoriesConfig(AppConfig):
    name = "memories"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        connection_created.connect(overwrite_deleted_content)
