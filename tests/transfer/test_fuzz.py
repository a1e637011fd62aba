"""Whatever the bytes, a reader returns records or raises a named error."""

import contextlib
import gzip
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories.errors import InvalidInput, JevMemoryError, LimitExceeded
from memories.formats import archives, document, json_values
from memories.formats.reading import read
from tests.transfer.samples import FIXTURES, sample, zipped

SAMPLES = [path.read_bytes() for path in sorted(FIXTURES.iterdir())]
SAMPLES += [gzip.compress(sample("facts.csv"), mtime=0), zipped({"memories.json": sample("openmemory.json")})]
JSON_SAMPLES = [json.loads(path.read_bytes()) for path in sorted(FIXTURES.glob("*.json"))]
JSON_SAMPLES += [
    [json.loads(line) for line in path.read_bytes().splitlines()] for path in sorted(FIXTURES.glob("*.jsonl"))
]
PIECES = [
    b"\n",
    b"\r",
    b'"',
    b",",
    b"{",
    b"[",
    b"]",
    b"```",
    b"\n- ",
    b"\n---\n",
    b"**",
    b"9" * 30,
    b"\0",
    b"<!--",
]
DATES = ["9999-12-31T23:59:59-23:00", "0001-01-01T00:00+23:00", "31/31/31", "1e999", "10:00 +99", "٣/٣/٢٠٢٤"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(DATES),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
fuzz = settings(max_examples=300, derandomize=True, deadline=None, database=None)


def assert_reads_or_refuses(data):
    with contextlib.suppress(JevMemoryError):
        document = read(data)
        assert all(isinstance(fact.text, str) and isinstance(fact.metadata, dict) for fact in document.facts)


def with_one_value_replaced(value, draw):
    if not value or not isinstance(value, dict | list) or draw(st.integers(0, 7)) == 7:
        return draw(VALUES)
    changed = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    changed[key] = with_one_value_replaced(value[key], draw)
    return changed


@fuzz
@given(st.sampled_from(SAMPLES), st.data())
def test_damaged_bytes(data, source):
    for _ in range(source.draw(st.integers(1, 4))):
        start = source.draw(st.integers(0, len(data)))
        piece = source.draw(st.sampled_from(PIECES) | st.binary(max_size=3))
        data = data[:start] + piece + data[start + source.draw(st.integers(0, 12)) :]
    assert_reads_or_refuses(data)


@fuzz
@given(st.sampled_from(JSON_SAMPLES), st.data())
def test_values_of_the_wrong_type(value, source):
    assert_reads_or_refuses(json.dumps(with_one_value_replaced(value, source.draw)).encode())


@pytest.mark.parametrize(
    "data",
    [b'{"a":' * 50_000, b'[{"text": ' + b"9" * 9_000 + b"}]", b"> " * 500 + b"deep", b"- " * 500 + b"deep"],
)
def test_extreme_nesting_and_numbers_are_refused(data):
    with pytest.raises(InvalidInput):
        read(data)


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        lambda data: zipped({"a.md": data}),
        lambda data: zipped({"a.md": data[:3_000], "b.md": data[3_000:]}),
        lambda data: zipped({"memories.jsonl.gz": gzip.compress(data)}),
    ],
)
def test_the_size_limit_counts_unpacked_bytes(monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_BYTES", 5_000)
    assert read(pack(b"Tea\n" * 1_250)).facts
    with pytest.raises(LimitExceeded, match="unpacked"):
        read(pack(b"Tea\n" * 1_251))


def test_compression_that_cannot_be_limited_is_refused():
    with pytest.raises(InvalidInput, match="ordinary ZIP"):
        read(zipped({"a.md": "Tea"}, zipfile.ZIP_BZIP2))


def test_the_record_limit(monkeypatch):
    monkeypatch.setattr(document, "MAX_RECORDS", 10)
    with pytest.raises(LimitExceeded, match="10 records"):
        read(b'{"text": "Tea"}\n' * 11)


@pytest.mark.parametrize(
    ("head", "piece", "times", "tail"),
    [
        (b'{"text": "Tea", "metadata": {"a": [', b"{},", 20_000_000, b"{}]}}"),
        (b'[{"text": "Tea", "metadata": {"a": [', b"{},", 6_000_000, b"{}]}}]"),
        (b"", b'{"text": "Tea"}\n', 3_000_000, b""),
        (b"text\n", b"Green tea\n", 3_000_000, b""),
    ],
    ids=["one record", "in an array", "lines", "rows"],
)
def test_too_many_values_are_refused_before_they_take_gigabytes(head, piece, times, tail):
    plain = head + piece * times + tail
    for data, most in ((plain, 250e6), (gzip.compress(plain), 25e6)):
        tracemalloc.start()
        try:
            with pytest.raises(LimitExceeded):
                read(data)
            assert tracemalloc.get_traced_memory()[1] < most
        finally:
            tracemalloc.stop()


def test_values_are_counted_across_records(monkeypatch):
    monkeypatch.setattr(document, "MAX_NESTED_VALUES", 100)
    with pytest.raises(LimitExceeded, match="100 values"):
        read(b'{"text": "Tea", "metadata": {"a": [{}, {}, {}]}}\n' * 26)


def test_a_long_array_is_read_an_element_at_a_time(monkeypatch):
    monkeypatch.setattr(json_values, "MAX_RECORDS", 10)
    rows = [{"text": "Tea, " * 500 + str(number)} for number in range(11)]
    assert [fact.text for fact in read(json.dumps(rows[:10]).encode()).facts] == [
        r["text"] for r in rows[:10]
    ]
    with pytest.raises(LimitExceeded, match="records"):
        read(json.dumps(rows).encode())
    with pytest.raises(InvalidInput, match="not valid JSON"):
        read(json.dumps(rows[:10]).encode()[:-1])
