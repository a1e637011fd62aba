"""Whether the English models can read a text.

Other scripts are told by their letters. A Latin-script text is foreign when a word list and a linear model
over character n-grams both say so. The model counts names, code and gibberish as readable, since an
unreadable text is stored unjudged.
"""

import re
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from memories.judges.local.classifier import WEIGHTS

ENGLISH_WORDS = WEIGHTS / "language" / "english.txt"
NGRAM_WEIGHTS = WEIGHTS / "language" / "ngrams.npy"
BUCKETS = 1 << 18
LONGEST_NGRAM = 6
SAMPLE_CHARACTERS = 600
MOSTLY = 0.6
FEWEST_FOREIGN_LETTERS = 5

_LATIN = "A-Za-z\u00aa\u00ba\u00c0-\u02ff\u1e00-\u1eff"
_LATIN_WORD = re.compile(f"[{_LATIN}]+")
# Not part of a path, an option or an identifier.
_PROSE_WORD = re.compile(rf"(?<![\w/.=-])[{_LATIN}]++(?![\w/=-])")
_OTHER_WORD = re.compile(rf"[^\W\d_{_LATIN}]+")
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)
_HASH_SHIFT = np.uint32(32 - (BUCKETS - 1).bit_length())


def is_readable(text: str) -> bool:
    sample = _sample(text)
    if not sample.isascii() and _is_in_another_script(sample):
        return False
    return _has_english_words(sample) or not _is_spelt_like_another_language(sample)


def ngram_buckets(text: str) -> NDArray[np.uint32]:
    """The weight index of each character n-gram. Case is kept, because it marks names."""
    points = np.frombuffer(f" {text} ".encode("utf-32-le", "replace"), dtype=np.uint32)
    hashes = [points * _HASH_MULTIPLIER]
    for offset in range(1, LONGEST_NGRAM):
        hashes.append((hashes[-1][:-1] + points[offset:]) * _HASH_MULTIPLIER)
    return np.concatenate(hashes) >> _HASH_SHIFT


def _sample(text: str) -> str:
    """The start and end of a long text, with one spelling for each letter, space and apostrophe."""
    if len(text) > SAMPLE_CHARACTERS:
        text = f"{text[: SAMPLE_CHARACTERS // 2]} {text[-SAMPLE_CHARACTERS // 2 :]}"
    if text.isupper():
        text = text.lower()
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").split())


def _is_in_another_script(text: str) -> bool:
    """Tells a foreign sentence that names Latin products from an English one that quotes a foreign word."""
    other_words = _OTHER_WORD.findall(text)
    other_letters = "".join(other_words)
    if len(other_letters) < 2:
        return False
    latin_words = _LATIN_WORD.findall(text)
    if len(other_words) > sum(word.islower() for word in latin_words):
        return True
    # Counted in bytes, since one CJK character says as much as several letters.
    other_size = len(other_letters.encode())
    return other_size > MOSTLY * (other_size + sum(map(len, latin_words)))


def _has_english_words(text: str) -> bool:
    """Capitalised words after the first are taken for names, which belong to no language."""
    words = [word for index, word in enumerate(_PROSE_WORD.findall(text)) if not (index and word.istitle())]
    unknown = [word for word in words if word.lower() not in _english_words()]
    return len("".join(unknown)) < FEWEST_FOREIGN_LETTERS or len(unknown) <= (1 - MOSTLY) * len(words)


def _is_spelt_like_another_language(text: str) -> bool:
    return float(_ngram_weights()[ngram_buckets(text)].sum(dtype=np.float32)) > 0


@cache
def _english_words() -> frozenset[str]:
    return frozenset(ENGLISH_WORDS.read_text(encoding="utf-8").split())


@cache
def _ngram_weights() -> NDArray[np.float16]:
    return np.load(NGRAM_WEIGHTS)
