"""Where training data and intermediate results live, and how they are read and split."""

import json
import zlib
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
BUILD = Path(__file__).parent / "build"
CASES = Path(__file__).parent.parent / "benchmarks" / "cases"
TAUGHT = BUILD / "taught.jsonl"


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def labelled_pairs() -> list[dict[str, Any]]:
    return [row for path in sorted(DATA.glob("pairs*.jsonl")) for row in read_jsonl(path)]


def standing_facts() -> set[str]:
    """Texts that a store might hold: none of those that were written to contradict another."""
    facts = {row["old"] for row in labelled_pairs()}
    facts |= {fact for store in read_jsonl(DATA / "stable-stores.jsonl") for fact in store["facts"]}
    return facts | {row["text"] for row in read_jsonl(DATA / "durability.jsonl") if row["durable"]}


def is_held_out(group: str, percent: int) -> bool:
    """A split that keeps a group on one side, and stays put as the data grows."""
    return zlib.crc32(group.encode()) % 100 < percent
