"""Where training data and intermediate results live, and how they are read and split."""

import json
import zlib
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent / "data"
BUILD = Path(__file__).parent / "build"


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(group: str, percent: int) -> bool:
    """A split that keeps a group on one side, and stays put as the data grows."""
    return zlib.crc32(group.encode()) % 100 < percent
