from argparse import SUPPRESS
from dataclasses import asdict, replace
from typing import Any

from django.core.management.base import CommandParser

from memories.errors import InvalidInput
from memories.management import base, transcripts
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser
from memories.services.conversations.history.reading import visible_conversations
from memories.services.conversations.history.removal import delete_conversations
from memories.services.curation.stats import stats
from memories.services.store.snapshot import to_json


class Command(base.Command):
    help = "Show or clear conversations."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        counts = actions.add_parser("stats", help="count conversations, messages and facts")
        history = actions.add_parser("history", help="print every message of a conversation")
        history.add_argument("conversation")
        clear = actions.add_parser("clear", help="delete conversations for good; their facts stay")
        clear.add_argument("conversation", nargs="?")
        clear.add_argument(
            "--all", action="store_true", help="every conversation of the user, or of the space"
        )
        # The format may come before the action or after it.
        parser.add_argument("--format", choices=["text", "json"], default="text")
        for action in (counts, history, clear):
            action.add_argument("--format", choices=["text", "json"], default=SUPPRESS)
            action.add_argument("--user", help="default: anyone in the space")
            base.add_space_option(action)

    def handle(self, *args: Any, **options: Any) -> None:
        user_id = ForUser.parse(user_id=options["user"]).user_id
        access = replace(base.shell_access(options["space"]), bound_user=user_id)
        result, lines = getattr(self, options["action"])(access, options)
        self.stdout.write(to_json(result).decode() if options["format"] == "json" else "\n".join(lines))

    def stats(self, access: Access, options: dict[str, Any]) -> tuple[Any, list[str]]:
        result = stats(access)
        counts = asdict(result)
        counts |= {f"{status} facts": count for status, count in counts.pop("facts").items()}
        return result, [f"{name.replace('_', ' ').capitalize()}: {count:,}" for name, count in counts.items()]

    def history(self, access: Access, options: dict[str, Any]) -> tuple[Any, list[str]]:
        messages = transcripts.messages_of(transcripts.resolve(access, options["conversation"]))
        return messages, [*map(transcripts.describe, messages)]

    def clear(self, access: Access, options: dict[str, Any]) -> tuple[Any, list[str]]:
        if options["all"] == (options["conversation"] is not None):
            raise InvalidInput("Name one conversation, or pass --all to clear every one.")
        chosen = visible_conversations(access)
        if not options["all"]:
            chosen = chosen.filter(pk=transcripts.resolve(access, options["conversation"]).pk)
        count = delete_conversations(access, chosen)
        return {"cleared": count}, [f"Cleared {count:,} conversation{'' if count == 1 else 's'}."]
