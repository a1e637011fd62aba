"""Finding a forgotten fact's own words in a text, whatever their case and spacing, and replacing them."""

import re
from collections.abc import Iterable
from typing import Any

from memories.models import Memory, Status
from memories.search import split_sentences
from memories.search.words import UNSPACED
from memories.services.conversations.claims import Claim, Claims, Reader, Screen
from memories.services.conversations.content import FORGOTTEN, SENTENCE_ENDS, with_sentences, with_strings

# A fact that is one shorter word, such as "tea", goes only where it is a whole sentence.
DISTINCTIVE_BYTES = 9
_LETTER = rf"[^\W{UNSPACED}]"


class Wording:
    """The words of one user's forgotten facts, and a screen for the sentences that restate them."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self._reader, self._filed, facts = Reader(), Claims(), Claims()
        self._unfiled: list[str] = []  # with no content word to find them by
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
        def blank_if_suspect(text: str) -> str:
            return "" if self._suspected_in(text) else text

        return bool(with_strings(value, blank_if_suspect) != value)

    def redact(self, text: str) -> str:
        for words in sorted(self._suspected_in(text), key=len, reverse=True):
            text = _without(text, words)
        return text

    def _suspected_in(self, text: str) -> set[str]:
        filed = {claim.sentence for claim in self._filed.within(self._reader.terms(text))}
        return filed | {words for words in self._unfiled if _bare(words).casefold() in text.casefold()}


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
