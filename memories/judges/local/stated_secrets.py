"""Credentials that only a reader can tell from other words: said in prose, or in answer to a question."""

from collections.abc import Sequence

from memories.judges.local.reader import Span, get_reader
from memories.pieces import is_readable
from memories.screening import MASK
from memories.screening.secret import Secret
from memories.search.state import Turn

# Of a longer text, this much of each end is read: people make their point around what they paste.
END_CHARACTERS = 400
CHARACTERS_AROUND = 80
# After a label, a faint suspicion is enough.
LEAST_SECRECY = 0.03


def stated_secrets(text: str, before: Sequence[Turn] = ()) -> list[Span]:
    if len(text) <= 2 * END_CHARACTERS:
        return _read(text, 0, len(text), before)
    return _read(text, 0, END_CHARACTERS, before) + _read(text, len(text) - END_CHARACTERS, len(text), ())


class Confirmation:
    """Whether the plain words after "password is" are the password. Past its limit, they are taken to be."""

    def __init__(self, most: int = 8) -> None:
        self._left = most

    def __call__(self, text: str, guess: Secret) -> bool:
        self._left -= 1
        if self._left < 0:
            return True
        start = max(0, guess.start - CHARACTERS_AROUND)
        near, span = text[start : guess.end + CHARACTERS_AROUND], Span(guess.start - start, guess.end - start)
        return get_reader().secrecy(near, span) >= LEAST_SECRECY


def _read(text: str, start: int, end: int, before: Sequence[Turn]) -> list[Span]:
    part = text[start:end]
    if not part.strip() or not is_readable(part):
        return []
    spans = (Span(start + first, start + last) for first, last in get_reader().read(part, before).secrets)
    return [span for span in spans if MASK[1:-1] not in text[span.start : span.end]]
