"""The vocabulary that the packaged models share, and how a text is cut into its pieces."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor

WEIGHTS = Path(__file__).parent / "weights"
VOCABULARY_FILE = "vocabulary.model"
UNKNOWN, START, END = 0, 1, 2


class Pieces(NamedTuple):
    ids: list[int]
    # Where each piece stands in the text, with the white space before it.
    places: list[tuple[int, int]]


@cache
def vocabulary() -> SentencePieceProcessor:
    return SentencePieceProcessor.from_proto((WEIGHTS / VOCABULARY_FILE).read_bytes())


def split_pieces(text: str) -> Pieces:
    # A lone surrogate has no UTF-8 form. One question mark replaces it, so places stay right.
    text = text.encode(errors="replace").decode()
    # A text in capitals would be spelt out nearly letter by letter.
    if text.isupper() and len(lowered := text.lower()) == len(text):
        text = lowered
    found = vocabulary().encode(text, return_type="offset_mapping")
    return Pieces(found["ids"], found["offsets"])


def readable_share(text: str) -> float:
    """How many of the text's letters are in a script that the models read, from 0 to 1."""
    if text.isascii():
        return 1.0
    ids, places = split_pieces(text)
    unknown = "".join(
        text[start:end] for id_, (start, end) in zip(ids, places, strict=True) if id_ == UNKNOWN
    )
    return 1 - sum(map(str.isalpha, unknown)) / max(1, sum(map(str.isalpha, text)))


def is_readable(text: str) -> bool:
    return readable_share(text) >= 0.5
