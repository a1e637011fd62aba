"""Finding a forgotten fact's own words in a text, whatever their case and spacing, and replacing them."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from memories.models import Memory, Status
from memories.search import split_sentences
from memories.services.conversations.messages.content import (
    FORGOTTEN,
    SENTENCE_ENDS,
    as_json,
    parsed_json,
    with_sentences,
)
from memories.services.conversations.suppression.claims import Claim, Claims, Reader, Screen
from memories.words import UNSPACED

# A fact that is one shorter word, such as "tea", goes only where it is a whole sentence.
DISTINCTIVE_BYTES = 9
_LETTER = rf"[^\W{UNSPACED}]"

# A chat model refuses a part or a tool call whose field names, type, ids or tool name were rewritten.
_STRUCTURES = {"content", "function", "image_url", "source", "file", "input_audio"}
_IDENTIFYING_FIELDS = {"type", "id", "name", "tool_use_id"}
_IDENTIFIER = re.compile(r"[\w.-]+", re.A)

Rewrite = Callable[[str], str]


class Wording:
    """The words of one user's forgotten facts, and a screen for the sentences that restate them."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self._reader, facts = Reader(), Claims()
        # Each fact and each of its sentences, filed by content word. Those that have none are unfiled.
        self._filed = Claims()
        self._unfiled: list[str] = []
        for memory in memories:
            held = {
                s: self._reader.content_terms(s) for s in (memory.text.strip(), *split_sentences(memory.text))
            }
            self._filed.put(str(memory.id), [Claim(words, terms, terms, "") for words, terms in held.items()])
            self._unfiled += [
                words for words, terms in held.items() if not terms and _is_worth_finding(words, memory.text)
            ]
            if memory.status != Status.REJECTED:
                facts.put(str(memory.id), self._reader.claims(memory.text))
        self.screen = Screen(facts, self._reader)

    def may_be_in(self, value: Any) -> bool:
        """A quick test of any JSON data, which errs towards yes."""
        return bool(_with_strings(value, lambda text: "" if self._suspected_in(text) else text) != value)

    def redact_data(self, value: Any, *, is_structure: bool = False) -> Any:
        """Redact any JSON data. A structure, such as a list of parts or tool calls, keeps its shape."""
        return _with_strings(value, self.redact, is_structure)

    def redact(self, text: str) -> str:
        for words in sorted(self._suspected_in(text), key=len, reverse=True):
            text = _without(text, words)
        return text

    def _suspected_in(self, text: str) -> set[str]:
        filed = {claim.sentence for claim in self._filed.within(self._reader.terms(text))}
        return filed | {words for words in self._unfiled if _bare(words).casefold() in text.casefold()}


def _with_strings(value: Any, rewrite: Rewrite, is_structure: bool = False) -> Any:
    """Rewrite the strings in JSON data, and in the JSON that tool calls and results hold as a string."""

    def rewrite_within(text: str) -> str:
        text = rewrite(text)
        parsed = parsed_json(text)
        rewritten = _walk(parsed, rewrite)
        return text if rewritten == parsed else as_json(rewritten)

    return _walk(value, rewrite_within, is_structure)


def _walk(value: Any, rewrite: Rewrite, is_structure: bool = False) -> Any:
    if isinstance(value, list):
        return [_walk(item, rewrite, is_structure) for item in value]
    if not isinstance(value, dict):
        return rewrite(value) if isinstance(value, str) else value
    if not is_structure:
        return {rewrite(key): _walk(item, rewrite) for key, item in value.items()}
    return {
        key: item if _identifies(key, item) else _walk(item, rewrite, key in _STRUCTURES)
        for key, item in value.items()
    }


def _identifies(field: str, value: Any) -> bool:
    return field in _IDENTIFYING_FIELDS and isinstance(value, str) and bool(_IDENTIFIER.fullmatch(value))


def _is_worth_finding(words: str, fact: str) -> bool:
    """A line of bare punctuation in a longer fact, such as a closing brace, gives nothing away."""
    return words == fact.strip() or any(map(str.isalnum, words))


def _bare(sentence: str) -> str:
    """The full stop stays behind, so that what follows is still a sentence of its own."""
    return sentence.rstrip(SENTENCE_ENDS).strip() or sentence


def _without(text: str, sentence: str) -> str:
    words = _bare(sentence)
    pattern = re.sub("['’]", "['’]", r"\s+".join(map(re.escape, words.split())))
    if " " not in words and len(words.encode()) < DISTINCTIVE_BYTES:
        return with_sentences(
            text,
            lambda said: FORGOTTEN + said[len(words) :] if re.fullmatch(pattern, _bare(said), re.I) else said,
        )
    before = rf"(?<!{_LETTER})" if re.match(_LETTER, words) else ""
    after = rf"(?!{_LETTER}|[#+])" if re.match(_LETTER, words[-1]) else ""
    return re.sub(before + pattern + after, FORGOTTEN, text, flags=re.I)
