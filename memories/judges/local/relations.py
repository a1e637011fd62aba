"""Whether a newer text supersedes, restates or coexists with a fact.

A quick model sees every pair, and can at most raise a doubt. A careful one, many times slower, decides
those that look like a plain change or a restatement or, if thorough, all that the quick one doesn't dismiss.
"""

import re
import threading
from pathlib import Path

from memories.judges.base import Pair, Relation
from memories.judges.local.classifier import WEIGHTS, Classifier
from memories.judges.local.language import is_readable
from memories.search.state import split_sentences

QUICK = "relations-quick"
CAREFUL = "relations-careful"

DISMISSED_BELOW = 0.1
DOUBTFUL = 0.5
PLAIN_CHANGE = 0.85
CLAIMS_COMPARED = 3
LONGEST_PLAIN_FACT_WORDS = 10
WORDY_FACT_DISCOUNT = 0.3
LONGEST_CLAIM_WORDS = 25
READ_CHARACTERS = 600

_WORD = re.compile(r"\w+")
_CLAUSE_BREAK = re.compile(r"[,;] ")
# Figures, "C#", "C++", and the symbols, emoji and foreign words that are all one token to the models.
_EXACT_DETAIL = re.compile(r"\d+|(?<=\w)[#+]+|[$£¥]|[^\x00-\u02ff\u1e00-\u1eff\u2000-\u206f]")


class RelationModel:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._weights = weights
        self._quick = Classifier(weights / QUICK)
        self._careful: Classifier | None = None
        self._loading = threading.Lock()

    def relate(self, pair: Pair, *, thorough: bool = False) -> Relation | None:
        old, new = pair
        if not (is_readable(old) and is_readable(new)):
            return None
        sentences = split_sentences(old)
        if len(sentences) <= 1 and not _is_many_claims(old):
            return self._compare(old, new, thorough)
        # One changed claim leaves the others true, so a person decides.
        relations = [self._compare(claim, new, thorough) for claim in _closest(sentences, new)]
        return Relation(min(max(relation.supersedes for relation in relations), DOUBTFUL), 0.0)

    def _compare(self, old: str, new: str, thorough: bool) -> Relation:
        first_look = _ask(self._quick, old, new)
        if not _needs_care(first_look, old, new, thorough):
            return Relation(min(first_look.supersedes, DOUBTFUL), min(first_look.restates, DOUBTFUL))
        careful = self._careful_model()
        supersedes, restates = _ask(careful, old, new)
        if supersedes > DOUBTFUL and len(old.split()) > LONGEST_PLAIN_FACT_WORDS:
            # Part of a wordy fact usually stays true, so it goes only when the model is all but certain.
            supersedes = max(supersedes - WORDY_FACT_DISCOUNT, DOUBTFUL)
        if restates > DOUBTFUL:
            # Neither text may say more than the other, since only one of them will be shown.
            converse = _ask(careful, new, old).restates if _may_be_equivalent(old, new) else 0.0
            restates = min(restates, converse)
        return Relation(supersedes, restates)

    def _careful_model(self) -> Classifier:
        with self._loading:
            # Folding its constants would cost a worker 15 MB.
            self._careful = self._careful or Classifier(self._weights / CAREFUL, fold_constants=False)
            return self._careful


def _ask(model: Classifier, old: str, new: str) -> Relation:
    scores = model.scores(_as_read(new), _as_read(old))
    return Relation(scores["supersedes"], scores["restates"])


def _as_read(text: str) -> str:
    """The careful model's vocabulary is cased, and would spell out a text in capitals."""
    start = text[:READ_CHARACTERS]
    return start.capitalize() if start.isupper() else start


def _needs_care(first_look: Relation, old: str, new: str, thorough: bool) -> bool:
    """A write waits for the careful model only on a plain case. Its doubts are settled in the background."""
    if thorough:
        return max(first_look) >= DISMISSED_BELOW
    if first_look.supersedes >= PLAIN_CHANGE:
        return True
    return first_look.restates >= DOUBTFUL and _may_be_equivalent(old, new)


def _is_many_claims(sentence: str) -> bool:
    """Length stands in for claims, and counts double in a list."""
    weight = 2 if len(_CLAUSE_BREAK.findall(sentence)) > 1 else 1
    return weight * len(sentence.split()) > LONGEST_CLAIM_WORDS


def _closest(sentences: list[str], text: str) -> list[str]:
    """The sentences that share most with `text`, where longer words count for more."""
    words = set(_WORD.findall(text.lower()))

    def overlap(sentence: str) -> int:
        return sum(map(len, words.intersection(_WORD.findall(sentence.lower()))))

    return sorted(sentences, key=overlap, reverse=True)[:CLAIMS_COMPARED]


def _may_be_equivalent(old: str, new: str) -> bool:
    same_details = sorted(_EXACT_DETAIL.findall(old)) == sorted(_EXACT_DETAIL.findall(new))
    return same_details and not _is_many_claims(new)
