"""Separates what the user typed from what Claude Code puts into a prompt."""

import re

# At four bytes a character, this stays under the server's limit on a message.
LONGEST_PROMPT = 200_000

# Reports from background work and messages from other agents arrive as prompts. Their text may hold a closing
# tag of its own, so nothing in such a prompt is trusted to be the user's.
_DELIVERY = re.compile(
    r"^[ \t]*(?:<(?:task-notification|agent-message|cross-session-message|teammate-message|channel)[\s>]"
    r"|\[SYSTEM NOTIFICATION|<<autonomous-loop)",
    re.MULTILINE,
)
# These stand beside the user's words: reminders, the editor's state, a command's output and pasted text.
_ADDITION = re.compile(
    r"<(system-reminder|pasted_content|ide_\w{1,30}|(?:local-command|command|bash)-\w{1,30})(\s[^<>\n]{0,200})?>"
)


def users_own_words(prompt: str) -> str:
    """Empty if the user typed none of it."""
    if _DELIVERY.search(prompt):
        return ""
    pieces, position = [], 0
    while opening := _ADDITION.search(prompt, position):
        pieces.append(prompt[position : opening.start()])
        # A paste's closing tag repeats its id, so that the pasted text cannot close it.
        closing = f"</{opening[0][1:]}" if opening[1] == "pasted_content" else f"</{opening[1]}>"
        end = prompt.find(closing, opening.end())
        position = len(prompt) if end < 0 else end + len(closing)
    words = "\n".join([*pieces, prompt[position:]]).strip()
    # The server refuses NUL and lone surrogates.
    return words[:LONGEST_PROMPT].replace("\0", "").encode(errors="replace").decode().strip()
