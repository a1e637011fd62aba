from typing import Any

from django.core.management.base import CommandError, CommandParser

from memories.conf import config
from memories.judges.probes import Probe, probe_judge
from memories.management import base
from memories.services.runtime import get_judge

HOW_TO_SWITCH = (
    "This is the local judge. To check Jev, set JEVMEMORY_JUDGE=jev and one of "
    "AI_GATEWAY_API_KEY, VERCEL_OIDC_TOKEN or TYPESAFE_API_KEY."
)


class Command(base.Command):
    help = "Ask the configured judge a few obvious questions, and report its answers, usage and time."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["check"])

    def handle(self, *args: Any, **options: Any) -> None:
        judge = get_judge()
        self.stdout.write(f"Judge: {judge.name}")
        probes, usage, ms = probe_judge(judge)
        for probe in probes:
            self.stdout.write(_row(probe))
        self.stdout.write(
            f"{usage.calls} calls, {usage.input_tokens} tokens in, {usage.output_tokens} out, {ms:.0f} ms"
        )
        if config().judge == "local":
            self.stdout.write(HOW_TO_SWITCH)
        if wrong := sum(not probe.passed for probe in probes):
            raise CommandError(f"The judge answered, but got {wrong} of {len(probes)} obvious cases wrong.")
        self.stdout.write("The judge works.")


def _row(probe: Probe) -> str:
    score = "refused" if probe.score is None else f"{probe.score:.2f}"
    verdict = "ok" if probe.passed else f"WRONG, expected {'high' if probe.expects_high else 'low'}"
    return f"  {probe.question:<12}{probe.case:<26}{score:<9}{verdict}"
