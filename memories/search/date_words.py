"""Finding "last week" or "March" in the languages that we judge, with dateparser's CLDR data.

dateparser's own search must first guess the language, and takes far longer than a whole select.
"""

import re
import unicodedata
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from memories.words import PUNCTUATION, UNSPACED, is_latin, stem, without_accents

# Each with its Snowball stemmer, if it has one.
LANGUAGES = {
    **{"ar": "arabic", "de": "german", "en": "english", "es": "spanish", "fr": "french", "hi": "hindi"},
    **{"id": "indonesian", "it": "italian", "pt": "portuguese", "ru": "russian"},
    **dict.fromkeys(("ja", "ko", "zh"), ""),
}
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
# CLDR lists each language's formal words only.
EVERYDAY = {
    "ar": {"1 year ago": ["العام الماضي"]},
    "hi": {"1 week ago": ["पिछले हफ्ते", "पिछले हफ़्ते"], "1 month ago": ["पिछले महीने"]},
    "it": {"1 week ago": ["scorsa settimana"], "1 month ago": ["scorso mese"], "1 year ago": ["scorso anno"]},
    "zh": {"1 week ago": ["上星期", "上个星期"]},
}
LONGEST_PHRASE = 6
SHORTEST_LATIN_MONTH = 4  # a shorter name is often another word too, as "mai" is in Italian
ANY_COUNT = "#"
_TOKEN = re.compile(rf"\d{{1,4}}|[{UNSPACED}々]|[^\s\d{PUNCTUATION}{UNSPACED}]+")
_MEANING = re.compile(r"(\d+|\\1) (day|week|month|year) ago")
_ONE_WORD = re.compile(r"[\w()|]+")  # a number's name, perhaps with a choice of endings
_COUNT_GROUP = re.compile(r"\(\\d[^()]*\)")


class Ago(NamedTuple):
    words: int
    times: int
    unit: str
    start: int
    end: int


class Language:
    def __init__(self, code: str) -> None:
        info: dict[str, Any] = import_module(f"dateparser.data.date_translation_data.{code}").info
        self._stemmer = LANGUAGES[code]
        rewrites = (pair for rule in info.get("simplifications", ()) for pair in rule.items())
        self._numbers = [
            (re.compile(word), int(value))
            for word, value in rewrites
            if str(value).isdigit() and _ONE_WORD.fullmatch(word)
        ]
        self._phrases: dict[tuple[str, ...], tuple[str, str]] = {}
        for listed in (info["relative-type"], info["relative-type-regex"], EVERYDAY.get(code, {})):
            for meaning, phrases in listed.items():
                if found := _MEANING.fullmatch(meaning):
                    for phrase in phrases:
                        self._learn(phrase, found[1], found[2])
        self.months = {
            tuple(map(_month_key, _TOKEN.findall(name.lower()))): number
            for number, month in enumerate(MONTHS, 1)
            for name in info[month]
            if code != "en"
        }

    def _learn(self, phrase: str, times: str, unit: str) -> None:
        key = tuple(map(self._key, _TOKEN.findall(_COUNT_GROUP.sub(" 1 ", phrase).lower())))
        self._phrases[key] = times, unit
        if len(key) > 2 and times.isdigit() and self._stemmer:
            self._phrases.setdefault(key[1:], (times, unit))  # without its article or preposition

    def _number(self, token: str) -> int | None:
        if token.isdecimal():
            return int(token)
        if len(token) == 1 and token.isnumeric():
            return int(unicodedata.numeric(token))
        return next((value for word, value in self._numbers if word.fullmatch(token)), None)

    def _key(self, token: str) -> str:
        if self._number(token) is not None:
            return ANY_COUNT
        return without_accents(stem(token, self._stemmer)) if self._stemmer else token

    def phrases_in(self, tokens: list[re.Match[str]]) -> list[Ago]:
        words = [token[0].lower() for token in tokens]
        keys, found = tuple(map(self._key, words)), []
        for start in range(len(keys)):
            for end in range(start + 1, min(start + LONGEST_PHRASE, len(keys)) + 1):
                if meaning := self._phrases.get(keys[start:end]):
                    times, unit = meaning
                    said = next(filter(None, map(self._number, words[start:end])), 0)
                    span = tokens[start].start(), tokens[end - 1].end()
                    found.append(Ago(end - start, int(times) if times.isdigit() else said, unit, *span))
        return found


@cache
def languages() -> list[Language]:
    return [Language(code) for code in LANGUAGES]


def find_ago(text: str) -> Ago | None:
    """The longest phrase that counts back from now."""
    tokens = list(_TOKEN.finditer(text))
    found = (ago for language in languages() for ago in language.phrases_in(tokens))
    return max(found, key=lambda ago: (ago.times > 0, ago.words), default=None)


def find_month(text: str) -> int | None:
    words = _TOKEN.findall(text.lower())
    keys = tuple(map(_month_key, words))
    for start, word in enumerate(words):
        is_beside_number = any(map(str.isdecimal, words[max(0, start - 1) : start + 3]))
        if word.isascii() and len(word) < SHORTEST_LATIN_MONTH and not is_beside_number:
            continue
        for name in (keys[start : start + 3], keys[start : start + 2], keys[start : start + 1]):
            if month := next(filter(None, (language.months.get(name) for language in languages())), None):
                return month
    return None


def _month_key(word: str) -> str:
    """Of these languages, only Russian declines the names of months."""
    return word if is_latin(word) else stem(word, "russian")
