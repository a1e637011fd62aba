"""From a state to the few short passages that are searched for."""

import re
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from memories.encoder import Encoder
from memories.search.features import content_words, unit
from memories.search.state import UNKNOWN, USER, Turn, latest_turns, split_sentences
from memories.search.words import is_content, is_latin, split_words, terms

RECENT_TURNS = 64
END_CHARACTERS = 2000
SHORT_TURN_CHARACTERS = 200
PROBE_WORDS = 64
FEW_WORDS = 3
SECONDARY = 0.85
_QUESTION_MARKS = ("?", "？", "؟")
_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|or|so|also|yes|yeah|yep|no|ok|okay|sure|please|why|(?:what|how) about|go on|continue)\b"
    r"|\b(?:it|its|that|those|these|them|they|there|he|she|him|her|his|their|ones?|else|other|another|more"
    r"|again|instead|same|any|anything|which)\b|\bthis\W*$",
    re.I,
)


class Probe(NamedTuple):
    """One passage to search for. A fact's score is its best over the probes, each scaled by `weight`."""

    text: str
    weight: float
    vector: np.ndarray
    word_vectors: np.ndarray
    word_weights: np.ndarray  # the encoder gives longer vectors to the words that matter more
    word_terms: list[list[int]]
    readable: float  # the share of the text in a script that the encoder reads


class Query(NamedTuple):
    probes: list[Probe]


def build_query(encoder: Encoder, state: Any) -> Query:
    passages = _passages(list(islice(latest_turns(state), RECENT_TURNS)))
    return Query([_probe(encoder, text, weight) for text, weight in passages.items()])


def _passages(turns: list[Turn]) -> dict[str, float]:
    """The user's latest turn, helped by its neighbours only if it cannot stand alone."""
    if not turns:
        return {}
    roles = [turn.role for turn in turns]
    at = next((roles.index(role) for role in (USER, UNKNOWN) if role in roles), 0)
    latest = turns[at].text.strip()
    passages = _parts_of_turn(latest)
    if len(latest) <= SHORT_TURN_CHARACTERS and _is_elliptical(latest):
        for earlier in _context(turns[at + 1 :]):
            passages.setdefault(f"{_main_part(earlier.text)} {latest}", SECONDARY)
    return passages


def _context(earlier: list[Turn]) -> list[Turn]:
    """The turn before, and the user's last turn that names its subject."""
    spoken = [turn for turn in earlier if turn.role not in ("system", "developer", "tool", "function")]
    own = (turn for turn in spoken if turn.role in (USER, UNKNOWN))
    subject = (turn for turn in own if not _is_elliptical(turn.text[:SHORT_TURN_CHARACTERS]))
    return [*spoken[:1], *islice(subject, 1)]


def _main_part(text: str) -> str:
    return next(iter(_parts_of_turn(text.strip())))


def _parts_of_turn(text: str) -> dict[str, float]:
    """A short turn whole. Of a long one, its question first, then its ends, where requests are made."""
    if len(text) <= SHORT_TURN_CHARACTERS and "\n" not in text:
        return {text: 1.0}
    whole = len(text) <= 2 * END_CHARACTERS
    sentences = split_sentences(text if whole else f"{text[:END_CHARACTERS]}\n{text[-END_CHARACTERS:]}")
    last = len(sentences) - 1
    near_ends = dict.fromkeys(at for at in (last, last - 1, last - 2, 0, 1, 2) if 0 <= at <= last)
    focus = next((at for at in near_ends if sentences[at].endswith(_QUESTION_MARKS)), last)
    parts = {_standalone(sentences, focus): 1.0}
    for at in (last, 0):
        parts.setdefault(_standalone(sentences, at), SECONDARY)
    if len(text) <= 2 * SHORT_TURN_CHARACTERS:
        parts.setdefault(text, SECONDARY)
    return parts


def _standalone(sentences: list[str], at: int) -> str:
    """A sentence, with its neighbour if it says too little by itself."""
    if not _is_elliptical(sentences[at]):
        return sentences[at]
    start = max(0, at - 1)
    return " ".join(sentences[start : start + 2])


def _is_elliptical(text: str) -> bool:
    count = sum(len(terms(word)) for word in split_words(text) if is_content(word))
    return count == 0 or (count <= FEW_WORDS and _REFERS_BACK.search(text) is not None)


def _probe(encoder: Encoder, text: str, weight: float) -> Probe:
    words = split_words(text)
    if len(words) > PROBE_WORDS:
        words = words[: PROBE_WORDS // 2] + words[-PROBE_WORDS // 2 :]
    passage = encoder.encode(words)[-1]
    content, vectors = content_words(passage)
    latin = sum(len(word) for word in content if is_latin(word)) / max(1, sum(map(len, content)))
    readable = 1.0 if encoder.multilingual else latin
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    return Probe(text, weight, unit(passage.vector), vectors, lengths, list(map(terms, content)), readable)
