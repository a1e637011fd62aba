"""Taking facts that are gone for good out of a message's fields, which keep their shape."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from memories.models.fields import digest
from memories.search import content_text, split_sentences
from memories.services.conversations.messages.content import (
    FORGOTTEN,
    OFF_THE_RECORD,
    as_json,
    parsed_json,
    replaced,
    with_sentences,
)
from memories.services.conversations.suppression.gone import Place
from memories.services.conversations.suppression.screen import Screen

SPOKEN_FIELDS = ("tool_calls", "extras")

# A chat model refuses a part or a tool call whose field names, type, ids or tool name were rewritten.
_STRUCTURES = {"content", "function", "image_url", "source", "file", "input_audio"}
_IDENTIFYING_FIELDS = {
    "type",
    "id",
    "name",
    "tool_use_id",
    "call_id",
    "tool_name",
    "toolName",
    "toolCallId",
    "status",
}
_IDENTIFIER = re.compile(r"[\w.-]+", re.A)
# Encoded media and sealed reasoning hold no words, and any change would ruin them.
_BINARY = re.compile(r"(?:data:[\w/+.-]{1,100};base64,)?[A-Za-z0-9+/=]{200,}")


class Rewriting:
    """The rewriting of one message or conversation. It notes the facts that it finds there."""

    def __init__(self, screen: Screen, place: Place) -> None:
        self._screen, self._place = screen, place
        self.fact_ids = set(place.links)
        self._withheld: set[str] = set()

    def message(self, message: Any, names: Iterable[str]) -> dict[str, Any]:
        """The new values of its content, its name, what it withholds and these other fields."""
        content, withheld = self._content(message.content, message.withheld)
        fields = {name: self.data(getattr(message, name), is_structure=name != "metadata") for name in names}
        # Chat models refuse the brackets of "[forgotten]" in a name.
        name = message.name if self._name(message.name) == message.name else ""
        return {"content": content, "withheld": withheld, "name": name, **fields}

    def _content(self, content: Any, withheld: list[str]) -> tuple[Any, list[str]]:
        """A sentence in doubt stays in it, and its digest is withheld from models."""
        marks = set(withheld)
        self._withheld |= marks & {OFF_THE_RECORD}
        if isinstance(content, list):
            content = [
                self.data(part | {"text": ""}, is_structure=True) | {"text": self._prose(part["text"], marks)}
                if content_text(part)
                else self.data(part, is_structure=True)
                for part in content
            ]
        elif isinstance(content, str):
            content = self._prose(content, marks)
        return content, sorted(self._withheld) if self._withheld != marks else withheld

    def data(self, value: Any, *, is_structure: bool = False) -> Any:
        """Any JSON data. Nothing in it can be withheld, so what is in doubt goes."""
        return _walk(value, self._string, self._name, is_structure)

    def _prose(self, text: str, marks: set[str]) -> str:
        if parsed_json(text) is not None:
            rewritten = self._string(text)
        else:
            rewritten, doubts, fact_ids = self._screen.clean(text, self._place)
            self.fact_ids |= fact_ids
            self._withheld.update(map(digest, doubts))
        if marks:
            self._keep_marks(text, rewritten, marks)
        return rewritten

    def _keep_marks(self, text: str, rewritten: str, marks: set[str]) -> None:
        """A digest names a sentence as it was. If that sentence changed, each changed one takes its mark."""
        before, after = ({*map(digest, split_sentences(version))} for version in (text, rewritten))
        lost = set()
        for mark in marks:
            kind, colon, named = mark.rpartition(":")
            if named in after:
                self._withheld.add(mark)
            elif named in before:
                lost.add(kind + colon)
        self._withheld.update(kind + named for kind in lost for named in after - before)

    def _string(self, text: str) -> str:
        if _BINARY.fullmatch(text):
            return text
        if (parsed := parsed_json(text)) is not None:
            return self._json(text, parsed)
        place = self._place._replace(is_users=False, links={}, about=self._place.about | self.fact_ids)
        cleaned, doubts, fact_ids = self._screen.clean(text, place)
        gone = {s for s, doubt in doubts.items() if doubt.is_chiefly_it}
        self.fact_ids |= fact_ids - {doubts[s].fact_id for s in doubts.keys() - gone}
        return with_sentences(cleaned, lambda s: FORGOTTEN if s in gone else s) if gone else cleaned

    def _json(self, text: str, parsed: Any) -> str:
        """Tool calls and results hold JSON as a string. Only a fact that is itself JSON spans its strings."""
        found = self._screen.wording.find(text, self._place)
        spanning = [at for at in found if '"' in self._screen.facts[at.fact_id].text]
        self.fact_ids.update(at.fact_id for at in spanning)
        if any(at.span == (0, len(text)) for at in spanning):
            return FORGOTTEN
        rewritten = self.data(parsed)
        text = text if rewritten == parsed else as_json(rewritten)
        if not spanning:
            return text
        spans = [at.span for at in self._screen.wording.find(text, self._place)]
        quoted = replaced(text, spans, as_json(FORGOTTEN))
        return (
            quoted if parsed_json(quoted) is not None else as_json({"text": replaced(text, spans, FORGOTTEN)})
        )

    def _name(self, name: str) -> str:
        found = self._screen.wording.find(name, self._place._replace(links={}))
        return replaced(name, (at.span for at in found), FORGOTTEN)


def with_strings(value: Any, rewrite: Callable[[str], str]) -> Any:
    """Rewrite each string of JSON data, field names among them."""
    return _walk(value, rewrite, rewrite, False)


def _walk(value: Any, text: Callable[[str], str], name: Callable[[str], str], is_structure: bool) -> Any:
    if isinstance(value, list):
        return [_walk(item, text, name, is_structure) for item in value]
    if not isinstance(value, dict):
        return text(value) if isinstance(value, str) and value else value
    if not is_structure:
        return {name(key): _walk(item, text, name, False) for key, item in value.items()}
    return {
        key: item
        if _identifies(key, item)
        else _field(key, item, _walk(item, text, name, key in _STRUCTURES))
        for key, item in value.items()
    }


def _field(key: str, before: Any, after: Any) -> Any:
    """A tool call's arguments must stay JSON."""
    return "{}" if key == "arguments" and after == FORGOTTEN != before else after


def _identifies(field: str, value: Any) -> bool:
    return field in _IDENTIFYING_FIELDS and isinstance(value, str) and bool(_IDENTIFIER.fullmatch(value))
