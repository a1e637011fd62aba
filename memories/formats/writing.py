"""The export formats. Each writer takes records as the API shows them, and yields bytes as it goes."""

import csv
import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

import orjson

from memories.formats.dates import UNIX_EPOCH
from memories.formats.records import EXPORT_FORMAT, EXPORT_VERSION
from memories.formats.tables import EXPORT_COLUMNS, guard_formula
from memories.quotations import with_lead_in


def write_jsonl(records: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    """It names no export time, so the same data always gives the same bytes."""
    yield _json({"format": EXPORT_FORMAT, "version": EXPORT_VERSION}) + b"\n"
    for record in records:
        yield _json(record) + b"\n"
    yield _json({"type": "end"}) + b"\n"


def write_jev_memory(facts: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    yield b"["
    for number, fact in enumerate(facts):
        record = {
            "id": fact["id"],
            "text": with_lead_in(fact["lead_in"], fact["text"]),
            "createdAt": _milliseconds(fact["created_at"]),
            "updatedAt": _milliseconds(fact["updated_at"]),
            "pinned": fact["pinned"],
            "metadata": fact["metadata"],
        }
        yield (b",\n" if number else b"\n") + _json(record)
    yield b"\n]\n"


def write_csv(facts: Iterable[dict[str, Any]]) -> Iterator[bytes]:
    writer = csv.writer(_Echo(), quoting=csv.QUOTE_ALL)
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    yield writer.writerow(EXPORT_COLUMNS).encode("utf-8-sig")
    for fact in facts:
        yield writer.writerow(guard_formula(_cell(fact[column])) for column in EXPORT_COLUMNS).encode()


class _Echo:
    """Makes `writerow` return its line."""

    def write(self, line: str) -> str:
        return line


def _cell(value: object) -> str:
    if value in (None, [], {}):
        return ""
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str).strip('"')


def _json(record: dict[str, Any]) -> bytes:
    return orjson.dumps(record, option=orjson.OPT_UTC_Z)


def _milliseconds(moment: datetime) -> int:
    return (moment - UNIX_EPOCH) // timedelta(milliseconds=1)
