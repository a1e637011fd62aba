"""Reading a state: a string, a transcript, chat messages or any JSON."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

USER = "user"
ASSISTANT = "assistant"
UNKNOWN = ""
_USER_ROLES = {"user", "human", "customer"}
_ASSISTANT_ROLES = {"assistant", "ai", "bot", "agent", "model"}
_OTHER_ROLES = {*_ASSISTANT_ROLES, "system", "developer", "tool", "function", "observation"}
_REQUEST_KEYS = {"query", "question", "input", "message", "user_message", "user_input", "latest", "turn"}
_BODY_KEYS = ("content", "parts", "text", "tool_calls")
_TEXT_PARTS = {"text", "input_text", "output_text"}
_TOOL_ITEMS = {"function_call", "function_call_output", "tool_use", "tool_result", "reasoning"}
_ROLE_LABEL = re.compile(
    rf"^[ \t*#>\[]{{0,8}}({'|'.join(sorted(_USER_ROLES | _OTHER_ROLES))})[*\]]{{0,2}}:\**", re.I | re.M
)
_BOUNDARY = re.compile(r"""[.!?…؟।]["'”’)\]]{0,3}(?=\s)|[。！？][。！？」』”）]{0,3}|[\n\r\u2028\u2029]""")
_ABBREVIATION = re.compile(
    r"(?<![\w'’])(?:(?i:mrs?|ms|dr|prof|st|mt|jr|sr|vs|approx|dept|fig|e\.g|i\.e)|[A-HJ-Z])\.\Z"
)
_CONTINUATION = re.compile(r"(?:\b(?:etc|inc|ltd|co|no)|\.\w)\.[ \t]+(?-i:[a-z0-9])", re.I)


class Turn(NamedTuple):
    role: str
    text: str


def content_text(content: Any) -> str:
    """The text of one message's content, without its images, files and tool results."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(content_text, content)))
    if isinstance(content, dict):
        text = content.get("text") if str(content.get("type", "text")) in _TEXT_PARTS else None
        return text if isinstance(text, str) else ""
    return content if isinstance(content, str) else ""


def state_text(state: Any) -> str:
    return "\n".join(turn.text for turn in reversed(list(latest_turns(state))))


def spoken_turns(state: Any) -> Iterator[Turn]:
    """The user's and the assistant's turns, newest first.

    Bare text counts as the user's. An object's loose fields don't, since a tool's output arrives that way.
    """
    for item in reversed(state) if isinstance(state, list) else [state]:
        for turn in latest_turns(item):
            if turn.role in (USER, ASSISTANT):
                yield turn
            elif turn.role == UNKNOWN and isinstance(item, str):
                yield Turn(USER, turn.text)


def split_sentences(text: str) -> list[str]:
    """Sentences as verbatim substrings. A line break always ends one."""
    sentences, start = [], 0
    for boundary in _BOUNDARY.finditer(text):
        if boundary[0] != "." or not _is_abbreviation(text, boundary.end()):
            sentences.append(text[start : boundary.end()].strip())
            start = boundary.end()
    sentences.append(text[start:].strip())
    return list(filter(None, sentences))


def _is_abbreviation(text: str, end: int) -> bool:
    near = max(0, end - 8)
    if _ABBREVIATION.search(text, near, end):
        return True
    continuation = _CONTINUATION.search(text, near, end + 2)
    return continuation is not None and continuation.end() > end


def latest_turns(state: Any) -> Iterator[Turn]:
    """The turns that hold text, newest first, so that a reader of the latest can stop early."""
    return (turn for turn in _turns(state) if turn.text.strip())


def _turns(state: Any) -> Iterator[Turn]:
    if isinstance(state, str):
        yield from _transcript_turns(state)
    elif isinstance(state, list):
        for item in reversed(state):
            yield from _turns(item)
    elif isinstance(state, dict):
        yield from _object_turns(state)


def _transcript_turns(text: str) -> Iterator[Turn]:
    end = len(text)
    for label in reversed(list(_ROLE_LABEL.finditer(text))):
        yield Turn(_role(label[1]), text[label.end() : end].strip())
        end = label.start()
    yield Turn(UNKNOWN, text[:end])


def _object_turns(state: dict[str, Any]) -> Iterator[Turn]:
    """A message is one turn. In another object, a request is the newest and loose values form the oldest."""
    kind = str(state.get("type"))
    role = str(state.get("role") or _role(kind))
    bodies = [state[key] for key in _BODY_KEYS if key in state]
    if role and bodies:
        yield Turn(_role(role) or role, content_text(bodies[0]))
    elif kind not in _TOOL_ITEMS:
        keys = sorted(state, key=lambda key: key in _REQUEST_KEYS)[::-1]
        turns = [turn for key in keys for turn in _field_turns(key, state[key])]
        yield from (turn for turn in turns if turn.role != UNKNOWN)
        yield Turn(UNKNOWN, "\n".join(turn.text for turn in reversed(turns) if turn.role == UNKNOWN))


def _field_turns(key: str, value: Any) -> Iterator[Turn]:
    speaker = (
        USER if key in _REQUEST_KEYS or key == USER else key if key in (ASSISTANT, "system") else UNKNOWN
    )
    return (Turn(turn.role or speaker, turn.text) for turn in latest_turns(value))


def _role(name: str) -> str:
    name = name.lower()
    if name in _USER_ROLES:
        return USER
    return ASSISTANT if name in _ASSISTANT_ROLES else name if name in _OTHER_ROLES else UNKNOWN
