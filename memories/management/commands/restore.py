from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memories.management import base
from memories.services.transfer.backup import restore


class Command(base.Command):
    help = "Load a backup into a new data folder or an empty PostgreSQL database."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        restore(file)
        self.stdout.write(f"Restored {file}.")
