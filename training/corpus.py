"""Where training data and intermediate results live, and how they are read and split."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).parent / "data"
BUILD = Path(__file__).parent / "build"
CASES = Path(__file__).parents[1] / "benchmarks" / "cases"
ENGLISH = "en"


class Line(NamedTuple):
    """One line of a text file in `data/`, whose README gives the formats."""

    language: str
    fields: list[str]

    def labelled(self, label: str) -> list[str]:
        return [field[3:] for field in self.fields if field.startswith(f"{label}: ")]


def read_lines(folder: str, name: str = "*") -> Iterator[Line]:
    for path in sorted((DATA / folder).glob(f"{name}.txt")):
        for line in filter(None, path.read_text(encoding="utf-8").split("\n")):
            yield Line(path.name.partition("-")[0], line.replace("\\n", "\n").split(" || "))


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def labelled_pairs() -> list[dict[str, Any]]:
    return [row for path in sorted(DATA.glob("pairs*.jsonl")) for row in read_jsonl(path)]


def stable_stores() -> list[dict[str, Any]]:
    return read_jsonl(DATA / "stable-stores.jsonl")


def standing_facts() -> set[str]:
    """Texts that a store might hold: none of those that were written to contradict another."""
    facts = {row["old"] for row in labelled_pairs()}
    facts |= {fact for store in stable_stores() for fact in store["facts"]}
    return facts | {row["text"] for row in read_jsonl(DATA / "durability.jsonl") if row["durable"]}


def is_held_out(group: str, percent: int) -> bool:
    """A split that keeps a group on one side, and stays put as the data grows."""
    return zlib.crc32(group.encode()) % 100 < percent


class PublicData(NamedTuple):
    """The public sets that may be trained on. They are not in the repository: see the README."""

    folder: Path

    def memora(self) -> list[dict[str, Any]]:
        return read_jsonl(self.folder / "memora" / "train.jsonl")

    def taskmaster(self) -> list[dict[str, Any]]:
        return read_jsonl(self.folder / "taskmaster" / "coffee.jsonl")

    def clinc(self) -> list[dict[str, Any]]:
        """Whole intents are held out for testing, since the commands of one intent paraphrase each other."""
        rows = read_jsonl(self.folder / "clinc150" / "commands.jsonl")
        return [row for row in rows if not is_held_out(row["intent"], 30)]
