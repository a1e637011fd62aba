"""Words and their search terms, in any script."""

import re
import threading
import unicodedata
from zlib import crc32

from Stemmer import Stemmer

# Thai, Lao, Myanmar, Khmer, kana and Han.
WITHOUT_SPACES = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# With Hangul: a run of these letters holds several words or particles.
UNSPACED = f"{WITHOUT_SPACES}\uac00-\ud7af"
PUNCTUATION = r"!-/:-@\[-`{-~¡«»¿،؟।\u2010-\u2027\u3001-\u303f\uff01-\uff0f\uff1a-\uff20"
# The letters of "klm4821" are a word of their own, as they are in "KLM-4821".
_CODE_LETTERS = r"[A-Za-z]{2,12}(?=\d{2,12}\b)"
_WORD = re.compile(rf"[{UNSPACED}]{{1,12}}|{_CODE_LETTERS}|[^\s{PUNCTUATION}{UNSPACED}]{{1,40}}|\S")
_LETTER = rf"[^\s{PUNCTUATION}{WITHOUT_SPACES}]"
_INSIDE_WORD = re.compile(
    rf"(?<={_LETTER})['’-]?{_LETTER}|(?<={_LETTER}['’-]){_LETTER}|(?<=\d)[.,:]\d|(?<=\d[.,:])\d"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SYLLABLE = re.compile("[\u3400-\u9fff\uac00-\ud7af]")  # one of these can be a whole word
_ACCENTS = re.compile("[\u0300-\u036f]")
_LAST_LATIN = "\u024f"
# A word alone shows its script but not its language, so each script has the stemmer of its largest one.
_STEMMERS = {"LATIN": "english", "CYRILLIC": "russian", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

STOP_WORDS = frozenset(
    """a about after all also am an and any are aren as at be because been before being both but by can could
    couldn d did didn do does doesn doing don during each for from had has hasn have haven having he her here
    hers herself him himself his how i if in into is isn it its itself just ll m me might mine must my myself
    no nor not of off on onto or our ours out over re s shall she should so some such t than that the their
    theirs them themselves then there these they this those to too up us ve very was wasn we were weren what
    when where which while who whom whose why will with would wouldn you your yours yourself""".split()  # noqa: SIM905
)

_thread = threading.local()


def split_words(text: str) -> list[str]:
    """Words and single punctuation marks, in order."""
    return _WORD.findall(text.encode(errors="replace").decode())


def continues_word(text: str, at: int) -> bool:
    """Whether a cut before this place would part a word, a contraction or a figure."""
    return _INSIDE_WORD.match(text, at) is not None


def is_content(word: str) -> bool:
    is_acronym = len(word) > 1 and word.isupper()
    return is_acronym or (word.lower() not in STOP_WORDS and any(map(str.isalnum, word)))


def is_latin(word: str) -> bool:
    return word[0] <= _LAST_LATIN


def terms(word: str) -> list[int]:
    """Hashes of a word's stem or, in a script without a stemmer, of its character n-grams."""
    word = unicodedata.normalize("NFKC", word).casefold()
    if _UNSPACED.match(word):
        parts = _ngrams(word, 2) + _SYLLABLE.findall(word)
    elif is_latin(word):
        parts = [stem(without_accents(word), "english")]
    elif language := _STEMMERS.get(unicodedata.name(word[0], "").partition(" ")[0]):
        parts = [without_accents(stem(word, language))]
    else:
        parts = _ngrams(f" {without_accents(word)} ", 4)
    return [crc32(part.encode()) for part in parts]


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))) or word


def _ngrams(word: str, size: int) -> list[str]:
    return [word[start : start + size] for start in range(max(1, len(word) - size + 1))]


def stem(word: str, language: str) -> str:
    # A stemmer must not be shared between threads. Its cache is off: it would hold forgotten words.
    if not hasattr(_thread, language):
        setattr(_thread, language, Stemmer(language, 0))
    return getattr(_thread, language).stemWord(word)
