from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandParser

from memories.management import base
from memories.services import Access, remember
from memories.services.gates.write import Remembered


class Command(base.GateCommand):
    help = "Offer a fact to the write gate."
    creates_space = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("text", help="the fact, or - to read it from standard input")
        super().add_arguments(parser)
        parser.add_argument("--pin", action="store_true", help="always select it and never evict it")
        parser.add_argument("--force", action="store_true", help="skip the judge")
        parser.add_argument("--key", help="a newer fact with the same key supersedes this one")
        parser.add_argument("--tag", action="append", dest="tags", help="repeatable")
        parser.add_argument("--source")
        parser.add_argument("--lead-in", help="what the text needs, such as the question that it answers")
        parser.add_argument("--speaker", help="who said it")
        parser.add_argument("--kind", help="fact, rule, safety or event; default: as judged")
        parser.add_argument("--scope", help="the project, agent or run that it holds for")
        parser.add_argument("--occurred-at", help="ISO 8601")
        parser.add_argument("--expires-at", help="ISO 8601")

    def run(self, access: Access, options: dict[str, Any]) -> Remembered:
        names = (
            *("pin", "force", "key", "tags", "source", "occurred_at", "expires_at"),
            *("lead_in", "speaker", "kind", "scope"),
        )
        text = base.text_or_stdin(options["text"])
        return remember(access, text, user_id=options["user"], **{name: options[name] for name in names})

    def describe(self, result: Remembered) -> Iterator[str]:
        yield f"{result.outcome}: {result.reason}"
        if result.memory:
            yield f"id: {result.memory.id}"
        yield from (f"superseded: {fact.text}" for fact in result.superseded)
