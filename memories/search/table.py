"""The index's rows, one per passage, kept so that a write touches only its own."""

import struct
from array import array
from bisect import bisect_left, insort
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from memories.search.features import Features, pack_signs, parse, term_hashes
from memories.words import split_words, terms

# Row 0 is never used, so that it can stand for "no neighbour".
NO_ROW = 0
GROWTH = 1.5
# Measured cost of the Python objects behind one row, and behind one distinct term or label.
ROW_OVERHEAD = 600
KEY_OVERHEAD = 180


class Entry(NamedTuple):
    """Times are Unix seconds. `order` gives the sequence within a `source`."""

    id: str
    features: bytes
    order: int
    time: float
    source: str = ""
    expires: float | None = None
    labels: tuple[str, ...] = ()
    scope: str = ""
    speaker: str = ""


class RowDetails(NamedTuple):
    id: str
    source: str
    order: int
    labels: tuple[str, ...]
    terms: bytes


VACANT = RowDetails("", "", 0, (), b"")


class Table:
    def __init__(self) -> None:
        self.rows_of: dict[str, tuple[int, ...]] = {}
        self.rows: list[RowDetails] = [VACANT]
        self.word_signs: list[bytes] = [b""]
        self._free: list[int] = []
        self._postings: dict[Hashable, array[int]] = {}
        self._sequences: dict[str, list[tuple[int, int]]] = {}
        self._payload = 0
        self.vectors = np.zeros((1, 0), np.int8)
        # Column-major, so that a scan reads each 64-bit slice of every row in one pass.
        self.signs = np.zeros((1, 0), np.uint64, order="F")
        self.scales = np.zeros(1, np.float32)
        self.times = np.zeros(1)
        self.expiries = np.full(1, -np.inf)
        self.asks = np.zeros(1, bool)
        self.readable = np.zeros(1, np.float32)
        self.subjects = np.zeros(1, np.uint32)
        # Hashes, so that a filter is one comparison of a column.
        self.scopes = np.zeros(1, np.int64)
        self.speakers = np.zeros(1, np.int64)
        self.before = np.zeros(1, np.intp)
        self.after = np.zeros(1, np.intp)

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def passages(self) -> int:
        return len(self.rows) - len(self._free) - 1

    @property
    def nbytes(self) -> int:
        arrays = sum(column.nbytes for column in self._columns().values())
        return arrays + self._payload + self.passages * ROW_OVERHEAD + len(self._postings) * KEY_OVERHEAD

    def having(self, key: Hashable) -> np.ndarray:
        """The rows that hold a term (a hash) or a label (a string), in order."""
        return np.array(self._postings.get(key, ()), np.intp)

    def frequency(self, key: Hashable) -> int:
        return len(self._postings.get(key, ()))

    def window(self, rows: np.ndarray) -> np.ndarray:
        """Four arrays: for each row, the previous and next rows in its source, and the two beyond those."""
        before, after = self.before[rows], self.after[rows]
        return np.array([before, after, self.before[before], self.after[after]])

    def directions(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors.take(rows, axis=0).astype(np.float32) * self.scales[rows, None]

    def cosines(self, rows: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return np.vecdot(self.vectors.take(rows, axis=0).astype(np.float32), vector) * self.scales[rows]

    def put(self, entries: Iterable[Entry]) -> None:
        latest = sorted({entry.id: entry for entry in entries}.values(), key=lambda entry: entry.order)
        parsed = [(entry, list(parse(entry.features))) for entry in latest]
        self.remove(entry.id for entry in latest)
        passages = [
            (entry, _with_speaker(features, entry.speaker)) for entry, parts in parsed for features in parts
        ]
        if not passages:
            return
        rows = self._allocate(len(passages), width=len(passages[0][1].vector))
        self._fill_columns(rows, passages)
        for row, (entry, features) in zip(rows, passages, strict=True):
            self._register(row, entry, features)

    def remove(self, ids: Iterable[str]) -> None:
        rows = [row for id in ids for row in self.rows_of.pop(id, ())]
        if not rows:
            return
        for row in rows:
            self._unregister(row)
        for column in self._columns().values():
            column[rows] = 0
        self.expiries[rows] = -np.inf
        self._free += rows

    def _allocate(self, count: int, width: int) -> list[int]:
        reused = sorted(self._free.pop() for _ in range(min(count, len(self._free))))
        fresh = range(len(self.rows), len(self.rows) + count - len(reused))
        self.rows += [VACANT] * len(fresh)
        self.word_signs += [b""] * len(fresh)
        if not self.vectors.shape[1]:
            self.vectors = np.zeros((1, width), np.int8)
            self.signs = pack_signs(self.vectors)
        if len(self.rows) > len(self.times):
            self._grow(max(len(self.rows), int(len(self.times) * GROWTH)))
        return [*reused, *fresh]

    def _grow(self, capacity: int) -> None:
        for name, old in self._columns().items():
            new = np.zeros((capacity, *old.shape[1:]), old.dtype, order="F" if name == "signs" else "C")
            new[: len(old)] = old
            setattr(self, name, new)

    def _fill_columns(self, rows: list[int], passages: list[tuple[Entry, Features]]) -> None:
        vectors = np.frombuffer(b"".join(features.vector for _, features in passages), np.int8)
        vectors = vectors.reshape(len(rows), -1)
        at = np.array(rows)
        self.vectors[at] = vectors
        self.signs[at] = pack_signs(vectors)
        self.scales[at] = np.einsum("ij,ij->i", vectors, vectors, dtype=np.int32) ** -0.5
        self.times[at] = [entry.time for entry, _ in passages]
        self.expiries[at] = [np.inf if entry.expires is None else entry.expires for entry, _ in passages]
        self.scopes[at] = [hash(entry.scope) for entry, _ in passages]
        self.speakers[at] = [hash(entry.speaker) for entry, _ in passages]
        self.asks[at] = [features.asks for _, features in passages]
        self.readable[at] = [features.readable for _, features in passages]
        self.subjects[at] = [features.subject for _, features in passages]

    def _register(self, row: int, entry: Entry, features: Features) -> None:
        record = RowDetails(entry.id, entry.source, entry.order, entry.labels, features.terms)
        self.rows[row] = record
        self.rows_of[entry.id] = (*self.rows_of.get(entry.id, ()), row)
        self.word_signs[row] = features.word_signs
        self._payload += self._size(row, record)
        for key in _keys(record):
            rows = self._postings.get(key)
            if rows is None:
                self._postings[key] = array("I", (row,))
            elif rows[-1] < row:
                rows.append(row)
            else:
                insort(rows, row)
        if entry.source:
            sequence = self._sequences.setdefault(entry.source, [])
            at = bisect_left(sequence, (entry.order, row))
            sequence.insert(at, (entry.order, row))
            self._link(sequence, at)
            self._link(sequence, at + 1)

    def _unregister(self, row: int) -> None:
        record = self.rows[row]
        self._payload -= self._size(row, record)
        self.rows[row], self.word_signs[row] = VACANT, b""
        for key in _keys(record):
            rows = self._postings[key]
            del rows[bisect_left(rows, row)]
            if not rows:
                del self._postings[key]
        if record.source:
            sequence = self._sequences[record.source]
            at = bisect_left(sequence, (record.order, row))
            del sequence[at]
            self._link(sequence, at)
            if not sequence:
                del self._sequences[record.source]

    def _link(self, sequence: list[tuple[int, int]], at: int) -> None:
        """Join the rows on either side of position `at`."""
        earlier = sequence[at - 1][1] if at else NO_ROW
        later = sequence[at][1] if at < len(sequence) else NO_ROW
        if earlier:
            self.after[earlier] = later
        if later:
            self.before[later] = earlier

    def _size(self, row: int, record: RowDetails) -> int:
        # Each term is held twice: with its row, and in the postings.
        return len(self.word_signs[row]) + 2 * len(record.terms)


def _with_speaker(features: Features, speaker: str) -> Features:
    """Add the speaker's name to the terms, so that a question about them finds what they said."""
    named = (
        [term for word in split_words(speaker) if word.isalnum() for term in terms(word)] if speaker else ()
    )
    if not named:
        return features
    hashes = dict.fromkeys([*term_hashes(features.terms), *named])
    return features._replace(terms=struct.pack(f"<{len(hashes)}I", *hashes), subject=named[0])


def _keys(record: RowDetails) -> tuple[Hashable, ...]:
    hashes = term_hashes(record.terms)
    return (*hashes, *set(record.labels)) if record.labels else hashes
