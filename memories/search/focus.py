"""Which parts of a state to search for, and how much each counts."""

import re
from itertools import islice
from typing import Any

from memories.search.state import UNKNOWN, USER, Turn, latest_turns, split_sentences
from memories.words import is_content, split_words, terms

MAIN, SECONDARY, BACKGROUND = 1.0, 0.85, 0.6
RECENT_TURNS = 64
SHORT_CHARACTERS = 200
END_CHARACTERS = 2000
FEW_TERMS = 3

_UNSPOKEN_ROLES = {"system", "developer", "tool", "function", "observation"}
_SPEAKER = re.compile(r"^(\w[\w .-]{0,24}): ", re.M)
_REQUEST = re.compile(
    r"[?？؟]\W{0,3}$|^(?:(?:anyway|now|so|also|ok),? )?(?:please|(?:can|could|would|will) you|i (?:need|want)"
    r"|what|where|which|how|recommend|suggest|help|find|tell|give|write|draft|plan|book|show|remind)\b",
    re.I,
)
_REFERS_BACK = re.compile(
    r"^(?:and|but|or|(?:what|how) about)\b"
    r"|\b(?:it|its|that|those|these|them|they|he|she|him|her|his|their|ones?|else|others?|another"
    r"|again|instead|same)\b|\b(?:this|there)\W{0,3}$",
    re.I,
)
_FILLER = re.compile(
    r"yes|yeah|yep|ok|okay|sure|please|thanks?|great|good|sounds|tell|more|go|ahead|continue|ones?|else"
    r"|others?|another|again|instead|same|anything|ideas?|options?|suggestions?|recommend(?:ations?)?|suggest",
    re.I,
)


def parts_to_search(state: Any) -> dict[str, float]:
    """The user's latest turn and any reply to it. Earlier turns help only if it cannot stand alone."""
    turns = list(islice(latest_turns(state), RECENT_TURNS))
    turns = [turn for turn in turns if turn.role not in _UNSPOKEN_ROLES] or turns
    if not turns:
        return {}
    at = next((at for at, turn in enumerate(turns) if turn.role == USER), None)
    if at is None:
        at, turns = 0, _named_turns(turns[0].text) + turns[1:]
    latest = turns[at].text.strip()
    found = _parts_of_turn(latest)
    if at:
        found.setdefault(_main_part(turns[0]), BACKGROUND)
    if turns[at + 1 :] and _is_elliptical(latest):
        weight = SECONDARY if _substance(latest) <= 1 else BACKGROUND
        for earlier in _context(turns[at + 1 :]):
            found.setdefault(f"{_main_part(earlier)} {latest}", weight)
    return found


def _named_turns(text: str) -> list[Turn]:
    """The last turns of a transcript between named people, newest first. Any other text is one turn."""
    _, *pieces = _SPEAKER.split(text[-4 * END_CHARACTERS :])
    speakers, said = pieces[::2], pieces[1::2]
    turns = [Turn(UNKNOWN, words) for words in reversed(said) if words.strip()]
    return turns if turns and len(set(speakers)) < len(speakers) else [Turn(UNKNOWN, text)]


def _context(earlier: list[Turn]) -> list[Turn]:
    """The turn before, and the user's last turn that names its subject."""
    whole = (turn for turn in earlier if turn.role in (USER, UNKNOWN) and not _is_elliptical(turn.text))
    return [earlier[0], *islice(whole, 1)]


def _main_part(turn: Turn) -> str:
    return next(iter(_parts_of_turn(turn.text.strip())))


def _parts_of_turn(text: str) -> dict[str, float]:
    """A short turn whole. Of a long one, its request first and then its ends, where requests are made."""
    if len(text) <= SHORT_CHARACTERS and "\n" not in text:
        return {text: MAIN}
    ends = text if len(text) <= 2 * END_CHARACTERS else f"{text[:END_CHARACTERS]}\n{text[-END_CHARACTERS:]}"
    sentences = split_sentences(ends)
    last = len(sentences) - 1
    ends_first = (
        at for at in (last, last - 1, last - 2, 0, 1, 2, *range(last - 3, 2, -1)) if 0 <= at <= last
    )
    request = next((at for at in ends_first if _REQUEST.search(sentences[at])), None)
    parts = {_standalone(sentences, last if request is None else request): MAIN}
    parts.setdefault(_standalone(sentences, last), SECONDARY)
    if len(text) <= 2 * SHORT_CHARACTERS:
        parts.setdefault(text, SECONDARY)
    else:
        parts.setdefault(_standalone(sentences, 0), SECONDARY if request is None else BACKGROUND)
    return parts


def _standalone(sentences: list[str], at: int) -> str:
    """A sentence, with its neighbour if it says too little by itself."""
    if not _is_elliptical(sentences[at]):
        return sentences[at]
    start = max(0, at - 1)
    return " ".join(sentences[start : start + 2])


def _is_elliptical(text: str) -> bool:
    if len(text) > SHORT_CHARACTERS:
        return False
    substance = _substance(text)
    return substance == 0 or (substance <= FEW_TERMS and _REFERS_BACK.search(text) is not None)


def _substance(text: str) -> int:
    return sum(
        len(terms(word)) for word in split_words(text) if is_content(word) and not _FILLER.fullmatch(word)
    )
