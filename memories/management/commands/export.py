import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memories.errors import InvalidInput
from memories.management import base
from memories.services import transfer


class Command(base.Command):
    help = "Write out a space's facts and conversations, or one user's."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", default="-", help="default: standard output")
        parser.add_argument("--user", help="default: every user")
        parser.add_argument(
            "--format",
            choices=transfer.EXPORT_FORMATS,
            default="jsonl",
            help="default: jsonl, which loses nothing",
        )
        base.add_space_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        access = base.shell_access(options["space"])
        chunks = transfer.export(access, format=options["format"], user_id=options["user"]).chunks
        try:
            if options["file"] == "-":
                sys.stdout.buffer.writelines(chunks)
            else:
                save(chunks, Path(options["file"]))
        except OSError as error:
            raise InvalidInput(f"Cannot write the export: {error.strerror}.") from None


def save(chunks: Iterator[bytes], path: Path) -> None:
    """Write the file. An earlier export under this name survives until the new one is whole."""
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is not a regular file. To use a pipe, leave the name out.")
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            stream.writelines(chunks)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
