"""Typed access to one row or JSON object, whatever the spelling of its field names."""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from memories import limits
from memories.formats.dates import DateOrder, parse_date
from memories.formats.records import KINDS, STATUSES, FactRecord, Record, Skipped, Unreadable

TEXT_FIELDS = ("text", "memory", "content", "fact")
OWNER_FIELDS = ("user_id", "user", "owner")
PIN_FIELDS = ("pinned", "pin")
TAG_FIELDS = ("tags", "tag", "categories")
CREATED_FIELDS = ("created_at", "created")
OCCURRED_FIELDS = ("occurred_at", "date", "timestamp")
EXPIRY_FIELDS = ("expires_at", "expires")

# Spreadsheets save their two truth values in the language that they run in.
TRUE = "true yes y x 1 wahr vrai verdadero verdadeiro vero waar sant sand sann tosi prawda pravda igaz истина"
FALSE = "false no n 0 falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis ложь"
FLAGS = dict.fromkeys(TRUE.split(), True) | dict.fromkeys(FALSE.split(), False)
NOTHING = re.compile(r"[-–—]?|#?n/?a|nan|nat|none|null|never|unknown", re.IGNORECASE)
# OpenMemory's paused and archived memories stay out of use here, and restorable.
STATUS_NAMES = {status: status for status in STATUSES} | {"paused": "evicted", "archived": "evicted"}


def _finite(number: str) -> float | None:
    """Python writes a missing number as NaN, which is no JSON and which no database would store."""
    return float(number) if math.isfinite(float(number)) else None


JSON_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


@lru_cache(maxsize=512)
def plain(name: str) -> str:
    """`userId`, `User ID` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name[:64])).casefold()


@dataclass(frozen=True)
class FilePlace:
    """Where a record stands in its file, and how that file writes dates."""

    where: str
    date_order: DateOrder | None = None

    def at(self, part: str) -> "FilePlace":
        return FilePlace(f"{self.where}, {part}" if self.where else part, self.date_order)


class Row:
    def __init__(self, fields: object, place: FilePlace) -> None:
        if not isinstance(fields, dict):
            raise Unreadable("It is not an object.")
        self.fields: dict[str, Any] = {plain(name): value for name, value in fields.items()}
        self.place = place

    def has(self, *names: str) -> bool:
        return any(plain(name) in self.fields for name in names)

    def get(self, *names: str) -> Any:
        """The first of these fields that is neither missing, null nor empty."""
        for name in names:
            value = self.fields.get(plain(name))
            if value is not None and value != "":
                return value
        return None

    def string(self, *names: str) -> str | None:
        value = self.get(*names)
        if value is None or isinstance(value, str):
            return value
        if type(value) is int:
            return str(value)
        raise self._fault(names, "is not a string")

    def number(self, name: str) -> float | None:
        value = self._given(name)
        if value is None:
            return None
        with suppress(TypeError, ValueError, OverflowError):
            if abs(float(value)) < 2**31:
                return float(value)
        raise self._fault([name], "is not a number")

    def flag(self, *names: str) -> bool:
        value = FLAGS.get(plain(str(self._given(*names) or False).removesuffix(".0")))
        if value is None:
            raise self._fault(names, "is neither true nor false")
        return value

    def date(self, *names: str) -> datetime | None:
        value = self._given(*names)
        try:
            return None if value is None else parse_date(value, self.place.date_order, self.place.where)
        except ValueError:
            raise self._fault(names, "is not a date such as 2026-03-04 or 2026-03-04T09:15Z") from None

    def mapping(self, *names: str) -> dict[str, Any]:
        value = _parse_cell(self._given(*names) or {})
        if not isinstance(value, dict):
            raise self._fault(names, "is not a JSON object")
        return value

    def array(self, *names: str) -> list[Any]:
        value = self.get(*names) or []
        if not isinstance(value, list):
            raise self._fault(names, "is not a list")
        return value

    def strings(self, *names: str) -> list[str]:
        value = _parse_cell(self._given(*names) or [])
        if isinstance(value, str):
            return [part.strip() for part in re.split("[,;|]", value) if part.strip()]
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise self._fault(names, "is not a list of strings")
        return value

    def _given(self, *names: str) -> Any:
        """Like `get`, for a field that holds no free text, where "N/A" or "NULL" means that it is empty."""
        value = self.get(*names)
        return None if isinstance(value, str) and NOTHING.fullmatch(value.strip()) else value

    def _fault(self, names: Iterable[str], complaint: str) -> Unreadable:
        name = next(name for name in names if self.get(name) is not None)
        return Unreadable(f"Its {name} field {complaint}.")


def _parse_cell(value: Any) -> Any:
    """A table holds lists and objects as text: JSON or, if pandas wrote it, Python."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return JSON_DECODER.decode(value)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(value[: limits.METADATA_BYTES])
    return value


def attempt(read: Callable[[Row], Record], fields: object, place: FilePlace) -> Record:
    try:
        return read(Row(fields, place))
    except Unreadable as error:
        return Skipped(place.where, str(error))


def read_fact(row: Row) -> FactRecord:
    """The fields that our export, CSV, jev-memory, Mem0 and OpenMemory have between them."""
    text = row.string(*TEXT_FIELDS)
    if text is None:
        raise Unreadable("It has no text.")
    successor = row.string("superseded_by", "replaced_by")
    status = _status(row)
    return FactRecord(
        where=row.place.where,
        text=text,
        user_id=row.string(*OWNER_FIELDS),
        id=row.string("id"),
        status="evicted" if row.get("replaced_by") else status,
        pinned=row.flag(*PIN_FIELDS),
        key=row.string("key"),
        tags=row.strings(*TAG_FIELDS),
        metadata=row.mapping("metadata"),
        source=row.string("source"),
        superseded_by=successor,
        occurred_at=row.date(*OCCURRED_FIELDS),
        expires_at=row.date(*EXPIRY_FIELDS) or _end_of_last_day(row),
        created_at=row.date(*CREATED_FIELDS),
        updated_at=row.date("updated_at"),
        lead_in=row.string("lead_in"),
        speaker=row.string("speaker"),
        # Other products have kinds of their own, and then the judge gives ours.
        kind=kind if (kind := plain(str(row.get("kind")))) in KINDS else None,
        scope=row.string("scope") or ("" if row.has("scope") else None),
    )


def state_is_status(row: Row) -> bool:
    """OpenMemory's `state` is a status. A spreadsheet's is as likely Wisconsin."""
    return plain(str(row.get("state") or "active")) in (*STATUS_NAMES, "deleted")


def _status(row: Row) -> str:
    name = plain(row.string("status") or (row.string("state") if state_is_status(row) else "") or "active")
    if name == "deleted":
        raise Unreadable("It was deleted in the product it comes from.")
    if name not in STATUS_NAMES:
        raise Unreadable(f"Its status is none of {', '.join(STATUS_NAMES)}.")
    return STATUS_NAMES[name]


def _end_of_last_day(row: Row) -> datetime | None:
    """Mem0's `expiration_date` is the last day on which a memory is visible."""
    last_day = row.date("expiration_date")
    if last_day is None or last_day.date() == datetime.max.date():
        return None
    return last_day.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
