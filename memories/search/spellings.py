"""The forms under which a text's words are found by a search for words."""

import re
import unicodedata

from memories.words import PUNCTUATION, UNSPACED, split_words, without_accents

LONGEST_BYTES = 64
# "don't" and "KLM-4821" are also found as one word, but a whole sentence without spaces is not.
MOST_JOINED = 3
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_MARK = re.compile(f"[{PUNCTUATION}]")
# People write these in several ways, or leave them out.
_JOINERS = frozenset("'‘’-‐‑–—")


def stored_spellings(text: str) -> set[bytes]:
    spaced, runs = _split(text)
    found = {run[at : at + 2] for run in runs for at in range(len(run))}
    for chunk in spaced:
        parts = _parts(chunk)
        found.update(parts, ["".join(parts)] if 1 < len(parts) <= MOST_JOINED else ())
    return {*map(_encoded, found)}


def wanted_spellings(query: str) -> set[bytes]:
    """A text matches if each of these is the start of one of its stored spellings."""
    spaced, runs = _split(query)
    pairs = (run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1)))
    return {*map(_encoded, [*pairs, *(part for chunk in spaced for part in _parts(chunk))])}


def wanted_marks(query: str) -> set[str]:
    """The punctuation that a text must hold too, so that "C++" does not find every word starting with C."""
    marks = set(_MARK.findall(query))
    return marks - _JOINERS if wanted_spellings(query) else marks


def _split(text: str) -> tuple[list[str], list[str]]:
    """What stands between spaces, and the runs of scripts that are written without them."""
    pieces = _UNSPACED_RUN.split(without_accents(unicodedata.normalize("NFKC", text).casefold()))
    return [chunk for piece in pieces[::2] for chunk in piece.split()], pieces[1::2]


def _parts(chunk: str) -> list[str]:
    return [word for word in split_words(chunk) if not _MARK.match(word)]


def _encoded(word: str) -> bytes:
    return word.encode()[:LONGEST_BYTES]
