from typing import Any

from django.core.management.base import CommandError, CommandParser

from memories.conf import config
from memories.judges.checks import Check, check_judge
from memories.management import base
from memories.services.base.runtime import get_judge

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
        checks, usage, ms = check_judge(judge)
        for check in checks:
            self.stdout.write(_row(check))
        self.stdout.write(
            f"{usage.calls} calls, {usage.input_tokens} tokens in, {usage.output_tokens} out, {ms:.0f} ms"
        )
        if config().judge == "local":
            self.stdout.write(HOW_TO_SWITCH)
        if wrong := sum(not check.passed for check in checks):
            raise CommandError(f"The judge answered, but got {wrong} of {len(checks)} obvious cases wrong.")
        self.stdout.write("The judge works.")


def _row(check: Check) -> str:
    score = "refused" if check.score is None else f"{check.score:.2f}"
    verdict = "ok" if check.passed else f"WRONG, expected {'high' if check.expects_high else 'low'}"
    return f"  {check.question:<12}{check.case:<26}{score:<9}{verdict}"
