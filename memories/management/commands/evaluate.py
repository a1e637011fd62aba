from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from memories.errors import InvalidInput
from memories.formats.cases import SHAPES, read_cases
from memories.management import base
from memories.services.curation.evaluation import GateReport, Rates, evaluate
from memories.services.store.snapshot import to_json


class Command(base.Command):
    help = f"Score the configured judge on labelled cases, and suggest thresholds. {SHAPES}"

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="JSON Lines")
        base.add_space_option(parser)
        parser.add_argument("--json", action="store_true", help="print the report as JSON")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        try:
            cases = read_cases(file.read_bytes())
        except OSError as error:
            raise InvalidInput(f"Cannot read {file}: {error.strerror}.") from None
        result = evaluate(base.shell_access(options["space"]), cases)
        if options["json"]:
            return self.stdout.write(to_json(result).decode())
        self.stdout.write(f"Judge: {result.judge}")
        if result.write:
            self.show("Write", result.write, "keeps", "durable", "junk")
        if result.evict:
            self.show("Evict", result.evict, "evicts", "stale", "true")
        if result.chats:
            self.stdout.write("Chats, through capture")
            for name, share in vars(result.chats).items():
                self.stdout.write(f"  {name.replace('_', ' '):28}{share}")
        return self.stdout.write(f"{result.usage.calls} calls, {result.usage.total_tokens:,} tokens")

    def show(self, gate: str, report: GateReport, verb: str, positive: str, negative: str) -> None:
        def effect(rates: Rates) -> str:
            shares = ((rates.positives, positive), (rates.negatives, negative))
            parts = " and ".join(f"{share:.1%} of {kind}" for share, kind in shares if share is not None)
            return f"{rates.threshold:.2f} {verb} {parts}"

        counts = (
            f"{report.positives} {positive}, {report.negatives} {negative}, {report.unanswered} unanswered"
        )
        self.stdout.write(f"{gate} gate ({counts})\n  current    {effect(report.current)}")
        suggestion = (
            effect(report.suggested) if report.suggested else "none: no safe threshold parts these cases"
        )
        self.stdout.write(f"  suggested  {suggestion}")
