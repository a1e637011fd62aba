"""CSV, as programs and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from memories.errors import InvalidInput
from memories.formats import rows
from memories.formats.lines import lines_of
from memories.formats.records import FactRecord, Notice, Record, Skipped
from memories.formats.rows import FilePlace, Row, attempt, plain, read_fact

SEPARATORS = ",;\t|"
LINES_SEARCHED = 30
LONGEST_HEADER = 4_000
TEXT_COLUMNS = frozenset(rows.TEXT_FIELDS)
OTHER_COLUMNS = frozenset(
    plain(name)
    for name in (
        *("id", "key", "metadata", "source", "status", "state", "updated_at"),
        *("superseded_by", "replaced_by", "expiration_date", "lead_in", "speaker", "kind", "scope"),
        *(rows.OWNER_FIELDS + rows.PIN_FIELDS + rows.TAG_FIELDS),
        *(rows.CREATED_FIELDS + rows.OCCURRED_FIELDS + rows.EXPIRY_FIELDS),
    )
)
KNOWN_COLUMNS = TEXT_COLUMNS | OTHER_COLUMNS
EXPORT_COLUMNS = (
    *("id", "text", "user_id", "status", "pinned", "key", "tags", "metadata", "source", "superseded_by"),
    *("occurred_at", "expires_at", "created_at", "updated_at", "lead_in", "speaker", "kind", "scope"),
)
# Every release's export starts with these columns.
EXPORT_HEADER = ",".join(f'"{name}"' for name in EXPORT_COLUMNS[:14])
MARKDOWN_STARTS = ("|", "# ", "##", "- ", "* ")
NO_TEXT_COLUMN = f"The table needs a header row with a column named one of: {', '.join(rows.TEXT_FIELDS)}."
# Apostrophes already in front count too, so that taking one off always undoes the guard.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
# A spreadsheet that expects another separator ignores our quotes, and starts a cell after each of these.
_CELL_START = r"(?<=[;|\t\r\n])"
_INNER_FORMULA = r"(?=(?:['\"]|[^\S\t\r\n])*+[=+\-@＝＋－＠])"


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    columns: list[str]
    # A space follows each separator, and is no part of the cells.
    spaced: bool
    # The file is as we exported it, so a space around a user id or a key is no slip of the hand.
    is_export: bool

    @cached_property
    def known(self) -> frozenset[str]:
        return KNOWN_COLUMNS.intersection(self.columns)

    @cached_property
    def width(self) -> int:
        """Without the nameless columns that trailing separators make."""
        return max(number for number, name in enumerate(self.columns, 1) if name)


def guard_formula(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet show a cell instead of running it."""
    cell = re.sub(_CELL_START + _INNER_FORMULA, "'", cell)
    return f"'{cell}" if FORMULA.match(cell) else cell


def _unguard_formula(cell: str, header: Header) -> str:
    cell = cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell
    # Only a file with all of our columns has guards inside its cells. The first release wrote fewer.
    is_ours = "'" in cell and header.known.issuperset(map(plain, EXPORT_COLUMNS))
    return re.sub(f"{_CELL_START}'{_INNER_FORMULA}", "", cell) if is_ours else cell


def find_header(text: str, *, named_as_table: bool) -> Header | None:
    """The header row, which may stand below a title. None if this text is no table."""
    lines = [line[:LONGEST_HEADER] for line in islice(lines_of(text), LINES_SEARCHED)]
    candidates = [
        _as_header(line, number, separator)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if not line.startswith(MARKDOWN_STARTS)
    ]
    with_text = [header for header in candidates if header.known & TEXT_COLUMNS]
    for header in with_text:
        if len(header.known) > 1 or _has_rows_like_it(header, lines[header.line :]):
            return header
    # A lone word such as "Memory" may be the title of a list, so the file's name decides.
    if with_text and (named_as_table or (with_text[0].line, with_text[0].columns) == (1, ["text"])):
        return min(with_text, key=lambda h: ("text" not in h.known, h.line, -len(h.columns)))
    if named_as_table or any(header.line == 1 and len(header.known) > 1 for header in candidates):
        raise InvalidInput(NO_TEXT_COLUMN)
    return None


def _as_header(line: str, number: int, separator: str) -> Header:
    columns = [plain(name) for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    spaced = line.count(f"{separator} ") == line.count(separator) > 0
    return Header(number, separator, columns, spaced, line.startswith(EXPORT_HEADER))


def _has_rows_like_it(header: Header, below: list[str]) -> bool:
    """Tells the header "text,notes" from a title, and from a line such as "Likes audio, text, video"."""
    first_row = next((line for line in below if line.strip()), header.separator)
    return sum(map(bool, header.columns)) > 1 and not header.spaced and header.separator in first_row


def read_table(text: str, header: Header, place: FilePlace) -> Iterator[Record]:
    yield from _check_header(text, header)
    lines = islice(lines_of(text), header.line, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=header.spaced, strict=True)
    while True:
        here = place.at(f"line {header.line + reader.line_num + 1}")
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            last = header.line + reader.line_num
            yield Skipped(
                here.where, f"A quote is misplaced or a cell is too long, from here to line {last}."
            )
            continue
        if any(cell.strip() for cell in cells):
            yield _read_row(cells, header, here)


def _check_header(text: str, header: Header) -> Iterator[Notice]:
    for name in sorted(header.known):
        if header.columns.count(name) > 1:
            raise InvalidInput(f"Two columns are named {name}. Rename or remove one.")
    if len(texts := [name for name in rows.TEXT_FIELDS if name in header.known]) > 1:
        yield Notice(f"Each fact is the first of these columns that is not empty: {', '.join(texts)}.")
    if any(line.strip() for line in islice(lines_of(text), header.line - 1)):
        yield Notice(f"The header is at line {header.line}. The lines above it were left out.")
    if unknown := [name for name in header.columns if name and name not in KNOWN_COLUMNS]:
        yield Notice(f"These columns were left out: {', '.join(unknown[:20])}.")


def _read_row(cells: list[str], header: Header, place: FilePlace) -> Record:
    if len(header.columns) == 1:
        cells = [header.separator.join(cells)]
    if any(cell.strip() for cell in cells[header.width :]):
        return Skipped(place.where, "It has more cells than the header: quote text that holds the separator.")
    if plain(cells[0]) == header.columns[0] and [plain(cell) for cell in cells] == header.columns:
        return Skipped(place.where, "It repeats the header.")
    if plain(cells[0]) in ("total", "totals") and not any(map(str.isalpha, "".join(cells[1:]))):
        return Skipped(place.where, "It is a row of totals.")
    fields = {
        column: _unguard_formula(cell if header.is_export or column in TEXT_COLUMNS else cell.strip(), header)
        for column, cell in zip(header.columns, cells, strict=False)
    }
    return attempt(_fact, fields, place)


def _fact(row: Row) -> FactRecord:
    fact = read_fact(row)
    fact.curated = True
    if not rows.state_is_status(row):
        fact.metadata = {"state": row.get("state")} | fact.metadata
    return fact
