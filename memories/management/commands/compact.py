from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandParser

from memories.management import base
from memories.services import Access, compact
from memories.services.gates.evict import Compaction


class Command(base.GateCommand):
    help = "Evict a user's stale facts and flag the doubtful ones."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--state", help="text that may outdate facts, or - to read it from standard input"
        )
        parser.add_argument("--scope", help="the scope of the facts that the state may outdate")
        parser.add_argument("--speaker", help="the speaker of those facts")
        parser.add_argument("--dry-run", action="store_true", help="report, but change nothing")

    def run(self, access: Access, options: dict[str, Any]) -> Compaction:
        self.dry_run = options["dry_run"]
        state = options["state"] and base.text_or_stdin(options["state"])
        return compact(
            access,
            user_id=options["user"],
            state=state,
            scope=options["scope"],
            speaker=options["speaker"],
            dry_run=self.dry_run,
        )

    def describe(self, result: Compaction) -> Iterator[str]:
        for action, facts in (("evicted", result.evicted), ("flagged", result.flagged)):
            yield from (f"{action} {result.eviction_scores[fact.id]:.2f} {fact.text}" for fact in facts)
        counts = f"{len(result.evicted)} evicted, {len(result.flagged)} flagged, {len(result.kept)} kept"
        yield counts + (" (dry run: nothing changed)" if self.dry_run else "")
