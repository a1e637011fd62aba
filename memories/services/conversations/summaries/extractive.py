"""A summary without a model: the most informative sentences, verbatim and in their order."""

import heapq
import math
import re
from collections import Counter
from typing import NamedTuple

from memories.services.conversations.suppression.claims import TermCache
from memories.tokens import TokenEstimator
from memories.words import split_words

# What the user says of themselves matters later; questions and the other side's pleasantries seldom do.
USER_WEIGHT = 1.5
PERSONAL_WEIGHT = 1.3
QUESTION_WEIGHT = 0.5
SPECIFIC_WORD_BONUS = 0.75
# Between 0, which would favour long sentences, and 1, which would favour fragments.
LENGTH_POWER = 0.6

_PERSONAL = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")


class Quote(NamedTuple):
    speaker: str
    sentence: str
    is_users: bool

    @property
    def line(self) -> str:
        return f"{self.speaker}: {self.sentence}" if self.speaker else self.sentence


def choose(quotes: list[Quote], budget: int, estimate: TokenEstimator) -> str:
    """Greedy coverage: each next sentence is the one that adds most new information for its length."""
    term_cache = TermCache()
    held = [term_cache.content_terms(quote.sentence) for quote in quotes]
    frequency = Counter(term for terms in held for term in terms)
    worth = {term: _worth(count, len(quotes)) for term, count in frequency.items()}
    costs = [estimate(quote.line + "\n") for quote in quotes]

    def gain(at: int) -> float:
        new = sum(worth[term] for term in held[at])
        return new * _weight(quotes[at], len(held[at])) / max(costs[at], 1) ** LENGTH_POWER

    queue = sorted((-gain(at), at) for at in range(len(quotes)))
    chosen, left = [], budget
    while queue and left > 0:
        _, at = heapq.heappop(queue)
        if costs[at] > left or not (current := gain(at)):
            continue
        if queue and current < -queue[0][0]:
            heapq.heappush(queue, (-current, at))
            continue
        chosen.append(at)
        left -= costs[at]
        worth |= dict.fromkeys(held[at], 0.0)
    if not chosen and quotes:
        shortest = min(range(len(quotes)), key=costs.__getitem__)
        return quotes[shortest].line[: max(4 * budget, 200)]
    return "\n".join(quotes[at].line for at in sorted(chosen))


def _worth(count: int, sentences: int) -> float:
    """Rare terms carry information, and the few that recur are what the conversation is about."""
    return math.log((sentences + 1) / count) * (1 + math.log(min(count, 3)) / 4)


def _weight(quote: Quote, term_count: int) -> float:
    words = split_words(quote.sentence)
    specific = sum(word[0].isdigit() or (word[0].isupper() and len(word) > 1) for word in words[1:])
    weight = 1 + SPECIFIC_WORD_BONUS * min(specific, term_count) / max(term_count, 1)
    weight *= USER_WEIGHT if quote.is_users else 1
    weight *= PERSONAL_WEIGHT if _PERSONAL.search(quote.sentence) else 1
    return weight * (QUESTION_WEIGHT if quote.sentence.endswith(("?", "？")) else 1)
