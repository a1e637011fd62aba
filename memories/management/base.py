import re
import sys
from collections.abc import Iterable
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memories.errors import JevMemoryError, NotFound
from memories.models import Space
from memories.services.base.access import Access
from memories.services.base.telemetry import traces
from memories.services.store.snapshot import to_json

CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


class Command(BaseCommand):
    """A command whose named errors print as one line."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except JevMemoryError as error:
            raise CommandError(str(error)) from None


class GateCommand(Command):
    """Runs one gate for one user, and prints the result for a person or, with --json, as the API would."""

    creates_space = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--user", required=True)
        add_space_option(parser)
        parser.add_argument("--json", action="store_true", help="print the whole result as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        result = self.run(shell_access(options["space"], create=self.creates_space), options)
        traces.flush()  # no worker runs in this process to do it
        if options["json"]:
            self.stdout.write(to_json(result).decode())
        else:
            for line in self.describe(result):
                self.stdout.write(printable(line))

    def run(self, access: Access, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def describe(self, result: Any) -> Iterable[str]:
        raise NotImplementedError


def printable(line: str) -> str:
    """Control characters in users' text must not reach the terminal."""
    return CONTROL.sub(lambda mark: mark[0].encode("unicode_escape").decode(), line)


def text_or_stdin(argument: str) -> str:
    return sys.stdin.read().removesuffix("\n") if argument == "-" else argument


def add_space_option(parser: CommandParser) -> None:
    parser.add_argument("--space", default=Space.DEFAULT, help="default: %(default)s")


def shell_access(space: str, *, create: bool = False) -> Access:
    """Unless asked to `create` it, a misspelt space is an error rather than an empty answer."""
    if not create and space != Space.DEFAULT and not Space.objects.filter(name=space).exists():
        raise NotFound(f"There is no space named {space!r}.")
    return Access.to_space(space, actor="shell")
