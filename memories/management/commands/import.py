import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, get_args
from uuid import UUID

import orjson
from django.core.management.base import CommandParser

from memories.errors import InvalidInput
from memories.formats.dates import DateOrder
from memories.formats.document import Document
from memories.management import base
from memories.services import transfer

PROGRESS_SECONDS = 2


class Command(base.Command):
    help = "Bring memories in from a file or from Mem0. The file's content decides its format."

    def add_arguments(self, parser: CommandParser) -> None:
        source = parser.add_mutually_exclusive_group(required=True)
        source.add_argument("file", nargs="?", help="a file, a folder, or - for standard input")
        source.add_argument(
            "--mem0", action="store_true", help="fetch Mem0's hosted listing, with MEM0_API_KEY"
        )
        source.add_argument(
            "--undo", type=UUID, metavar="ID", help="undo the import whose report has this id"
        )
        parser.add_argument(
            "--user", help="the owner of records that name none; with --mem0, the user to fetch"
        )
        parser.add_argument("--reassign", action="store_true", help="give every record to --user")
        parser.add_argument("--scope", help="put every record in this scope; '' for none")
        parser.add_argument(
            "--doubted",
            choices=get_args(transfer.Doubted),
            help="facts that the gate doubts; default: keep for review if a person chose them, else reject",
        )
        parser.add_argument("--force", action="store_true", help="skip the judge; secrets are still refused")
        parser.add_argument(
            "--dry-run", action="store_true", help="report what would happen, and store nothing"
        )
        parser.add_argument("--date-order", choices=get_args(DateOrder), help="for dates such as 01/02/2024")
        parser.add_argument("--json", action="store_true", help="print the report as JSON")
        base.add_space_option(parser)

    def handle(self, *args: Any, **given: Any) -> None:
        if given["undo"]:
            self.undo(given)
            return
        names = ("reassign", "scope", "doubted", "force", "dry_run", "date_order")
        options = transfer.ImportOptions.parse(user_id=given["user"], **{name: given[name] for name in names})
        document = transfer.read_mem0(options.user_id) if given["mem0"] else self.read(given["file"], options)
        access = base.shell_access(given["space"], create=not options.dry_run)
        self.shown_at = time.monotonic()
        report = transfer.import_document(access, document, options, self.show_progress)
        if given["json"]:
            self.stdout.write(orjson.dumps(report).decode())
        else:
            self.show(report, given["space"])

    def undo(self, given: dict[str, Any]) -> None:
        if given["dry_run"]:
            raise InvalidInput("An undo has no dry run.")
        undone = transfer.undo_import(base.shell_access(given["space"]), given["undo"])
        if given["json"]:
            self.stdout.write(orjson.dumps(undone).decode())
            return
        self.stdout.write(f"Undone. Facts: {undone.facts:,}, conversations: {undone.conversations:,}.")
        for reason, count in undone.skipped.items():
            self.stdout.write(f"Left {count:,} as they are: {reason}")

    def read(self, name: str, options: transfer.ImportOptions) -> Document:
        if name == "-":
            return transfer.read_file(sys.stdin.buffer, "", options)
        path = Path(name)
        try:
            if path.is_dir():
                return transfer.read_folder(path, options)
            with path.open("rb") as stream:
                return transfer.read_file(stream, path.name, options)
        except OSError as error:
            raise InvalidInput(f"Cannot read {error.filename or name}: {error.strerror}.") from None

    def show_progress(self, done: int, total: int) -> None:
        if done == total or time.monotonic() - self.shown_at >= PROGRESS_SECONDS:
            self.shown_at = time.monotonic()
            self.stderr.write(f"{done:,} of {total:,} records ({done / total:.0%})", style_func=str)

    def show(self, report: transfer.ImportReport, space: str) -> None:
        for row in report.skipped:
            self.stdout.write(f"Skipped {row.where} ({row.kind}): {row.reason}")
        for update in report.updates:
            self.stdout.write(f"Updated {update.where}: {', '.join(update.fields)}")
        for reason in dict.fromkeys(file.reason for file in report.passed_over):
            names = ", ".join(file.name for file in report.passed_over if file.reason == reason)
            self.stdout.write(f"Passed over {names}: {reason}")
        for notice in report.notices:
            self.stdout.write(f"Note: {notice}")
        counts = {
            "facts stored": report.stored,
            "captured from chats": report.captured or None,
            "marked for review": report.doubted or None,
            "updated": report.updated or None,
            "older facts superseded": report.superseded or None,
            "older facts flagged": report.flagged or None,
            "conversations stored": report.conversations or None,
            "messages stored": report.messages or None,
            "conversations archived, past the limit of open ones": report.archived or None,
            "skipped": len(report.skipped),
        }
        summary = ", ".join(f"{label}: {count:,}" for label, count in counts.items() if count is not None)
        kinds = Counter(row.kind for row in report.skipped)
        detail = f" ({', '.join(f'{count:,} {kind}' for kind, count in kinds.items())})" if kinds else ""
        self.stdout.write(f"Read as {report.format}. {summary.capitalize()}{detail}.")
        if report.dry_run:
            self.stdout.write("This was a dry run: nothing was changed.")
        elif len(report.skipped) < report.records:
            self.stdout.write(f"To undo it: jevmemory import --undo {report.id} --space {space}")
