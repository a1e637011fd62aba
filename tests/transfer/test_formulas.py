import csv
import io

from hypothesis import example, given, settings
from hypothesis import strategies as st

from memories.formats import tables
from memories.formats.writing import write_csv
from tests.support.agent import ok

cells = st.text(st.sampled_from([*"=+-@＝;,|\t\r\n '\"a1\xa0"]), max_size=10)


def formulas(exported):
    """The cells that a spreadsheet would run, whichever separator it splits by."""
    text = exported.decode("utf-8-sig")
    return [
        cell
        for separator in tables.SEPARATORS
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        for cell in row
        if cell.lstrip().startswith(("=", "+", "-", "@", "＝"))
    ]


def test_an_export_is_text_under_any_separator_and_reads_back(agent, mover):
    texts = ["I like green tea;=1+1;and coffee", "My list:\n=SUM(1)\n- tea\t@x", "Odd;'=1"]
    for text in texts:
        agent.store(text)
    exported = mover.export(format="csv")
    assert formulas(exported) == []
    ok(agent.post("/erase", user_id="ilse"))
    mover.imported(exported, force=True)
    assert sorted(agent.texts()) == sorted(texts)


def test_another_programs_apostrophes_stay(agent, mover):
    mover.imported(b'text,user_id\n"Odd;\'=1",ilse\n', force=True)
    assert agent.texts() == ["Odd;'=1"]


@settings(max_examples=400)
@given(cells, cells)
@example('a;"=1', "")
def test_no_text_becomes_a_formula_and_every_guard_comes_off(text, source):
    fact = dict.fromkeys(tables.EXPORT_COLUMNS, "") | {"id": "a", "text": text, "source": source}
    exported = b"".join(write_csv([fact]))
    assert formulas(exported) == []
    header = tables.find_header(exported.decode("utf-8-sig"), named_as_table=True)
    assert tables._unguard_formula(tables.guard_formula(text), header) == text
