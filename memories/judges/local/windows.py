"""A message and the turns before it, laid out as the reader's model takes them."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from memories.pieces import END, START, split_pieces
from memories.search.state import USER, Turn

TURNS_BEFORE = 2
PIECES_OF_A_TURN = 40
CHARACTERS_OF_A_TURN = 400
WINDOW = 160
OVERLAP = 32
OPENING, ENDING = 32, 16
# Of a longer message, only this much of each end is read.
FIRST_CHARACTERS, LAST_CHARACTERS = 8_000, 2_000


class Segment(IntEnum):
    MESSAGE = 0
    LINE_START = 1
    USER_TURN = 2
    OTHER_TURN = 3
    MESSAGE_ENDS = 4


class Piece(NamedTuple):
    id: int
    segment: Segment
    turn: int  # an index into the layout's texts
    start: int
    end: int


class Window(NamedTuple):
    """One run of the model. `answers` are the places in it whose outputs count."""

    ids: list[int]
    segments: list[int]
    answers: list[int]


class Layout(NamedTuple):
    """The windows' answers, in order, are for `pieces`. The last of `texts` is the message."""

    texts: list[str]
    pieces: list[Piece]
    windows: list[Window]


def lay_out(text: str, before: Sequence[Turn] = ()) -> Layout:
    turns = before[-TURNS_BEFORE:]
    earlier = [_end_of_turn(turn, at) for at, turn in enumerate(turns)]
    message = _message(text, len(turns))
    windows = [_window(earlier, message[:WINDOW], _answered(0, len(message)), answers_context=True)]
    # The request that shows a text to be pasted is at one end of the message, so each window sees both.
    ends = [[p._replace(segment=Segment.MESSAGE_ENDS) for p in end] for end in _ends(message)]
    windows += [
        _window(ends, message[start : start + WINDOW], _answered(start, len(message)), answers_context=False)
        for start in range(WINDOW - OVERLAP, len(message) - OVERLAP, WINDOW - OVERLAP)
    ]
    pieces = [piece for part in (*earlier, message) for piece in part]
    return Layout([*(turn.text for turn in turns), text], pieces, windows)


def _ends(message: list[Piece]) -> list[list[Piece]]:
    return [message[:OPENING], message[-ENDING:]]


def _answered(start: int, length: int) -> range:
    """Where two windows overlap, each answers for the half nearer to its own middle."""
    is_last = start + WINDOW >= length
    return range(OVERLAP // 2 if start else 0, length - start if is_last else WINDOW - OVERLAP // 2)


def _window(
    context: list[list[Piece]], body: list[Piece], answered: range, *, answers_context: bool
) -> Window:
    ids, segments, answers = [START], [Segment.MESSAGE], list[int]()
    for part in (*context, body):
        if part is body or answers_context:
            answers += [len(ids) + at for at in (answered if part is body else range(len(part)))]
        ids += [*(piece.id for piece in part), END]
        segments += [*(piece.segment for piece in part), Segment.MESSAGE]
    return Window(ids, [*map(int, segments)], answers)


def _end_of_turn(turn: Turn, index: int) -> list[Piece]:
    segment = Segment.USER_TURN if turn.role == USER else Segment.OTHER_TURN
    pieces = _pieces(turn.text, index, max(0, len(turn.text) - CHARACTERS_OF_A_TURN), len(turn.text))
    return [piece._replace(segment=segment) for piece in pieces[-PIECES_OF_A_TURN:]]


def _message(text: str, index: int) -> list[Piece]:
    if len(text) <= FIRST_CHARACTERS + LAST_CHARACTERS:
        return _pieces(text, index, 0, len(text))
    return [
        *_pieces(text, index, 0, FIRST_CHARACTERS),
        *_pieces(text, index, len(text) - LAST_CHARACTERS, len(text)),
    ]


def _pieces(text: str, turn: int, first: int, last: int) -> list[Piece]:
    part = text[first:last]
    ids, places = split_pieces(part)
    return [
        Piece(id_, Segment("\n" in part[start:end]), turn, first + start, first + end)
        for id_, (start, end) in zip(ids, places, strict=True)
    ]
