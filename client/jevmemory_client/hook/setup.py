"""Adds the hook to Claude Code's settings, or takes it out, and leaves everything else in them as it is."""

import argparse
import json
import os
import shutil
import stat
import sys
from getpass import getpass
from pathlib import Path
from typing import Any, NoReturn

from .._address import server_url
from ..errors import InvalidInput, JevMemoryError
from .events import SCHEDULING_TOOLS
from .files import claude_folder, write_whole
from .server import Server, connection_file

COMMAND = "jevmemory-hook"
MATCHERS = {"SessionStart": None, "UserPromptSubmit": None, "PostToolUse": "|".join(SCHEDULING_TOOLS)}
TIMEOUT_SECONDS = 5


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would exit with 2, which tells Claude Code to block the user's prompt.
        sys.exit(f"{self.format_usage()}{COMMAND}: {message}")


def run_command() -> None:
    parser = Parser(prog=COMMAND, description="Give Claude Code long-term memory from a jevmemory server.")
    actions = parser.add_subparsers(dest="action", required=True)
    setup = actions.add_parser(
        "setup",
        help="add the hook to Claude Code",
        epilog="The key is read from JEVMEMORY_API_KEY, or asked for.",
    )
    setup.add_argument("--url", help="the server; default: JEVMEMORY_URL, else http://127.0.0.1:8000")
    setup.add_argument("--user", help="whose memory to use; not needed if the key is bound to a user")
    for action in (setup, actions.add_parser("remove", help="take the hook out again")):
        action.add_argument(
            "--project",
            action="store_true",
            help="for the project in this folder only, instead of all of yours",
        )
    options = parser.parse_args()
    path = Path(".claude/settings.local.json") if options.project else claude_folder() / "settings.json"
    try:
        # People keep their settings in a dotfiles repository, behind a link that must stay a link.
        if options.action == "setup":
            _set_up(path.resolve(), url=options.url, user_id=options.user)
        else:
            _remove(path.resolve())
    except (JevMemoryError, OSError) as error:
        sys.exit(f"{COMMAND}: {error}")


def _set_up(path: Path, *, url: str | None, user_id: str | None) -> None:
    api_key = os.environ.get("JEVMEMORY_API_KEY") or (getpass("API key: ") if sys.stdin.isatty() else "")
    server = Server(server_url(url), api_key.strip(), user_id)
    identity = server.identify()
    settings = _without_our_hooks(_read(path))
    # The full path, because an editor may start Claude Code without the shell's PATH. With `args`, no shell
    # reads it.
    program = str(Path(shutil.which(sys.argv[0]) or sys.argv[0]).absolute())
    handler = {"type": "command", "command": program, "args": [], "timeout": TIMEOUT_SECONDS}
    for event, matcher in MATCHERS.items():
        group: dict[str, Any] = {"matcher": matcher} if matcher else {}
        settings.setdefault("hooks", {}).setdefault(event, []).append(group | {"hooks": [handler]})
    # The key stays out of the settings, which people commit and share.
    write_whole(connection_file(), json.dumps(server._asdict()))
    _write(path, settings)
    print(f"Added the hook to {path}.")
    print(f"Wherever it runs, it now uses the memory of {identity['user_id']} at {server.url}.")
    if identity["read_only"]:
        print("The key is read-only, so nothing will be captured.")


def _remove(path: Path) -> None:
    settings = _without_our_hooks(_read(path))
    if settings == _read(path):
        print(f"The hook is not in {path}.")
    else:
        _write(path, settings)
        print(f"Removed the hook from {path}.")
    if connection_file().exists():
        print(f"Its key is still in {connection_file()}. Delete that if no other project uses the hook.")


def _read(path: Path) -> dict[str, Any]:
    text = path.read_bytes() if path.exists() else b""
    try:
        settings = json.loads(text) if text.strip() else {}
        events = settings.get("hooks", {}).values()
        if all(isinstance(groups, list) and all(map(_is_group, groups)) for groups in events):
            return settings
    except (ValueError, AttributeError):
        pass
    raise InvalidInput(f"{path} is not valid as Claude Code's settings, so it was left as it is.")


def _is_group(group: Any) -> bool:
    return isinstance(group.get("hooks"), list) and all(isinstance(hook, dict) for hook in group["hooks"])


def _without_our_hooks(settings: dict[str, Any]) -> dict[str, Any]:
    """Removes our handlers, and the groups, events and "hooks" key that this leaves empty."""
    events = settings.get("hooks", {})
    for event, groups in list(events.items()):
        for group in list(groups):
            if any(map(_is_ours, group["hooks"])):
                group["hooks"] = [hook for hook in group["hooks"] if not _is_ours(hook)]
                if not group["hooks"]:
                    groups.remove(group)
                if not groups:
                    del events[event]
                if not events:
                    del settings["hooks"]
    return settings


def _is_ours(hook: dict[str, Any]) -> bool:
    return Path(str(hook.get("command"))).name.lower() in (COMMAND, f"{COMMAND}.exe")


def _write(path: Path, settings: dict[str, Any]) -> None:
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    write_whole(path, json.dumps(settings, indent=2, ensure_ascii=False) + "\n", mode=mode)
