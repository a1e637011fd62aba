"""Which facts a sentence may say again. Shared words only raise the doubt, which the judge settles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from memories.words import UNSPACED, is_content, split_words, terms

# Shares of a claim's terms.
NEAR, WHOLE = 0.4, 0.8
NAME_LETTERS = 8
# A term that more claims hold leads to the newest of them only. Their rarer terms lead to the others.
CLAIMS_OF_A_TERM = 32

_UNSPACED = re.compile(f"[{UNSPACED}]")

Terms = frozenset[int]


class Claim(NamedTuple):
    """One sentence of a fact."""

    fact_id: str
    sentence: str
    terms: Terms
    weights: tuple[tuple[int, float], ...]
    # Without what led to it, it says nothing, so only a reply to it can repeat it.
    is_local: bool

    @property
    def is_one_word_claim(self) -> bool:
        """Such as "I have HIV", of which one word gives all away."""
        return len(self.terms) == 1 and " " in self.sentence

    def share_in(self, held: Terms) -> float:
        """By count or by weight, whichever is more."""
        return max(len(self.terms & held) / len(self.terms), self.weight_in(held))

    def weight_in(self, held: Terms) -> float:
        return sum(weight for term, weight in self.weights if term in held)

    def is_whole_in(self, held: Terms) -> bool:
        """One term alone is a topic."""
        return len(self.terms) > 1 and len(self.terms & held) >= WHOLE * len(self.terms)


class Reader:
    """Turns text into terms. It remembers words, so keep one no longer than the job it serves."""

    def __init__(self) -> None:
        self._known: dict[str, list[int]] = {}

    def content_terms(self, text: str) -> Terms:
        words = set(split_words(text))
        for word in words.difference(self._known):
            self._known[word] = terms(word) if is_content(word) else []
        return frozenset(term for word in words for term in self._known[word])

    def claim(self, fact_id: str, sentence: str, *, is_local: bool = False) -> Claim:
        held = self.content_terms(sentence)
        sizes = {
            term: _weight(word, is_first=not at) / len(self._known[word])
            for at, word in enumerate(split_words(sentence))
            for term in self._known[word]
        }
        total = sum(sizes.values())
        return Claim(fact_id, sentence, held, tuple((t, size / total) for t, size in sizes.items()), is_local)


def _weight(word: str, *, is_first: bool) -> float:
    """Long words and names are the rare ones, which give a fact away: "sertraline", beside "take"."""
    if _UNSPACED.match(word):
        return NAME_LETTERS * len(word)
    is_name = word.isupper() or (word[0].isupper() and not is_first)
    return max(len(word), NAME_LETTERS if is_name else 0) ** 2


def wording_of(text: str) -> str:
    return " ".join(word for word in split_words(text.casefold()) if any(map(str.isalnum, word)))


class Claims:
    """An index of claims by term."""

    def __init__(self) -> None:
        self._filed: defaultdict[int, dict[Claim, None]] = defaultdict(dict)
        self.of_fact: dict[str, list[Claim]] = {}

    def put(self, fact_id: str, claims: Iterable[Claim]) -> None:
        self.of_fact[fact_id] = [*{claim for claim in claims if claim.terms}]
        for claim in self.of_fact[fact_id]:
            for term in claim.terms:
                self._filed[term][claim] = None

    def remove(self, fact_id: str) -> None:
        for claim in self.of_fact.pop(fact_id, ()):
            for term in claim.terms:
                del self._filed[term][claim]
                if not self._filed[term]:
                    del self._filed[term]

    def near(self, held: Terms) -> list[Claim]:
        """The claims that a text with these terms may repeat, closest first."""
        met = Counter(
            claim
            for term in held & self._filed.keys()
            for claim in islice(reversed(self._filed[term]), CLAIMS_OF_A_TERM)
        )
        shares = {claim: share for claim in met if (share := claim.share_in(held)) >= NEAR}
        return sorted(shares, key=lambda claim: (-shares[claim], -met[claim], claim.sentence))
