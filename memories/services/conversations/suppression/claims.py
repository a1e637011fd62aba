"""Which facts a sentence may say again. Shared words only raise the doubt, which the judge settles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from memories.words import UNSPACED, is_content, split_words, terms

# A text that holds the first share of a claim's terms is near it, and with the second it holds it whole.
NEAR, WHOLE = 0.4, 0.8
NAME_LETTERS = 8
# A term is looked up in this many claims, newest first. Older claims are found by their rarer terms.
CLAIMS_OF_A_TERM = 32

_UNSPACED = re.compile(f"[{UNSPACED}]")

Terms = frozenset[int]


class GoneClaim(NamedTuple):
    """One sentence of a fact that is gone."""

    fact_id: str
    sentence: str
    terms: Terms
    weights: tuple[tuple[int, float], ...]
    # It makes no sense alone, like "No.", so it is looked for only in replies to the message that said it.
    is_local: bool

    @property
    def is_one_word_claim(self) -> bool:
        """Whether one word gives the whole claim away, as in "I have HIV"."""
        return len(self.terms) == 1 and " " in self.sentence

    def share_in(self, held: Terms) -> float:
        """The share of its terms that are among `held`, by count or by weight, whichever is more."""
        return max(len(self.terms & held) / len(self.terms), self.weight_in(held))

    def weight_in(self, held: Terms) -> float:
        return sum(weight for term, weight in self.weights if term in held)

    def is_whole_in(self, held: Terms) -> bool:
        """Whether nearly all its terms are among `held`. A single term is only a topic, so never counts."""
        return len(self.terms) > 1 and len(self.terms & held) >= WHOLE * len(self.terms)


class TermCache:
    """Turns text into terms. It caches users' words, so keep one no longer than the job that it serves."""

    def __init__(self) -> None:
        self._known: dict[str, list[int]] = {}

    def content_terms(self, text: str) -> Terms:
        words = set(split_words(text))
        for word in words.difference(self._known):
            self._known[word] = terms(word) if is_content(word) else []
        return frozenset(term for word in words for term in self._known[word])

    def claim(self, fact_id: str, sentence: str, *, is_local: bool = False) -> GoneClaim:
        held = self.content_terms(sentence)
        sizes = {
            term: _weight(word, is_first=not at) / len(self._known[word])
            for at, word in enumerate(split_words(sentence))
            for term in self._known[word]
        }
        total = sum(sizes.values())
        return GoneClaim(
            fact_id, sentence, held, tuple((t, size / total) for t, size in sizes.items()), is_local
        )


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
        self._filed: defaultdict[int, dict[GoneClaim, None]] = defaultdict(dict)
        self.of_fact: dict[str, list[GoneClaim]] = {}

    def put(self, fact_id: str, claims: Iterable[GoneClaim]) -> None:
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

    def near(self, held: Terms) -> list[GoneClaim]:
        """The claims that a text with these terms may repeat, closest first."""
        met = Counter(
            claim
            for term in held & self._filed.keys()
            for claim in islice(reversed(self._filed[term]), CLAIMS_OF_A_TERM)
        )
        shares = {claim: share for claim in met if (share := claim.share_in(held)) >= NEAR}
        return sorted(shares, key=lambda claim: (-shares[claim], -met[claim], claim.sentence))
