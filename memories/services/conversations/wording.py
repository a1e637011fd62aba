"""Finding a forgotten fact's own words in a text, whatever their case and spacing, and replacing them."""

import re
from collections.abc import Iterable
from typing import Any

from memories.models import Memory, Status
from memories.search.words import UNSPACED
from memories.services.conversations.claims import Claim, Claims, Reader, Screen
from memories.services.conversations.content import FORGOTTEN, SENTENCE_ENDS, with_strings

# A shorter fact, such as "tea", goes only where it is a whole sentence.
DISTINCTIVE_BYTES = 9
_LETTER = rf"[^\W{UNSPACED}]"
_BREAK = rf"[{SENTENCE_ENDS}…؟।\r\n\u2028\u2029]"
_CLOSER = r"""["'”’)\]」』）]"""


class Wording:
    """The words of one user's forgotten facts, and a screen for the sentences that restate them."""

    def __init__(self, memories: Iterable[Memory]) -> None:
        self._reader, self._filed, facts = Reader(), Claims(), Claims()
        self._unfiled: list[str] = []  # with no content word to find them by
        for memory in memories:
            claims, held = self._reader.claims(memory.text), self._reader.content_terms(memory.text)
            self._filed.put(str(memory.id), [Claim(memory.text.strip(), held, held, ""), *claims])
            self._unfiled += [] if held else [memory.text.strip()]
            if memory.status != Status.REJECTED:
                facts.put(str(memory.id), claims)
        self.screen = Screen(facts, self._reader)

    def may_be_in(self, value: Any) -> bool:
        def blank_if_suspect(text: str) -> str:
            return "" if self._suspected_in(text) else text

        return bool(with_strings(value, blank_if_suspect) != value)

    def redact(self, text: str) -> str:
        for words in sorted(self._suspected_in(text), key=len, reverse=True):
            text = re.sub(_pattern(words), rf"\1{FORGOTTEN}", text, flags=re.I)
        return text

    def _suspected_in(self, text: str) -> set[str]:
        filed = {claim.sentence for claim in self._filed.within(self._reader.terms(text))}
        return filed | {words for words in self._unfiled if _bare(words).casefold() in text.casefold()}


def _bare(sentence: str) -> str:
    """The full stop stays behind, so that what follows is still a sentence of its own."""
    return sentence.rstrip(SENTENCE_ENDS).strip() or sentence


def _pattern(sentence: str) -> str:
    """Its one group is what to keep before the match."""
    words = _bare(sentence)
    pattern = re.sub("['’]", "['’]", r"\s+".join(map(re.escape, words.split())))
    if len(words.encode()) < DISTINCTIVE_BYTES:
        opening = rf"(?:^|(?<={_BREAK}))({_CLOSER}{{0,3}}\s{{0,64}})"
        return (
            opening + pattern + ("" if re.search(rf"{_BREAK}{_CLOSER}*$", words) else rf"(?={_BREAK}|\s*$)")
        )
    before = rf"(?<!{_LETTER})" if re.match(_LETTER, words) else ""
    after = rf"(?!{_LETTER}|[#+])" if re.match(_LETTER, words[-1]) else ""
    return f"(){before}{pattern}{after}"
