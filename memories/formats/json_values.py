"""Splits text into JSON values: one document, several in a row, or one a line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from memories.errors import InvalidInput, LimitExceeded
from memories.formats.lines import lines_of
from memories.formats.records import MAX_RECORDS, Skipped
from memories.formats.rows import JSON_DECODER, FilePlace

# A few lines of title or comment may stand above the JSON. A code fence or a bullet would mean Markdown.
TITLE_LINES = r"(?:\s*+(?!```|[-*+] )[^\r\n]{1,200}+[\r\n]){0,3}?"
# A single quote counts too, so that a printed Python dict gets an error instead of becoming a fact.
OBJECT_OR_ARRAY = r"""\{\s*+["'}]|\[\s*+(?:[{"']|\]\s*+\Z)"""
JSON_START = re.compile(rf"{TITLE_LINES}\s*+(?P<value>{OBJECT_OR_ARRAY})")
BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
LINES_SEARCHED = 20
# Decoded, "{}," takes twenty times its size, so what is decoded at once is limited by its items.
MAX_ITEMS = 2_000_000
FIRST_WINDOW = 1_024
TOO_MANY_ITEMS = f"A JSON object may hold {MAX_ITEMS:,} values. Split it, or write one record a line."
TOO_MANY_RECORDS = f"An import may hold {MAX_RECORDS:,} records. Split the file."


@dataclass(frozen=True)
class LongArray:
    """A file's outermost array, decoded an element at a time."""

    text: str
    start: int

    def __iter__(self) -> Iterator[Any]:
        position = self.start + 1
        try:
            while not self.text.startswith("]", position := _past_gap(self.text, position)):
                value, position = _decode(self.text, position)
                yield value
            if _past_gap(self.text, position + 1) < len(self.text):
                raise json.JSONDecodeError("More follows the array", self.text, position + 1)
        except (ValueError, RecursionError) as error:
            raise _not_json(error) from None


def find_json(text: str) -> int | None:
    """The offset at which JSON starts. None if this text is something else."""
    start = JSON_START.match(text)
    return start.start("value") if start else None


def read_values(text: str, start: int, place: FilePlace) -> Iterator[tuple[FilePlace, Any]]:
    """Each value with its place. A damaged line comes back as a `Skipped`; a damaged document is an error."""
    if text[start] == "[" and _items(text) > MAX_RECORDS:
        # Counted before any becomes a record, so that a refusal takes no memory.
        if sum(1 for _ in islice(LongArray(text, start), MAX_RECORDS + 1)) > MAX_RECORDS:
            raise LimitExceeded(TOO_MANY_RECORDS)
        yield place, LongArray(text, start)
        return
    with suppress(ValueError, RecursionError):
        value, end = _decode(text, start)
        if _past_gap(text, end) == len(text):
            yield place, value
            return
    if text[start] == "{" and _has_one_value_a_line(text, start):
        check_line_count(text)
        yield from _line_values(text, start, place)
        return
    try:
        for number, value in enumerate(_values(text, start), 1):
            yield place.at(f"document {number}"), value
    except (ValueError, RecursionError) as error:
        raise _not_json(error) from None


def check_line_count(text: str) -> None:
    """Refuse a file with a record a line before any of it is parsed. One line may be a header."""
    if max(text.count("\n"), text.count("\r")) > MAX_RECORDS + 1:
        raise LimitExceeded(TOO_MANY_RECORDS)


def _not_json(error: Exception) -> InvalidInput:
    at = f" at line {error.lineno}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return InvalidInput(f"The file is not valid JSON{at}: {_cause(error)}.")


def _items(text: str) -> int:
    """No fewer than the values that it holds."""
    return text.count(",") + text.count("{") + text.count("[")


def _past_gap(text: str, position: int) -> int:
    gap = BETWEEN_VALUES.match(text, position)
    return gap.end() if gap else position


def _decode(text: str, start: int) -> tuple[Any, int]:
    """The value at `start` and its end. It is looked for in ever larger windows, each counted first."""
    size = FIRST_WINDOW
    while True:
        window = text[start : start + size]
        if len(window) > MAX_ITEMS and _items(window) > MAX_ITEMS:
            raise LimitExceeded(TOO_MANY_ITEMS)
        try:
            value, end = JSON_DECODER.raw_decode(window)
            return value, start + end
        except json.JSONDecodeError as error:
            may_be_cut = error.msg.startswith("Unterminated") or error.pos > size - FIRST_WINDOW // 2
            if start + size >= len(text) or not may_be_cut:
                raise json.JSONDecodeError(error.msg, text, start + error.pos) from None
        size *= 2


def _values(text: str, position: int = 0) -> Iterator[Any]:
    while (position := _past_gap(text, position)) < len(text):
        value, position = _decode(text, position)
        yield value


def _has_one_value_a_line(text: str, start: int) -> bool:
    lines = [line for line in islice(lines_of(text, start), LINES_SEARCHED) if not line.isspace()]
    whole = (line.startswith("{") and line.rstrip(" \t\r\n,").endswith("}") for line in lines)
    opens_a_document = lines[0].rstrip().endswith(("[", "{"))
    return len(lines) > 1 and any(whole) and not opens_a_document


def _line_values(text: str, start: int, place: FilePlace) -> Iterator[tuple[FilePlace, Any]]:
    first = len(text[:start].splitlines()) + 1
    for number, line in enumerate(lines_of(text, start), first):
        if line.isspace():
            continue
        here = place.at(f"line {number}")
        try:
            for value in _values(line):
                yield here, value
        except (ValueError, RecursionError) as error:
            yield here, Skipped(here.where, f"It is not valid JSON: {_cause(error)}.")


def _cause(error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "It is nested too deep, or holds a number too long to read"
    comma_before = error.doc[max(0, error.pos - 200) : error.pos].rstrip().endswith(",")
    # Python 3.13 and later point at the comma, and name it.
    if "trailing comma" in error.msg or (comma_before and error.doc.startswith(("]", "}"), error.pos)):
        return "A comma follows the last item"
    return error.msg.removesuffix(" at").removesuffix(" starting")
