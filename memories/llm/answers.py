"""Putting a chat model's answer together, from a whole reply or from a stream's chunks."""

from collections import defaultdict
from io import StringIO
from typing import Any

from memories import limits
from memories.search import content_text

THINK, END_THINK = "<think>", "</think>"
# Blank space before an answer is held back, in case a tag follows it.
HELD_CHARACTERS = 100
REASONING_FIELDS = ("reasoning_content", "reasoning")
MALFORMED = "The chat model's reply is not a chat completion."
TOO_LONG = "The chat model's answer is too long to store."
STOPPED_EARLY = {
    "length": "The chat model ran out of tokens before the end of its answer (finish_reason: length).",
    "content_filter": "The chat model's content filter stopped its answer (finish_reason: content_filter).",
    "error": "The chat model failed before the end of its answer (finish_reason: error).",
}


class Answer:
    """The first choice. A count of tokens is 0 when the server gave none."""

    def __init__(self) -> None:
        self.model, self.input_tokens, self.output_tokens = "", 0, 0
        self.has_ended = False
        self.failure = ""
        self._texts: defaultdict[str, StringIO] = defaultdict(StringIO)
        self._calls: dict[str, dict[str, Any]] = {}
        self._thinking = Thinking()
        self._size = 0

    def add(self, chunk: Any, part: str) -> str:
        """Read a chunk's "delta" or a whole reply's "message", and return the words that it adds."""
        if not isinstance(chunk, dict):
            self.failure = MALFORMED
            return ""
        if chunk.get("error"):
            self.failure = "The chat model's server reported an error."
        self.model = _string(chunk.get("model")) or self.model
        self.input_tokens = _count(at(chunk, "usage", "prompt_tokens")) or self.input_tokens
        self.output_tokens = _count(at(chunk, "usage", "completion_tokens")) or self.output_tokens
        choice = next((c for c in _objects(chunk.get("choices")) if not c.get("index")), {})
        if reason := _string(choice.get("finish_reason")):
            self.has_ended, self.failure = True, self.failure or STOPPED_EARLY.get(reason, "")
        if isinstance(message := choice.get(part), dict):
            return self._add_message(message)
        if part == "message":
            self.failure = self.failure or MALFORMED
        return ""

    @property
    def text(self) -> str:
        """Without its reasoning. A refusal is an answer too."""
        # Some models' templates write the opening tag themselves, so that only the closing one arrives.
        written = self._texts["content"].getvalue() + self._thinking.undecided
        before, closed, after = written.partition(f"\n{END_THINK}\n")
        content = after.lstrip() if closed and THINK not in before else written
        return content or self._texts["refusal"].getvalue()

    @property
    def message(self) -> dict[str, Any]:
        reasoning = {name: self._texts[name].getvalue() for name in REASONING_FIELDS}
        calls = [
            call | {"function": call["function"] | {"arguments": self._texts[key].getvalue()}}
            if "function" in call
            else call
            for key, call in self._calls.items()
        ]
        others = {name: value for name, value in (reasoning | {"tool_calls": calls}).items() if value}
        return {"role": "assistant", "content": self.text or None, **others}

    @property
    def fault(self) -> str:
        """Why this is not a finished answer, or nothing if it is one."""
        if self.failure:
            return self.failure
        if not self.has_ended:
            return "The chat model stopped before the end of its answer."
        return "" if self.text.strip() or self._calls else "The chat model's answer is empty."

    def _add_message(self, message: dict[str, Any]) -> str:
        for name in REASONING_FIELDS:
            self._write(name, _string(message.get(name)))
        for call in _objects(message.get("tool_calls")):
            self._add_call(call)
        spoken = self._write("content", self._thinking.removed_from(content_text(message.get("content"))))
        return spoken + self._write("refusal", _string(message.get("refusal")))

    def _add_call(self, piece: dict[str, Any]) -> None:
        # Some servers send each call whole and give it no index.
        key = f"call {piece.get('index', len(self._calls))}"
        if key not in self._calls and len(self._calls) >= limits.BATCH_ITEMS:
            self.failure = TOO_LONG
            return
        call = self._calls.setdefault(key, {})
        call |= {name: value for name, value in piece.items() if value and name not in ("index", "function")}
        if name := _string(at(piece, "function", "name")):
            call["function"] = {"name": name}
        self._write(key, _string(at(piece, "function", "arguments")))

    def _write(self, name: str, text: str) -> str:
        self._size += len(text)
        if self._size > limits.MESSAGE_BYTES:
            self.failure = TOO_LONG
        elif text:
            self._texts[name].write(text)
        return text


class Thinking:
    """Takes the `<think>` block off the start of a text that arrives in pieces."""

    def __init__(self) -> None:
        self._held = ""
        self._is_inside = self._has_thought = self._is_speaking = False

    @property
    def undecided(self) -> str:
        """Text that is held back because it could be the start of a tag, such as "<"."""
        return "" if self._is_speaking or self._is_inside else self._held.strip()

    def removed_from(self, piece: str) -> str:
        if self._is_speaking:
            return piece
        self._held += piece
        if not self._is_inside and self._held.lstrip().startswith(THINK):
            self._is_inside = self._has_thought = True
        if self._is_inside:
            _, closed, after = self._held.partition(END_THINK)
            self._held, self._is_inside = (after, False) if closed else (self._held[-len(END_THINK) :], True)
        if self._is_inside or THINK.startswith(self._held.lstrip()):
            self._held = self._held[-HELD_CHARACTERS:]
            return ""
        self._is_speaking = True
        return self._held.lstrip() if self._has_thought else self._held


def at(value: Any, *path: str) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _count(value: Any) -> int:
    return value if type(value) is int and value > 0 else 0
