from typing import Any

from django.core.management.base import CommandParser

from memories.management import base
from memories.services import Access, select
from memories.services.gates.retrieve import Selection


class Command(base.GateCommand):
    help = "Print the prompt block of facts that fit a turn."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("state", help="the turn, or - to read it from standard input")
        super().add_arguments(parser)
        parser.add_argument("--token-budget", type=int)
        parser.add_argument("--limit", type=int)
        parser.add_argument("--min-score", type=float)
        parser.add_argument(
            "--tag", action="append", dest="tags", help="only facts with this tag; repeatable"
        )
        parser.add_argument("--scope", help="only this scope and the unscoped facts")
        parser.add_argument("--as-of", help="read the facts that held at this ISO 8601 time")
        parser.add_argument("--also-from", action="append", help="another user's facts too; repeatable")

    def run(self, access: Access, options: dict[str, Any]) -> Selection:
        names = ("token_budget", "limit", "min_score", "tags", "scope", "as_of", "also_from")
        state = base.text_or_stdin(options["state"])
        return select(access, state, user_id=options["user"], **{name: options[name] for name in names})

    def describe(self, result: Selection) -> list[str]:
        return result.prompt.splitlines()
