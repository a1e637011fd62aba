"""Finding facts' own words in a text, however they are escaped or marked up."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memories.services.conversations.messages.content import SENTENCE_ENDS
from memories.services.conversations.suppression.folding import Folded, Span, word_count
from memories.services.conversations.suppression.gone import Gone, Place
from memories.words import is_content

# One shorter word, such as "tea", counts only where it is a whole sentence.
DISTINCTIVE_BYTES = 9
# So many words in a row are a quotation, whatever stands around them.
QUOTATION_WORDS = 5

_PUNCTUATION = re.compile(r"\W*")


class Found(NamedTuple):
    span: Span
    fact_id: str
    # False if the words before it may be its subject, as in "my son is | allergic to nuts".
    keeps_subject: bool
    # False if the words around it may make it something else, as in "lives in Porto | Alegre".
    stands_apart: bool
    words: float


class Phrase(NamedTuple):
    words: tuple[str, ...]
    opening: str
    closing: str
    is_short: bool

    @classmethod
    def of(cls, text: str) -> "Phrase":
        """The full stop is no part of it, so that what follows stays a sentence of its own."""
        bare = text.strip().rstrip(SENTENCE_ENDS)
        opening, closing = (_PUNCTUATION.findall(end)[0] for end in (bare, bare[::-1]))
        is_short = len(bare.split()) == 1 and len(bare.encode()) < DISTINCTIVE_BYTES
        return cls(Folded(text).phrase, opening, closing[::-1], is_short)

    @property
    def length(self) -> float:
        return word_count(self.words)

    def with_punctuation(self, text: str, start: int, end: int) -> Span:
        """Its own brackets and quotes go with it."""
        if text.endswith(self.opening, 0, start) and text.startswith(self.closing, end):
            return start - len(self.opening), end + len(self.closing)
        return start, end


class Phrases:
    """Each phrase is filed under the least used of its words, so that a text meets few of them."""

    def __init__(self) -> None:
        self._filed: defaultdict[str, dict[Phrase, set[str]]] = defaultdict(dict)
        self._places: dict[str, list[Phrase]] = {}
        self._anchors: dict[Phrase, str] = {}

    def put(self, id_: str, texts: Iterable[str]) -> None:
        self._places[id_] = [*{phrase for phrase in map(Phrase.of, texts) if phrase.words}]
        for phrase in self._places[id_]:
            rarest = min(phrase.words, key=lambda word: (len(self._filed.get(word, ())), -len(word)))
            self._filed[self._anchors.setdefault(phrase, rarest)].setdefault(phrase, set()).add(id_)

    def remove(self, id_: str) -> None:
        for phrase in self._places.pop(id_, ()):
            filed = self._filed[self._anchors[phrase]]
            filed[phrase].remove(id_)
            if not filed[phrase]:
                del filed[phrase]
                if not self._filed[anchor := self._anchors.pop(phrase)]:
                    del self._filed[anchor]

    def possible_in(self, folded: Folded) -> Iterator[tuple[Phrase, set[str]]]:
        held = set(folded.words)
        for word in held & self._filed.keys():
            yield from (entry for entry in self._filed[word].items() if held.issuperset(entry[0].words))


class Wording:
    """The words of the facts that are gone, and of those that stay though they hold some of them."""

    def __init__(self, facts: dict[str, Gone]) -> None:
        self._facts = facts
        self.gone, self.kept = Phrases(), Phrases()

    def find(self, text: str, place: Place) -> list[Found]:
        found: list[Found] = []
        for folded in Folded.readings(text):
            found += self._elsewhere(text, folded, place)
            for fact_id, said in place.links.items():
                found += _linked(text, folded, Phrase.of(said), fact_id)
        return sorted(found)

    def _elsewhere(self, text: str, folded: Folded, place: Place) -> Iterator[Found]:
        possible = [*self.gone.possible_in(folded)]
        if not possible:
            return
        # For each word, the length of the longest fact that stays and that it is part of.
        kept: dict[int, int] = {}
        for phrase, _ in sorted(self.kept.possible_in(folded), key=lambda entry: len(entry[0].words)):
            for first, stop in folded.places_of(phrase.words):
                kept |= dict.fromkeys(range(first, stop), stop - first)
        for phrase, ids in possible:
            fact_id = next((id_ for id_ in sorted(ids) if self._facts[id_].can_be_in(place)), None)
            length, has_subject = phrase.length, not is_content(phrase.words[0])
            is_long = length >= QUOTATION_WORDS
            for first, stop in folded.places_of(phrase.words) if fact_id else ():
                if phrase.is_short and not (folded.breaks_sentence(first) and folded.breaks_sentence(stop)):
                    continue
                opens = is_long or folded.breaks_clause(first)
                stands_apart = is_long or (opens and folded.breaks_clause(stop))
                if stands_apart or min(kept.get(first, 0), kept.get(stop - 1, 0)) <= stop - first:
                    span = phrase.with_punctuation(text, *folded.written(first, stop))
                    yield Found(span, str(fact_id), opens or has_subject, stands_apart, length)


def _linked(text: str, folded: Folded, phrase: Phrase, fact_id: str) -> list[Found]:
    """Find a short fact in its own message. For "No." that is a whole clause, not the "no" of "no idea"."""
    places = [*folded.places_of(phrase.words)] if phrase.words else []
    apart = [place for place in places if all(map(folded.breaks_clause, place))]
    return [
        Found(phrase.with_punctuation(text, *folded.written(*place)), fact_id, True, True, phrase.length)
        for place in apart or places
    ]
