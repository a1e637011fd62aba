"""CSV, as programs and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from memories.errors import InvalidInput
from memories.formats import rows
from memories.formats.lines import lines_of
from memories.formats.records import Notice, Record, Skipped
from memories.formats.rows import Place, attempt, plain, read_fact

SEPARATORS = ",;\t|"
LINES_SEARCHED = 30
LONGEST_HEADER = 4_000
TEXT_COLUMNS = frozenset(rows.TEXT_FIELDS)
OTHER_COLUMNS = frozenset(
    plain(name)
    for name in (
        *("id", "key", "metadata", "source", "status", "state", "updated_at"),
        *("superseded_by", "replaced_by", "expiration_date"),
        *(rows.OWNER_FIELDS + rows.PIN_FIELDS + rows.TAG_FIELDS),
        *(rows.CREATED_FIELDS + rows.OCCURRED_FIELDS + rows.EXPIRY_FIELDS),
    )
)
NO_TEXT_COLUMN = f"The table needs a header row with a column named one of: {', '.join(rows.TEXT_FIELDS)}."
# Apostrophes already in front count too, so that taking one off always undoes the guard.
FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


class Header(NamedTuple):
    line: int
    separator: str
    columns: list[str]
    # A space follows each separator, and is no part of the cells.
    spaced: bool


def guard_formula(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet show a cell instead of running it."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def _unguard_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def find_header(text: str, *, named_as_table: bool) -> Header | None:
    """The header row, which may stand below a title. None if this text is no table."""
    lines = [line[:LONGEST_HEADER] for line in islice(lines_of(text), LINES_SEARCHED)]
    candidates = [
        Header(number, separator, _columns(line, separator), f"{separator} " in line)
        for number, line in enumerate(lines, 1)
        for separator in SEPARATORS
        if not line.startswith(("|", "#", "- ", "* "))
    ]
    with_text = [header for header in candidates if TEXT_COLUMNS.intersection(header.columns)]
    for header in with_text:
        if OTHER_COLUMNS.intersection(header.columns) or (len(header.columns) > 1 and not header.spaced):
            return header
    # A lone word such as "Memory" may be the title of a list, so the file's name decides.
    if with_text and (named_as_table or (with_text[0].line, with_text[0].columns) == (1, ["text"])):
        return with_text[0]
    if named_as_table or any(_lacks_only_text(header) for header in candidates):
        raise InvalidInput(NO_TEXT_COLUMN)
    return None


def _columns(line: str, separator: str) -> list[str]:
    return [plain(name) for name in line.split(separator)]


def _lacks_only_text(header: Header) -> bool:
    return header.line == 1 and len(OTHER_COLUMNS.intersection(header.columns)) > 1


def read_table(text: str, header: Header, place: Place) -> Iterator[Record]:
    if unknown := [name for name in header.columns if name and name not in TEXT_COLUMNS | OTHER_COLUMNS]:
        yield Notice(f"These columns were left out: {', '.join(unknown[:20])}.")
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


def _read_row(cells: list[str], header: Header, place: Place) -> Record:
    width = len(header.columns)
    if width == 1:
        cells = [header.separator.join(cells)]
    if any(cell.strip() for cell in cells[width:]):
        return Skipped(place.where, "It has more cells than the header: quote text that holds the separator.")
    if plain(cells[0]) in ("total", "totals"):
        return Skipped(place.where, "It is a row of totals.")
    if plain(cells[0]) == header.columns[0] and [plain(cell) for cell in cells] == header.columns:
        return Skipped(place.where, "It repeats the header.")
    fields = {
        column: _unguard_formula(cell if column in TEXT_COLUMNS else cell.strip())
        for column, cell in zip(header.columns, cells, strict=False)
    }
    return attempt(read_fact, fields, place)
