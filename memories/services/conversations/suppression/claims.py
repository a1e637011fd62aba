"""Telling when a sentence says a fact again, by the words that they share."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from memories.search import split_sentences
from memories.services.conversations.messages.content import with_sentences
from memories.words import is_content, split_words, terms

# Under five terms this is all of them, so that "my favourite colour is teal" doesn't restate "... is ochre".
RESTATING_SHARE = 0.8
ECHOING_SHARE = 0.5

_PERSONAL = re.compile(r"\b(?:i|my|me|we|our|you|your|user)\b", re.I)


class Claim(NamedTuple):
    """One sentence of a fact."""

    sentence: str
    terms: frozenset[int]
    telling: frozenset[int]  # the terms that its successor lacks
    successor: str  # the wording of the fact that replaced it, which may name the old value and must stay

    @property
    def needed(self) -> int:
        """How many of its terms a restatement holds."""
        return math.ceil(RESTATING_SHARE * len(self.terms))

    def is_restated_by(self, sentence: str, held: frozenset[int]) -> bool:
        if len(self.terms & held) < self.needed or self._is_succeeded_by(sentence):
            return False
        # One word alone is a topic. It makes a claim only when it is said of someone in the conversation.
        is_personal = len(self.terms) > 1 or bool(_PERSONAL.search(sentence))
        return is_personal or wording_of(sentence) == wording_of(self.sentence)

    def is_echoed_by(self, sentence: str, held: frozenset[int]) -> bool:
        """A looser test, for text known to be about the claim: a reply to it, or a summary of it."""
        is_close = len(self.telling & held) >= ECHOING_SHARE * len(self.telling)
        return is_close and not self._is_succeeded_by(sentence)

    def _is_succeeded_by(self, sentence: str) -> bool:
        # Not equality, since a summary puts the speaker before the sentence.
        return bool(self.successor) and wording_of(sentence).endswith(self.successor)


class Reader:
    """Turns text into terms. It remembers words, so keep one no longer than the job it serves."""

    def __init__(self) -> None:
        self._known: dict[str, list[int]] = {}

    def terms(self, text: str) -> frozenset[int]:
        """Of its content words or, if it has none, of all its words."""
        return self.content_terms(text) or frozenset(t for word in split_words(text) for t in terms(word))

    def content_terms(self, text: str) -> frozenset[int]:
        words = set(split_words(text))
        for word in words.difference(self._known):
            self._known[word] = terms(word) if is_content(word) else []
        return frozenset(term for word in words for term in self._known[word])

    def claims(self, fact: str, successor: str = "") -> list[Claim]:
        later = self.terms(successor)
        read = [(sentence, self.terms(sentence)) for sentence in split_sentences(fact)]
        claims = [Claim(said, held, held - later or held, wording_of(successor)) for said, held in read]
        # Beside other sentences, a lone "Yes." claims nothing.
        return [c for c in claims if len(c.terms) > 1 or _PERSONAL.search(c.sentence)] or claims


def wording_of(text: str) -> str:
    return " ".join(word for word in split_words(text.casefold()) if any(map(str.isalnum, word)))


class Claims:
    """An index of claims by term. Each is filed under just enough terms that any restatement holds one."""

    def __init__(self) -> None:
        self._filed: defaultdict[int, dict[tuple[str, int], Claim]] = defaultdict(dict)
        self.of_fact: dict[str, list[Claim]] = {}

    def __bool__(self) -> bool:
        return bool(self.of_fact)

    def put(self, fact_id: str, claims: list[Claim]) -> None:
        self.remove(fact_id)
        self.of_fact[fact_id] = claims
        for number, claim in enumerate(claims):
            for term in _anchors(claim):
                self._filed[term][fact_id, number] = claim

    def remove(self, fact_id: str) -> None:
        for number, claim in enumerate(self.of_fact.pop(fact_id, ())):
            for term in _anchors(claim):
                del self._filed[term][fact_id, number]
                if not self._filed[term]:
                    del self._filed[term]

    def within(self, held: Iterable[int]) -> list[Claim]:
        """The claims that a text with these terms could restate."""
        held = frozenset(held)
        near = {claim for term in held & self._filed.keys() for claim in self._filed[term].values()}
        return [claim for claim in near if len(claim.terms & held) >= claim.needed]


def _anchors(claim: Claim) -> list[int]:
    return sorted(claim.terms)[: len(claim.terms) - claim.needed + 1]


class Screen:
    """Finds the sentences that bring any of the claims back."""

    def __init__(self, claims: Claims, reader: Reader | None = None) -> None:
        self.claims = claims
        self._reader = reader or Reader()

    def made_in(self, text: str) -> list[Claim]:
        """The claims that the text restates."""
        if not self.claims or not text:
            return []
        return [claim for sentence in split_sentences(text) for claim in self._restated_by(sentence)]

    def catches(self, sentence: str, about: Iterable[Claim] = ()) -> bool:
        """`about` are claims that the sentence is known to answer or to summarise."""
        held = self._reader.terms(sentence)
        return bool(self._restated_by(sentence)) or any(c.is_echoed_by(sentence, held) for c in about)

    def clean(self, text: str, about: Iterable[Claim] = ()) -> str:
        if not self.claims:
            return text
        about = set(about)
        return with_sentences(text, lambda sentence: "" if self.catches(sentence, about) else sentence)

    def _restated_by(self, sentence: str) -> list[Claim]:
        held = self._reader.terms(sentence)
        return [claim for claim in self.claims.within(held) if claim.is_restated_by(sentence, held)]
