"""Reading a text's words through its escapes, markup, letter case and Unicode form."""

import html
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from urllib.parse import unquote

import regex

Span = tuple[int, int]

STOP = "."

_HEX = "[0-9a-fA-F]"
# JSON held in a string of JSON doubles its backslashes.
_ESCAPE = (
    rf"\\{{1,8}}(?:u[dD][89abAB]{_HEX}{{2}}\\{{1,8}}u{_HEX}{{4}}|u{_HEX}{{4}}|U{_HEX}{{8}}|x{_HEX}{{2}}|[nrt\"'/*_])"
    rf"|&#?\w{{1,8}};|%[0-7]{_HEX}|%[c-fC-F]{_HEX}(?:%[89abAB]{_HEX}){{1,3}}"
)
_ESCAPES = re.compile(_ESCAPE)
_TAG = r"</?[a-zA-Z][^<>]{0,300}>|\]\([^\s()]{1,500}\)"
_TAGS, _ESCAPES_AND_TAGS = re.compile(_TAG), re.compile(f"{_ESCAPE}|{_TAG}")
_BREAKING_TAG = re.compile(r"</?(?:br|p|div|li|t[dhr]|h\d)\b", re.I)

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
# Emphasis, apostrophes and invisible characters may stand inside a word.
_INSIDE = r"[*~`'’\p{Cf}]"
_WORD = regex.compile(
    rf"{_LETTER}++(?:(?:{_INSIDE}{{1,3}}|(?<=\d)[.,:](?=\d)){_LETTER}++)*+(?:[#+]++(?!\w))?"
    rf"|[{_UNSPACED}\p{{So}}]\p{{M}}*+|[。！？]++|(?<![.!?…؟।])[.!?…؟।]++(?!\w)",
    regex.V1,
)
_IGNORED = regex.compile(rf"{_INSIDE}|\p{{Variation_Selector}}")
_STOPS = frozenset(".!?…؟।。！？")
_SENTENCE_BREAK = re.compile(r"[\n\r\u2028\u2029]")
_CLAUSE_BREAK = re.compile(r"[\n\r\u2028\u2029,;:\"“”«»()\[\]{}|—–،、，；：]|\s-\s")


def unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda match: _meaning(match[0]), text)


def roughly_folded(text: str) -> str:
    """Much quicker than `Folded`, and holds each of its words, unless a tag splits the word."""
    text = unescaped(text)
    return _fold(text) if not text.isascii() else text.lower().translate(_ASCII_INSIDE)


_ASCII_INSIDE = str.maketrans("", "", "*~`'")


def word_count(words: Iterable[str]) -> float:
    """A letter of a script without spaces is about half of a word."""
    return sum(1 if len(word) > 1 or word.isascii() else 0.5 for word in words if word != STOP)


def _fold(text: str) -> str:
    return _IGNORED.sub("", unicodedata.normalize("NFKC", text).casefold())


def _meaning(escape: str) -> str:
    match escape[0]:
        case "&":
            return html.unescape(escape)
        case "%":
            return unquote(escape)
        case "<" | "]":
            return "\n" if _BREAKING_TAG.match(escape) else ""
    codes = [code for code in escape.split("\\") if code]
    if len(codes[0]) == 1:
        return {"n": "\n", "r": "\r", "t": "\t"}.get(codes[0], codes[0])
    width = "utf-16-be" if codes[0][0] == "u" else "latin-1" if codes[0][0] == "x" else "utf-32-be"
    return bytes.fromhex("".join(code[1:] for code in codes)).decode(width, errors="replace")


class Folded:
    """A text as a row of words. In a script without spaces each letter is a word, and so is a full stop."""

    def __init__(self, text: str, *, without_tags: bool = True) -> None:
        pieces, self._ends, self._written_ends = [], [0], [0]
        for match in (_ESCAPES_AND_TAGS if without_tags else _ESCAPES).finditer(text):
            pieces.append(text[self._written_ends[-1] : match.start()] + _meaning(match[0]))
            self._ends.append(self._ends[-1] + len(pieces[-1]))
            self._written_ends.append(match.end())
        self._text = "".join(pieces) + text[self._written_ends[-1] :]
        written = _WORD.findall(self._text)
        folded = {word: STOP if word[0] in _STOPS else _fold(word).replace(" ", "") for word in set(written)}
        self.words = [*map(folded.__getitem__, written)]

    @classmethod
    def readings(cls, text: str) -> list["Folded"]:
        """A tag may stand between the words that are sought, or hold them."""
        return [cls(text), cls(text, without_tags=False)] if _TAGS.search(text) else [cls(text)]

    @property
    def phrase(self) -> tuple[str, ...]:
        """Its words, without a stop at either end."""
        return tuple(" ".join(self.words).strip(f"{STOP} ").split())

    def places_of(self, phrase: tuple[str, ...]) -> Iterator[Span]:
        """The number of the first word of each occurrence, and of the word after it."""
        sought, at = f" {' '.join(phrase)} ", 0
        while (at := self._joined.find(sought, at)) >= 0:
            first = bisect_left(self._starts, at)
            yield first, first + len(phrase)
            at += len(sought) - 1

    def written(self, first: int, stop: int) -> Span:
        """Where these words stand in the text as it was given."""
        return self._written_at(self._spans[first][0]), self._written_at(self._spans[stop - 1][1])

    def breaks_sentence(self, before: int) -> bool:
        return self._breaks(before, _SENTENCE_BREAK)

    def breaks_clause(self, before: int) -> bool:
        return self._breaks(before, _CLAUSE_BREAK)

    def _breaks(self, before: int, mark: re.Pattern[str]) -> bool:
        if not 0 < before < len(self.words) or STOP in self.words[before - 1 : before + 1]:
            return True
        return bool(mark.search(self._text, self._spans[before - 1][1], self._spans[before][0]))

    def _written_at(self, at: int) -> int:
        after = bisect_left(self._ends, at)
        if after < len(self._ends) and self._ends[after] == at:
            return self._written_ends[after]
        return self._written_ends[after - 1] + at - self._ends[after - 1]

    @cached_property
    def _joined(self) -> str:
        return f" {' '.join(self.words)} "

    @cached_property
    def _starts(self) -> list[int]:
        return [*accumulate((len(word) + 1 for word in self.words), initial=0)]

    @cached_property
    def _spans(self) -> list[Span]:
        return [match.span() for match in _WORD.finditer(self._text)]
