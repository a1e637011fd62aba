"""Splits text into JSON values: one document, several in a row, or one a line."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from memories.errors import InvalidInput
from memories.formats.lines import lines_of
from memories.formats.records import Skipped
from memories.formats.rows import JSON_DECODER, Place

# A few lines of title or comment may stand above the JSON. A code fence or a bullet would mean Markdown.
TITLE_LINES = r"(?:\s*+(?!```|[-*+] )[^\r\n]{1,200}+[\r\n]){0,3}?"
# A single quote counts too, so that a printed Python dict gets an error instead of becoming a fact.
OBJECT_OR_ARRAY = r"""\{\s*+["'}]|\[\s*+(?:[{"']|\]\s*+\Z)"""
JSON_START = re.compile(rf"{TITLE_LINES}\s*+(?P<value>{OBJECT_OR_ARRAY})")
BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
LINES_SEARCHED = 20


def find_json(text: str) -> int | None:
    """The offset at which JSON starts. None if this text is something else."""
    start = JSON_START.match(text)
    return start.start("value") if start else None


def read_values(text: str, start: int, place: Place) -> Iterator[tuple[Place, Any]]:
    """Each value with its place. A damaged line comes back as a `Skipped`; a damaged document is an error."""
    with suppress(ValueError, RecursionError):
        value, end = JSON_DECODER.raw_decode(text, start)
        if not text[end:].strip():
            yield place, value
            return
    if text[start] == "{" and _has_one_value_a_line(text, start):
        yield from _line_values(text, start, place)
        return
    try:
        for number, value in enumerate(_values(text, start), 1):
            yield place.at(f"document {number}"), value
    except json.JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}"
        raise InvalidInput(f"The file is not valid JSON at {position}: {_cause(error)}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"The file is not valid JSON: {_cause(error)}.") from None


def _values(text: str, position: int = 0) -> Iterator[Any]:
    while (gap := BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        value, position = JSON_DECODER.raw_decode(text, gap.end())
        yield value


def _has_one_value_a_line(text: str, start: int) -> bool:
    lines = [line for line in islice(lines_of(text, start), LINES_SEARCHED) if not line.isspace()]
    whole = (line.startswith("{") and line.rstrip(" \t\r\n,").endswith("}") for line in lines)
    opens_a_document = lines[0].rstrip().endswith(("[", "{"))
    return len(lines) > 1 and any(whole) and not opens_a_document


def _line_values(text: str, start: int, place: Place) -> Iterator[tuple[Place, Any]]:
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
    if comma_before and error.doc.startswith(("]", "}"), error.pos):
        return "A comma follows the last item"
    return error.msg.removesuffix(" at").removesuffix(" starting")
