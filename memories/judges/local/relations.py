"""Whether a newer text supersedes, restates or coexists with a fact.

A quick, multilingual model sees every pair. In English it can only raise a doubt, which a careful model,
many times slower, decides: at once if the case looks plain, and otherwise only when asked to be thorough.
"""

import re
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memories.judges.base import Pair, Relation
from memories.judges.local.pair_input import PIECES_OF_A_TEXT, lay_out_pair
from memories.onnx import open_session
from memories.pieces import WEIGHTS, is_readable, split_pieces
from memories.search.state import split_sentences
from memories.words import split_words, terms

# The highest score that flags a fact without evicting it, at the default threshold.
DOUBTFUL = 0.5
# The quick model's own probabilities.
DISMISSED_BELOW, UNLIKELY, PLAIN_CHANGE = 0.06, 0.2, 0.55
# Two texts that share this much of their wording get the careful model at once.
NEARLY_THE_SAME = 0.6
SURELY_PARTLY = 0.9
SENTENCES_COMPARED = 3
READ_CHARACTERS = 600


class Curve(NamedTuple):
    """The probabilities at which a model's answer flags a fact and evicts it, by default."""

    flags: float
    evicts: float

    def score(self, probability: float) -> float:
        return float(np.interp(probability, (0, self.flags, self.evicts, 1), (0, 0.3, 0.6, 1)))


# Chosen on the development pairs and chats, and on whole stores.
QUICK, CAREFUL = Curve(0.65, 0.82), Curve(0.55, 0.79)
# For a change that the quick model finds unlikely.
CAREFUL_ALONE = Curve(0.88, 0.95)

# Figures, "C#", "C++", and the symbols and emoji that are all one piece to the models.
_EXACT_DETAIL = re.compile(r"\d+|(?<=\w)[#+]+|[$£¥€\u2100-\u2bff\U0001f000-\U0001faff]")
_BEYOND_LATIN = re.compile(r"[^\x00-\u02ff\u1e00-\u1eff\u2000-\u2bff\ufe0f\U0001f000-\U0001faff]")


class Answer(NamedTuple):
    """A model's own probabilities, in the order of `pair_input.LABELS`."""

    supersedes: float
    restates: float
    coexists: float
    partly: float

    @property
    def change(self) -> float:
        return self.supersedes + self.partly

    def relation(self, curve: Curve) -> Relation:
        """A fact that is still true in part is at most flagged, and is then served with its successor."""
        in_part = min(curve.score(self.change), DOUBTFUL)
        return Relation(max(curve.score(self.supersedes), in_part), self.restates)


class QuickModel:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._session = open_session(weights / "quick.onnx")

    def ask(self, old: str, new: str) -> tuple[Answer, bool]:
        """Its answer, and whether both texts are English."""
        ids, segments = np.array(lay_out_pair(old, new), np.int64)[:, None]
        relation, english = self._session.run(None, {"input_ids": ids, "token_type_ids": segments})
        return Answer(*relation[0].tolist()), english[0] > 0.5 and not _BEYOND_LATIN.search(old + new)


class CarefulModel:
    def __init__(self, weights: Path = WEIGHTS) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(weights / "careful-tokenizer.json").compile()
        # Folding its constants would cost a worker 15 MB.
        self._session = open_session(weights / "careful.onnx", fold_constants=False)

    def ask(self, old: str, new: str) -> Answer:
        # Its vocabulary is cased, and would spell out a text in capitals.
        pair = tuple(text.capitalize() if text.isupper() else text for text in (new, old))
        ids = np.array([self._tokenizer.encode(pair, encode_special_tokens=True).ids], np.int64)
        return Answer(*self._session.run(None, {"input_ids": ids})[0][0].tolist())


class RelationModel:
    """Safe to share between threads."""

    def __init__(self, weights: Path = WEIGHTS) -> None:
        self._weights = weights
        self._quick = QuickModel(weights)
        self._careful: CarefulModel | None = None
        self._loading = threading.Lock()

    def relate(self, pair: Pair, *, thorough: bool = False) -> Relation | None:
        old, new = pair.old, pair.new[:READ_CHARACTERS]
        if not (is_readable(old) and is_readable(new)):
            return None
        if _is_read_whole(old):
            return self._compare(old, new, thorough)
        # What the models never saw may still be true.
        closest = [
            self._compare(part[:READ_CHARACTERS], new, thorough) for part in _closest_sentences(old, new)
        ]
        return Relation(min(max(relation.supersedes for relation in closest), DOUBTFUL), 0.0)

    def _compare(self, old: str, new: str, thorough: bool) -> Relation:
        first_look, is_english = self._quick.ask(old, new)
        may_restate = first_look.restates > DOUBTFUL and _may_be_equivalent(old, new)
        if not is_english:
            relation = first_look.relation(QUICK)
            converse = self._quick.ask(new, old)[0].restates if may_restate else 0.0
        elif may_restate or _needs_care(first_look, old, new, thorough):
            careful = self._careful_model()
            relation = careful.ask(old, new).relation(
                CAREFUL_ALONE if first_look.change < UNLIKELY else CAREFUL
            )
            if first_look.partly >= SURELY_PARTLY:
                relation = relation._replace(supersedes=max(relation.supersedes, DOUBTFUL))
            may_restate = relation.restates > DOUBTFUL and _may_be_equivalent(old, new)
            converse = careful.ask(new, old).restates if may_restate else 0.0
        else:
            return Relation(min(QUICK.score(first_look.supersedes), DOUBTFUL), 0.0)
        # Neither text may say more than the other, since only one of them will be shown.
        return relation._replace(restates=min(relation.restates, converse))

    def _careful_model(self) -> CarefulModel:
        with self._loading:
            self._careful = self._careful or CarefulModel(self._weights)
            return self._careful


def _needs_care(first_look: Answer, old: str, new: str, thorough: bool) -> bool:
    if 1 - first_look.coexists < DISMISSED_BELOW:
        return False
    one, other = set(split_pieces(old).ids), set(split_pieces(new).ids)
    is_reworded = len(one & other) >= NEARLY_THE_SAME * len(one | other)
    return thorough or first_look.supersedes >= PLAIN_CHANGE or is_reworded


def _is_read_whole(text: str) -> bool:
    return len(text) <= READ_CHARACTERS and len(split_pieces(text).ids) <= PIECES_OF_A_TEXT


def _closest_sentences(text: str, other: str) -> list[str]:
    """The sentences that share most with the other text, where longer words count for more."""
    wanted = {term for word in split_words(other) for term in terms(word)}

    def overlap(sentence: str) -> int:
        return sum(len(word) for word in set(split_words(sentence)) if wanted.intersection(terms(word)))

    return sorted(split_sentences(text), key=overlap, reverse=True)[:SENTENCES_COMPARED] or [text]


def _may_be_equivalent(old: str, new: str) -> bool:
    return sorted(_EXACT_DETAIL.findall(old)) == sorted(_EXACT_DETAIL.findall(new)) and _is_read_whole(new)
