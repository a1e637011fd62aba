"""Fits requests into Jev's context: 64k tokens in all, and 32k for the state plus any one question."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from memories.judges.base import State
from memories.judges.jev.questions import Question

# Jev's tokenizer is not published. Three bytes a token errs on the safe side for prose.
REQUEST_BYTES = 64_000 * 3
STATE_AND_QUESTION_BYTES = 32_000 * 3
SMALLEST_STATE_BYTES = 500
SMALLEST_FIELD_BYTES = 50


class Chunk(NamedTuple):
    state: State
    questions: list[Question]


def encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def size(value: object) -> int:
    return len(encode(value))


def plan_chunks(state: State, questions: list[Question], questions_per_call: int) -> Iterator[Chunk]:
    sizes = [size({f"q{questions_per_call}": question}) for question in questions]
    state = latest_part(state, max(STATE_AND_QUESTION_BYTES - max(sizes), SMALLEST_STATE_BYTES))
    room = REQUEST_BYTES - size(state)
    start = used = 0
    for position, needed in enumerate(sizes):
        if position > start and (position - start == questions_per_call or used + needed > room):
            yield Chunk(state, questions[start:position])
            start, used = position, 0
        used += needed
    yield Chunk(state, questions[start:])


def shrink(chunk: Chunk) -> list[Chunk]:
    """Smaller chunks that ask the same questions, or none when it cannot be made smaller."""
    state, questions = chunk
    state_size, middle = size(state), len(questions) // 2
    can_trim = state_size > SMALLEST_STATE_BYTES
    if middle and (not can_trim or size(questions) > state_size):
        return [Chunk(state, questions[:middle]), Chunk(state, questions[middle:])]
    return [Chunk(latest_part(state, state_size // 2), questions)] if can_trim else []


def latest_part(value: Any, limit: int) -> Any:
    """As much of the end of `value` as fits in `limit` bytes of JSON, keeping its shape where it can."""
    if size(value) <= limit:
        return value
    if isinstance(value, str):
        return _latest_text(value, limit)
    if isinstance(value, list) and limit >= SMALLEST_FIELD_BYTES:
        return _latest_items(value, limit)
    if isinstance(value, dict):
        room = limit - size(dict.fromkeys(value, 0))
        if room >= SMALLEST_FIELD_BYTES * len(value):
            return _latest_of_each_field(value, room)
    return _latest_text(encode(value).decode(), limit)


def _latest_text(text: str, limit: int) -> str:
    text = text[-limit:]
    while (needed := size(text)) > limit:
        text = text[len(text) - len(text) * limit // needed :]
    return text


def _latest_items(items: list[Any], limit: int) -> list[Any]:
    kept, room = [], limit - len("[]")
    for item in reversed(items):
        needed = size(item) + len(",")
        if needed > room:
            if room >= SMALLEST_FIELD_BYTES:
                kept.append(latest_part(item, room))
            break
        kept.append(item)
        room -= needed
    return kept[::-1]


def _latest_of_each_field(fields: dict[str, Any], room: int) -> dict[str, Any]:
    """Short fields stay whole, so a long history cannot push out the current turn."""
    trimmed = dict(fields)
    for position, name in enumerate(sorted(fields, key=lambda name: size(fields[name]))):
        trimmed[name] = latest_part(fields[name], room // (len(fields) - position))
        room -= size(trimmed[name])
    return trimmed
