from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memories.management import base
from memories.services.transfer.backup import back_up


class Command(base.Command):
    help = "Copy every space, key and login into one file, while the server runs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        back_up(file)
        self.stdout.write(f"Backed up to {file} ({file.stat().st_size / 2**20:,.1f} MB).")
