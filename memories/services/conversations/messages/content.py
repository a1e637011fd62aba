"""Reading and rewriting a message's content, which is a string, a list of parts or None."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

import orjson

from memories.models.fields import digest
from memories.search import content_text, split_sentences
from memories.services.conversations.messages.parts import returned

Item = TypeVar("Item")

FORGOTTEN = "[forgotten]"
# In `Message.withheld`: before the digest of a sentence that is never quoted later, or alone for all of them.
OFF_THE_RECORD = "aside:"
SENTENCE_ENDS = ".!?。！？"


def readable(content: Any, tool_calls: list[dict[str, Any]] | None) -> str:
    """For a person: its text, its tool calls and their results, and the kinds of its other parts."""
    parts = content if isinstance(content, list) else [{"text": content}] if content else []
    return "\n".join([*map(_readable_part, parts), *map(_readable_call, tool_calls or ())])


def _readable_part(part: Any) -> str:
    match part:
        case _ if text := content_text(part):
            return text
        case {"type": "tool_use", "name": name, "input": given} | {"toolName": name, "input": given}:
            return f"Calls {name}({as_json(given)})"
        case {"type": "function_call", "name": name, "arguments": arguments}:
            return f"Calls {name}({arguments})"
        case _ if (result := returned(part)) is not None:
            return f"Result: {readable(result, None) if isinstance(result, str | list) else as_json(result)}"
        case {"type": kind}:
            return f"[{kind}]"
    return "[part]"


def _readable_call(call: dict[str, Any]) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"Calls {name}({arguments})"
    return f"Calls {as_json(call)}"


def is_blank(text: str) -> bool:
    """Whether it says nothing, or nothing but that something was forgotten."""
    return not text.replace(FORGOTTEN, "").strip().strip(SENTENCE_ENDS + " ")


def with_sentences(text: str, rewrite: Callable[[str], str]) -> str:
    """A sentence rewritten to nothing takes the space before it along. Other spacing stays as it was."""
    pieces: list[str] = []
    done = 0
    for sentence in split_sentences(text):
        start = text.index(sentence, done)
        if rewritten := rewrite(sentence):
            pieces += [text[done:start] if pieces or not done else "", rewritten]
        done = start + len(sentence)
    return "".join(pieces) + text[done:] if pieces or not done else ""


def replaced(text: str, spans: Iterable[tuple[int, int]], mark: str) -> str:
    """The spans are in order. Those that overlap share one mark."""
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], mark]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def without_withheld(content: Any, withheld: Collection[str], stand_in: str = "") -> Any:
    """The content as a model may see it. `withheld` holds digests of sentences."""

    def screened(text: str) -> str:
        return with_sentences(text, lambda sentence: stand_in if digest(sentence) in digests else sentence)

    if not withheld or not content:
        return content
    digests = set(withheld)
    if isinstance(content, list):
        return [part | {"text": screened(part["text"])} if content_text(part) else part for part in content]
    return screened(content)


def quotable_text(content: Any, withheld: Collection[str]) -> str:
    """What recall and summaries may use."""
    digests = [mark.removeprefix(OFF_THE_RECORD) for mark in withheld]
    return "" if OFF_THE_RECORD in withheld else content_text(without_withheld(content, digests))


def at_both_ends(items: list[Item], most: int) -> list[Item]:
    """At most this many, from the start and the end: people make their point around what they paste."""
    return items if len(items) <= most else items[: most // 2] + items[-most // 2 :]


def parsed_json(text: str) -> Any:
    """The object or array that the text holds, or None."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        parsed = orjson.loads(text)
        orjson.dumps(parsed)  # refuses data nested too deep to walk
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return None
    return parsed


def as_json(value: Any) -> str:
    return orjson.dumps(value).decode()
