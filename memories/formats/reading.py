"""From a file's bytes to its records. The content decides the format."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from memories.errors import InvalidInput, LimitExceeded
from memories.formats import archives, json_values, native, tables
from memories.formats.dates import DateOrder
from memories.formats.markdown import read_markdown
from memories.formats.products import JsonReader, mem0_fact
from memories.formats.records import Fact, Notice, Record, Skipped, Transcript
from memories.formats.rows import Place, attempt

MAX_RECORDS = 1_000_000
OPENING_FENCE = re.compile(r"\s*+```[\w-]*+[ \t]*+(?=[\r\n])")
CLOSING_FENCE = re.compile(r"[\r\n]```")


@dataclass
class Document:
    """Everything in one file. It is read whole first, so that a broken file stores nothing."""

    name: str
    # Used as an ordered set: an archive may hold several formats.
    formats: dict[str, None] = field(default_factory=dict)
    facts: list[Fact] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)
    unreadable: list[Skipped] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def format(self) -> str:
        return ", ".join(self.formats)

    def __len__(self) -> int:
        return len(self.facts) + len(self.transcripts) + len(self.unreadable)

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            match record:
                case Fact():
                    self.facts.append(record)
                case Transcript():
                    self.transcripts.append(record)
                case Skipped():
                    self.unreadable.append(record)
                case Notice() if record.message not in self.notices:
                    self.notices.append(record.message)
            if len(self) > MAX_RECORDS:
                raise LimitExceeded(f"An import may hold {MAX_RECORDS:,} records. Split the file.")

    def recognised(self) -> "Document":
        if self.facts or self.transcripts:
            return self
        first = "".join(f" {row.where.capitalize()}: {row.reason}" for row in self.unreadable[:1])
        raise InvalidInput(f"No fact or conversation was recognised.{first}")


def read(data: bytes, name: str = "", date_order: DateOrder | None = None) -> Document:
    return read_files(archives.unpack(data), name, date_order)


def read_files(files: Iterable[tuple[str, bytes]], name: str, date_order: DateOrder | None) -> Document:
    document = Document(_printable(name))
    for member, content in files:
        place = Place(_printable(member), date_order)
        try:
            _read_text(document, text_of(content), member or name, place)
        except InvalidInput as error:
            raise InvalidInput(f"{place.where}: {error}" if member else str(error)) from None
    return document.recognised()


def read_mem0_listing(records: Iterable[Any]) -> Document:
    document = Document("mem0", {"Mem0": None})
    document.extend(
        attempt(mem0_fact, fields, Place(f"record {number}")) for number, fields in enumerate(records, 1)
    )
    return document.recognised()


def _printable(name: str) -> str:
    """A file's name may hold control characters, or bytes that its system's locale couldn't decode."""
    return "".join(character if character.isprintable() else "?" for character in name).strip()


def text_of(content: bytes) -> str:
    try:
        return _unfenced(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"The file is not UTF-8 at line {line}. Save it as UTF-8.") from None


def _unfenced(text: str) -> str:
    """Copying from a chat or a README brings the code fence along."""
    opening = OPENING_FENCE.match(text)
    closing = opening and CLOSING_FENCE.search(text, opening.end())
    if opening and closing and not text[closing.end() :].strip():
        return text[opening.end() : closing.start()]
    return text


def _read_text(document: Document, text: str, name: str, place: Place) -> None:
    json_start = json_values.find_json(text)
    # A table's cell may hold JSON, so a header above it counts first.
    above = text[:json_start]
    if above.strip() and (header := tables.find_header(above, named_as_table=_names_a_table(name))):
        document.formats["CSV"] = None
        document.extend(tables.read_table(text, header, place))
    elif json_start is not None:
        if above.strip():
            document.extend([Notice("The lines above the JSON were left out.")])
        _read_json(document, json_values.read_values(text, json_start, place))
    else:
        document.formats["Markdown or list"] = None
        document.extend(read_markdown(text, place))


def _names_a_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def _read_json(document: Document, values: Iterator[tuple[Place, Any]]) -> None:
    first = next(values)
    place, value = first
    if isinstance(value, list) and value and native.is_header(value[0]):
        numbered = ((place.at(f"record {number}"), item) for number, item in enumerate(value, 1))
        _read_json(document, numbered)
    elif native.is_header(value):
        document.formats["jevmemory"] = None
        document.extend(native.read_export(chain([first], values)))
    else:
        reader = JsonReader()
        for place, value in chain([first], values):
            document.extend(reader.read(value, place))
        document.formats |= reader.formats
