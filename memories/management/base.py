from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memories.errors import JevMemoryError, NotFound
from memories.models import Space
from memories.services.access import Access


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


def add_space_option(parser: CommandParser) -> None:
    parser.add_argument("--space", default=Space.DEFAULT, help="default: %(default)s")


def shell_access(space: str, *, create: bool = False) -> Access:
    """Unless asked to `create` it, a misspelt space is an error rather than an empty answer."""
    if not create and space != Space.DEFAULT and not Space.objects.filter(name=space).exists():
        raise NotFound(f"There is no space named {space!r}.")
    return Access.to_space(space, actor="shell")
