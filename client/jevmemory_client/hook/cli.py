"""With no arguments, answers one Claude Code event. `setup` and `remove` edit Claude Code's settings."""

import json
import sys


def main() -> None:
    if sys.argv[1:] or sys.stdin.isatty():
        from .setup import run_command

        return run_command()
    from .events import answer

    try:
        output = answer(json.loads(sys.stdin.buffer.read()))
    except Exception as error:
        # No fault here may get in the user's way. The error's own message could quote their prompt.
        output = {"systemMessage": f"jevmemory-hook skipped this event ({type(error).__name__})."}
    if output:
        print(json.dumps(output))
    return None
