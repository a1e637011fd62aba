"""The `jevmemory` command. It imports Django only once it has work to do, so that help is instant."""

import atexit
import gc
import io
import os
import sys
from importlib.metadata import version

COMMANDS = {
    "serve": "Serve the API, the dashboard and the admin",
    "key": "Create, list and revoke API keys",
    "remember": "Offer a fact to the write gate",
    "select": "Print the facts that fit a turn",
    "compact": "Evict stale facts",
    "import": "Bring memories in from a file or from Mem0",
    "export": "Write out facts and conversations",
    "backup": "Copy the database while it is in use",
    "restore": "Load a backup into an empty database",
    "loop": "Chat with memory in the terminal",
    "memory": "Show or clear conversations",
    "judge": "Check that the judge works",
    "evaluate": "Score the judge on your own labelled cases",
}
ACCOUNT_COMMANDS = {"createsuperuser": "Add an operator", "changepassword": "Reset an operator's password"}
# The other commands work on what is stored, so for them a missing database means a wrong setting.
CREATE_THE_DATABASE = {"serve", "key create", "remember", "import", "restore", "loop", "createsuperuser"}
NEED_NO_DATABASE = {"judge"}


def usage() -> str:
    def listed(commands: dict[str, str]) -> str:
        return "\n".join(f"  {name:<17}{summary}" for name, summary in commands.items())

    return (
        f"usage: jevmemory COMMAND [--help] ...\n\nCommands:\n{listed(COMMANDS)}\n\n"
        f"From Django (`jevmemory help --commands` lists them all):\n{listed(ACCOUNT_COMMANDS)}"
    )


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in ([], ["--help"], ["-h"], ["help"]):
        return print(usage())
    if arguments == ["--version"]:
        return print(version("jevmemory"))
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jevmemory_site.settings")
    # Requests and workers are the parallelism. Spinning maths threads would only fight them for cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.umask(0o077)
    # On Windows, pipes and files default to a code page that lacks most of the world's letters.
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    # Python's last collections would walk every loaded module and index, for an eighth of a command's time.
    atexit.register(gc.freeze)

    from django.core.management import execute_from_command_line

    needs_database = arguments[0] in (COMMANDS | ACCOUNT_COMMANDS).keys() - NEED_NO_DATABASE
    if needs_database and not {"--help", "-h"} & set(arguments):
        from jevmemory_site.schema import migrate_if_needed

        migrate_if_needed(may_create=bool({arguments[0], " ".join(arguments[:2])} & CREATE_THE_DATABASE))
    return execute_from_command_line(["jevmemory", *arguments])
