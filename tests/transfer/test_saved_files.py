"""The same data, as Windows, spreadsheets and people save it."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from memories.errors import InvalidInput
from memories.formats.reading import read
from tests.transfer.samples import FIXTURES, sample

TABLE = sample("facts.csv").decode()
HEADER, BODY = TABLE.split("\n", 1)


def content(text, **options):
    document = read(text.encode(), **options)
    return [replace(record, where="") for record in document.facts + document.transcripts]


def rewritten(**dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(csv.reader(io.StringIO(TABLE)))
    return buffer.getvalue()


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_line_ends_marks_and_blank_lines_change_nothing(name):
    text = sample(name).decode()
    for variant in (text.replace("\n", "\r\n"), text.replace("\n", "\r"), f"\ufeff{text}", f"\n{text}\n \n"):
        assert content(variant) == content(text)


@pytest.mark.parametrize(
    "variant",
    [
        rewritten(delimiter=";"),
        rewritten(delimiter="\t"),
        rewritten(quoting=csv.QUOTE_ALL),
        "sep=;\n" + rewritten(delimiter=";"),
        f"Memories, exported in March\n\n{TABLE}",
        f"Memory\n{TABLE}",
        f"Text ,User ID ,PINNED,Tags,Created At\n{BODY}",
        f"{HEADER}\n\n,,,,\n{BODY},,,,\nTotal,,,,\n",
        TABLE.replace("\n", ",\n"),
        TABLE.replace("true", "TRUE").replace("false", " No "),
        TABLE.replace("2026-03-14", "14/03/2026").replace("2026-01-25", "1/25/2026"),
        TABLE.replace("2026-03-14", "14.03.2026").replace("2026-01-25", "25 Jan 2026"),
        TABLE.replace("2026-03-14", "46095").replace("T09:15:00Z", " 14:45:00+0530"),
        f"```csv\n{TABLE}```\n",
    ],
)
def test_tables(variant):
    assert content(variant) == content(TABLE)


def test_json_keys_in_another_case_below_a_comment():
    assert content('// saved on Monday\n[{"Text": "Likes tea", "PINNED": true}]') == content(
        '[{"text": "Likes tea", "pinned": true}]'
    )


def test_a_date_that_could_be_two_stops_the_import_until_its_order_is_given():
    table = "text,date\nLikes tea,01/02/2024\n"
    with pytest.raises(InvalidInput, match="01/02/2024 at line 2 could have the day or the month first"):
        content(table)
    assert content(table, date_order="day-first")[0].occurred_at == datetime(2024, 2, 1, tzinfo=UTC)
    assert content(table, date_order="month-first")[0].occurred_at == datetime(2024, 1, 2, tzinfo=UTC)


def test_each_bad_row_is_reported_with_its_line_and_without_its_text():
    rows = [
        'text,pinned,date\n"Two\nlines",,',
        "Lithium,maybe,",
        "Lithium,,Tuesday",
        "Lithium,,2026-01-01 10:00 CST",
        "Lithium, taken daily,,2026-01-01",
        '"Lithium" daily,,',
        ",true,",
        "Last,,",
    ]
    document = read("\n".join(rows).encode())
    assert [fact.text for fact in document.facts] == ["Two\nlines", "Last"]
    assert [row.where for row in document.unreadable] == [f"line {number}" for number in range(4, 10)]
    assert not any("Lithium" in row.reason for row in document.unreadable)


def test_a_file_named_csv_needs_a_header():
    with pytest.raises(InvalidInput, match="header row"):
        content("Likes tea,ilse\n", name="facts.CSV")
    assert content("Memory\nLikes tea, and cake\n", name="facts.csv")[0].text == "Likes tea, and cake"


def test_unknown_columns_are_named():
    assert read(b"text,customer\nLikes tea,ilse\n").notices == ["These columns were left out: customer."]
