import sys
from contextlib import suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from django.core.management.base import CommandParser, OutputWrapper

from memories.conf import config
from memories.errors import ConfigError, InvalidInput, JevMemoryError
from memories.management import base, transcripts
from memories.services.base.access import Access
from memories.services.base.inputs import ForUser
from memories.services.conversations.chat_model import CONFIGURED, PROVIDERS, model_from
from memories.services.conversations.generating import Generated, Generation
from memories.services.conversations.history.reading import (
    conversation_snapshot,
    conversations_of,
    look_up,
    visible_conversations,
)
from memories.services.conversations.history.removal import delete_conversations
from memories.services.conversations.inputs import GenerateRequest
from memories.services.conversations.summaries import summarise
from memories.services.store.snapshot import to_json

DEFAULT_USER = "default"
HELP = f"""\
help             Show this list
set NAME VALUE   Change the provider, model, temperature or token_budget
get [NAME]       Show a setting, or all of them
history          Show this conversation
clear            Delete this conversation's messages. Its facts stay
exit             Leave. So does Ctrl-D
Anything else goes to the model.
A provider is {CONFIGURED} (JEVMEMORY_LLM_URL), {", ".join(PROVIDERS)}, or a URL ending in /v1."""


class Command(base.Command):
    help = "Chat with memory in the terminal. It resumes the user's latest conversation."

    def add_arguments(self, parser: CommandParser) -> None:
        which = parser.add_mutually_exclusive_group()
        which.add_argument("--resume", metavar="ID", help="continue this conversation")
        which.add_argument("--new", action="store_true", help="start another conversation")
        which.add_argument("--list-conversations", action="store_true")
        parser.add_argument("--user", help=f"default: the conversation's user, or {DEFAULT_USER!r}")
        parser.add_argument("--format", choices=["text", "json"], default="text", help="of the list")
        base.add_space_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        is_listing, user_id = options["list_conversations"], ForUser.parse(user_id=options["user"]).user_id
        access = replace(base.shell_access(options["space"], create=not is_listing), bound_user=user_id)
        if is_listing:
            return self.list_conversations(access, options["format"])
        resumed, user_id = None, user_id or DEFAULT_USER
        if options["resume"] is not None:
            resumed = transcripts.resolve(access, options["resume"])
        elif not options["new"]:
            resumed = conversations_of(access, user_id).order_by("updated_at").last()
        conversation_id = resumed.public_id if resumed else uuid4().hex[:12]
        user_id = resumed.owner.user_id if resumed else user_id
        opening = f"{'Resuming' if resumed else 'Starting'} conversation {conversation_id} of {user_id}."
        self.stdout.write(base.printable(f"{opening} Type help for the commands."))
        return Loop(replace(access, bound_user=user_id), conversation_id, self.stdout, self.stderr).run()

    def list_conversations(self, access: Access, form: str) -> None:
        listed = [*map(conversation_snapshot, visible_conversations(access).order_by("-updated_at"))]
        lines = [
            f"{c.id}  {c.user_id}  {c.message_count:,} messages  {c.updated_at:%Y-%m-%d %H:%M}"
            f"{'  (archived)' if c.archived else ''}  {c.title or ''}".rstrip()
            for c in listed
        ]
        text = "\n".join(map(base.printable, lines)) or "No conversations yet."
        self.stdout.write(to_json(listed).decode() if form == "json" else text)


class Loop:
    def __init__(self, access: Access, conversation_id: str, out: OutputWrapper, err: OutputWrapper) -> None:
        self.access, self.conversation_id, self.out, self.err = access, conversation_id, out, err
        self.provider = CONFIGURED
        self.options: dict[str, Any] = {"model": None, "temperature": None, "token_budget": None}

    def run(self) -> None:
        with suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` line editing)
        while True:
            try:
                line = input("you> " if sys.stdin.isatty() else "")
                if line.strip().lower() in ("exit", "quit"):
                    return
                self.obey(line)
            except EOFError:
                return
            except KeyboardInterrupt:
                self.out.write("")
            except JevMemoryError as error:
                self.err.write(f"{error.code}: {error}")

    def obey(self, line: str) -> None:
        """Run a command or send a message. "help me pack" only starts like a command, so it is a message."""
        match line.split():
            case []:
                pass
            case ["help"]:
                self.out.write(HELP)
            case ["set", name, value]:
                self.change(name, value)
            case ["set"] | ["set", _]:
                raise InvalidInput("Use: set NAME VALUE.")
            case ["get", *names] if len(names) <= 1:
                self.show(*names)
            case ["history"]:
                self.history()
            case ["clear"]:
                own = visible_conversations(self.access).filter(public_id=self.conversation_id)
                delete_conversations(self.access, own)
                self.out.write("Cleared this conversation.")
            case _:
                self.answer(line)

    def settings(self, name: str | None) -> dict[str, Any]:
        model = self.options["model"] or (config().llm_model if self.provider == CONFIGURED else "")
        settings = {"provider": self.provider} | self.options | {"model": model or None}
        if name is not None and name not in settings:
            raise InvalidInput(f"The settings are {', '.join(settings)}.")
        return {name: settings[name]} if name else settings

    def show(self, name: str | None = None) -> None:
        for shown, value in self.settings(name).items():
            self.out.write(base.printable(f"{shown}: {'(not set)' if value is None else value}"))

    def change(self, name: str, value: str) -> None:
        self.settings(name)
        if name == "provider":
            with suppress(ConfigError):  # a missing key matters only once something is sent
                model_from(value, None)
            self.provider = value
        else:
            self.options[name] = getattr(GenerateRequest.parse(input="-", **{name: value}), name)
        self.show(name)

    def history(self) -> None:
        conversation = look_up(self.access, self.conversation_id, None)
        messages = transcripts.messages_of(conversation) if conversation else []
        self.out.write("\n".join(map(transcripts.describe, messages)) or "No messages yet.")

    def answer(self, line: str) -> None:
        request = GenerateRequest.parse(input=line, **self.options)
        model = model_from(self.provider, request.model)
        for piece in Generation(self.access, self.conversation_id, request, model).streamed():
            if isinstance(piece, Generated):
                self.out.write("")
                self.report(piece)
            else:
                self.out.write(transcripts.in_lines(piece), ending="")
                self.out.flush()
        # No server need be running to take the job.
        if conversation := look_up(self.access, self.conversation_id, None):
            summarise(conversation.pk)

    def report(self, generated: Generated) -> None:
        for captured in generated.captured:
            if captured.memory and captured.outcome == "stored":
                self.out.write(base.printable(f"  (remembered: {captured.memory.text})"))
        if generated.masked:
            self.out.write("  (a credential was masked)")
