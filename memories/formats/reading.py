"""From a file's bytes to its records. The content decides the format."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from charset_normalizer import from_bytes

from memories.errors import InvalidInput, LimitExceeded
from memories.formats import archives, claude_code, json_values, native, tables
from memories.formats.archives import File
from memories.formats.dates import DateOrder, date_in
from memories.formats.document import Document, printable
from memories.formats.markdown import read_markdown
from memories.formats.products import JsonReader, mem0_fact
from memories.formats.records import FactRecord, Notice, PassedOver, Transcript
from memories.formats.rows import FilePlace, attempt

# In order of preference. The last two are how Excel and Notepad save text on Windows.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Of charset-normalizer's scale. Text in another alphabet reads as Windows-1252 too, but as noise.
MOST_NOISE = 0.5
MARKDOWN = "Markdown or list"
SEVERAL_ACCOUNTS = "The file holds several people's data. Each becomes a user, named by their account's id."
NO_EXPORT = "It is no export of a known product. If it holds memories, import it by itself."
OPENING_FENCE = re.compile(r"\s*+```[\w-]*+[ \t]*+(?=[\r\n])")
CLOSING_FENCE = re.compile(r"[\r\n]```")


def read(data: bytes, name: str = "", date_order: DateOrder | None = None) -> Document:
    return read_files(archives.files_in(io.BytesIO(data)), name, date_order)


def read_files(files: Iterable[File | PassedOver], name: str, date_order: DateOrder | None) -> Document:
    document = Document(printable(name))
    for file in files:
        if isinstance(file, PassedOver):
            document.extend([file])
            continue
        place = FilePlace(printable(file.name), date_order)
        try:
            part = _read_file(file, name, place)
        except (InvalidInput, LimitExceeded) as error:
            if not file.is_incidental:
                raise type(error)(f"{place.where}: {error}" if file.name else str(error)) from None
            document.extend([PassedOver(file.name, str(error))])
            continue
        if file.is_incidental and part.formats.keys() <= {"JSON", "CSV", MARKDOWN}:
            document.extend([PassedOver(file.name, NO_EXPORT)])
            continue
        document.formats |= part.formats
        document.extend(chain(part.facts, part.transcripts, part.unreadable, map(Notice, part.notices)))
    _keep_accounts_apart(document)
    return document.recognised()


def _read_file(file: File, name: str, place: FilePlace) -> Document:
    part = Document(name)
    text, encoding = _decoded(file.content)
    if encoding == "cp1252":
        part.notices.append("Text that is not UTF-8 was read as Windows-1252. Check its accented letters.")
    _read_text(part, text, file.name or name, place)
    undated = [fact for fact in part.facts if not (fact.judged or fact.occurred_at or fact.created_at)]
    written = date_in(file.name or name, place.date_order, "the file's name")[0] if undated else None
    for fact in undated:
        fact.occurred_at = written
    for fact in part.facts:
        if fact.is_note and file.name:
            fact.source = place.where
    return part


def _keep_accounts_apart(document: Document) -> None:
    """A team's export must not become one person's memory. One person's goes to the user that is given."""
    records: list[FactRecord | Transcript] = [*document.facts, *document.transcripts]
    if len({record.account for record in records} - {None}) > 1:
        document.notices.append(SEVERAL_ACCOUNTS)
        for record in records:
            record.user_id = record.user_id or record.account


def read_mem0_listing(records: Iterable[Any]) -> Document:
    document = Document("mem0", {"Mem0": None})
    document.extend(
        attempt(mem0_fact, fields, FilePlace(f"record {number}")) for number, fields in enumerate(records, 1)
    )
    return document.recognised()


def text_of(content: bytes) -> str:
    return _decoded(content)[0]


def _decoded(content: bytes) -> tuple[str, str]:
    # Without a threshold, so that valid UTF-8 is never turned down for holding many symbols.
    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    best = min(readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None)
    if best is None or (best.encoding == "cp1252" and best.chaos > MOST_NOISE):
        raise InvalidInput("The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return _unfenced(str(best)), best.encoding


def _unfenced(text: str) -> str:
    """Copying from a chat or a README brings the code fence along."""
    opening = OPENING_FENCE.match(text)
    closing = opening and CLOSING_FENCE.search(text, opening.end())
    if opening and closing and not text[closing.end() :].strip():
        return text[opening.end() : closing.start()]
    return text


def _read_text(document: Document, text: str, name: str, place: FilePlace) -> None:
    json_start = json_values.find_json(text)
    # A table's cell may hold JSON, so a header above it counts first.
    above = text[:json_start]
    if above.strip() and (header := tables.find_header(above, named_as_table=_names_a_table(name))):
        json_values.check_line_count(text)
        document.formats["CSV"] = None
        document.extend(tables.read_table(text, header, place))
    elif json_start is not None:
        if above.strip():
            document.extend([Notice("The lines above the JSON were left out.")])
        _read_json(document, json_values.read_values(text, json_start, place), place)
    else:
        document.formats[MARKDOWN] = None
        document.extend(read_markdown(text, place))


def _names_a_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def _read_json(document: Document, values: Iterator[tuple[FilePlace, Any]], file: FilePlace) -> None:
    first = next(values)
    place, value = first
    opening = value[0] if isinstance(value, list) and value else None
    if native.is_header(opening) or claude_code.opens_transcript(opening, place):
        numbered = ((place.at(f"record {number}"), item) for number, item in enumerate(value, 1))
        _read_json(document, numbered, file)
    elif native.is_header(value):
        document.formats["jevmemory"] = None
        document.extend(native.read_export(chain([first], values)))
    elif claude_code.opens_transcript(value, place):
        document.formats["Claude Code"] = None
        document.extend(claude_code.read_session(chain([first], values), file))
    else:
        reader = JsonReader()
        for place, value in chain([first], values):
            document.extend(reader.read(value, place))
        document.formats |= reader.formats
