"""The same data, as Windows, spreadsheets and people save it."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memories.errors import InvalidInput
from memories.formats.cases import EvictCase, WriteCase, read_cases
from memories.formats.reading import read, text_of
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
        f"Memory,,,,\n{TABLE}",
        "".join(f"{first},{line}" for first, line in zip("#123", TABLE.splitlines(True), strict=True)),
        "".join(f'"Notes, if any",{line}' for line in TABLE.splitlines(True)),
        TABLE.replace("true", "1.0").replace("false", "NULL").replace("health", "['health']"),
        TABLE.replace("2026-03-04T09:15:00Z", "Wed Mar 04 2026 10:15:00 GMT+0100 (Central European Time)"),
        f"Text ,User ID ,PINNED,Tags,Created At\n{BODY}",
        f"{HEADER}\n\n,,,,\n{BODY},,,,\nTotal,,,,\n",
        TABLE.replace("\n", ",\n"),
        TABLE.replace("true", "WAHR").replace("false", "FALSCH"),
        TABLE.replace("true", "TRUE").replace("false", " No "),
        TABLE.replace("2026-03-14", "14/03/2026").replace("2026-01-25", "1/25/2026"),
        TABLE.replace("2026-03-14", "14.03.2026").replace("2026-01-25", "25 Jan 2026"),
        TABLE.replace("2026-03-14", "46095").replace("T09:15:00Z", " 14:45:00+0530"),
        f"```csv\n{TABLE}```\n",
    ],
)
def test_tables(variant):
    assert content(variant) == content(TABLE)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_encodings(encoding):
    table = TABLE.replace("her sister", "her sister’s €5")
    assert read(table.encode(encoding)).facts == read(table.encode()).facts


@given(
    st.text(
        st.sampled_from("a§é→,\n") | st.characters(exclude_categories=["Cs"], exclude_characters="\ufeff`")
    )
)
def test_any_utf_8_is_read_as_utf_8(text):
    assert text_of(f"-{text}".encode()) == f"-{text}"


def test_a_state_is_a_status_only_if_it_names_one():
    facts = content("text,state\nLikes tea,WI\nUses vim,archived\n")
    assert [(fact.status, fact.metadata) for fact in facts] == [("active", {"state": "WI"}), ("evicted", {})]


def test_json_keys_in_another_case_below_a_comment():
    assert content('// saved on Monday\n[{"Text": "Likes tea", "PINNED": true}]') == content(
        '[{"text": "Likes tea", "pinned": true}]'
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"type":"message"', '"Type":"Message"'),
        ('"format":"jevmemory","version":1', '"Format":"jevmemory","Version":"1"'),
        ('"version":1', '"version":1.0'),
        ('"token_threshold":40', '"token_threshold":"40"'),
    ],
)
def test_our_export_after_another_tool_has_rewritten_it(old, new):
    export = sample("export-v1.jsonl").decode()
    assert old in export
    rewritten, original = read(export.replace(old, new).encode()), read(export.encode())
    assert rewritten.facts == original.facts
    assert [(t.token_threshold, len(t.messages)) for t in rewritten.transcripts] == [
        (t.token_threshold, len(t.messages)) for t in original.transcripts
    ]


def test_a_line_of_an_unknown_type_in_our_export_is_no_fact():
    export = sample("export-v1.jsonl")
    assert read(export.replace(b'"type":"message"', b'"type":"note"')).facts == read(export).facts


def test_cases_for_evaluate_in_a_code_fence_and_another_letter_case():
    typed = (
        b'```json\n{"Old": "a", "New": "b", "Label": " Supersedes."}\n\n{"Text": "c", "Durable": "Yes"}\n```'
    )
    assert read_cases(typed) == [
        EvictCase(old="a", new="b", label="supersedes"),
        WriteCase(text="c", durable=True),
    ]
    with pytest.raises(InvalidInput, match="Record 2: durable"):
        read_cases(b'[{"text": "a", "durable": true}, {"text": "b"}]')
    with pytest.raises(InvalidInput, match=r"Line 2: .* A comma follows the last item"):
        read_cases(b'{"text": "a", "durable": true}\n{"text": "b", "durable": true,}')


@pytest.mark.parametrize("date", ["01/02/2024", "Thu 01/02/2024", "00:00 1-2-24"])
def test_a_date_that_could_be_two_stops_the_import_until_its_order_is_given(date):
    table = f"text,date\nLikes tea,{date}\n"
    with pytest.raises(InvalidInput, match=f"{date} at line 2 could have the day or the month first"):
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


def test_a_row_is_never_taken_for_the_header_or_for_totals():
    facts = content("role,kind,content\nuser,text,Likes tea\ntotal,fact,Uses vim\n")
    assert [fact.text for fact in facts] == ["Likes tea", "Uses vim"]


def test_text_that_spills_into_a_nameless_column_is_not_cut_short():
    document = read(b"user_id,text,\nilse,Likes tea, but never green\nilse,Uses vim,\n")
    assert ([fact.text for fact in document.facts], len(document.unreadable)) == (["Uses vim"], 1)


def test_unknown_columns_are_named():
    assert read(b"text,customer\nLikes tea,ilse\n").notices == ["These columns were left out: customer."]
