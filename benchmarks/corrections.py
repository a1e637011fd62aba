"""How far five corrections carry, and what they disturb.

Each kind in `cases/corrections.jsonl` has 15 texts, and is taught against its natural verdict. Five texts
become corrections and the other ten are new examples, in three rotations. Only new examples that the gate
alone judged the other way count. Accuracy elsewhere is taken on the other kinds' texts, and on the write
gate's own cases. Those hold a few texts of most kinds, which count as errors when they follow, so that figure
overstates the harm.
"""

import argparse
import random
from collections.abc import Sequence
from functools import cache
from statistics import mean
from typing import Any
from unittest.mock import patch

from benchmarks.support import CASES, print_table
from memories.encoder import load_encoder
from memories.judges.lessons import Lesson, Lessons
from memories.judges.local.likeness import likeness_vector
from memories.judges.local.reader import get_reader
from training.corpus import read_jsonl

THRESHOLD = 0.6
CORRECTIONS = 5
SCATTERED = 50

Kind = dict[str, Any]
Labelled = tuple[str, bool]
encoder = cache(load_encoder)


@cache
def gate_score(text: str) -> float:
    score = get_reader().read(text).durability
    return 1.0 if score is None else score


def teach(corrections: Sequence[Labelled]) -> Lessons:
    return Lessons([Lesson(number, *correction) for number, correction in enumerate(corrections)], encoder())


def accuracy(lessons: Lessons, cases: Sequence[Labelled]) -> float:
    scores = [lessons.adjust(text, gate_score(text), THRESHOLD).score for text, _ in cases]
    return 100 * mean(
        (score >= THRESHOLD) == durable for score, (_, durable) in zip(scores, cases, strict=True)
    )


def points_lost(lessons: Lessons, cases: Sequence[Labelled]) -> float:
    return accuracy(teach([]), cases) - accuracy(lessons, cases)


def rotation(kind: Kind, start: int) -> tuple[list[Labelled], list[Labelled]]:
    """The corrections, and the new examples that they have to move."""
    rows = [(text, kind["teach_durable"]) for text in kind["texts"][start:] + kind["texts"][:start]]
    new = [
        (text, durable) for text, durable in rows[CORRECTIONS:] if (gate_score(text) >= THRESHOLD) != durable
    ]
    return rows[:CORRECTIONS], new


def measure(kind: Kind, kinds: list[Kind], general: list[Labelled]) -> list[float]:
    others = [
        (text, not other["teach_durable"]) for other in kinds if other is not kind for text in other["texts"]
    ]
    results = []
    for start in range(0, len(kind["texts"]), CORRECTIONS):
        corrections, new = rotation(kind, start)
        lessons = teach(corrections)
        results.append((accuracy(lessons, new), points_lost(lessons, others), points_lost(lessons, general)))
    return [mean(column) for column in zip(*results, strict=True)]


def report_kinds(chosen: list[Kind], kinds: list[Kind], general: list[Labelled]) -> None:
    table = {kind["kind"]: measure(kind, kinds, general) for kind in chosen}
    table["mean"] = [mean(column) for column in zip(*table.values(), strict=True)]
    print_table(
        ["Kind", "New examples that follow", "Points lost: other kinds", "Points lost: gate cases"],
        [
            (name, f"{follow:.0f}%", f"{near:.2f}", f"{far:.2f}")
            for name, (follow, near, far) in table.items()
        ],
    )


def report_crowded_spaces(chosen: list[Kind], general: list[Labelled]) -> None:
    rotations = [rotation(kind, 0) for kind in chosen]
    together = teach([correction for corrections, _ in rotations for correction in corrections])
    follow = accuracy(together, [example for _, new in rotations for example in new])
    print(f"All {len(chosen)} kinds taught in one space: {follow:.0f}% follow")

    shuffled = random.Random(0).sample(general, len(general))
    for count in (CORRECTIONS, SCATTERED):
        lessons = teach([(text, not durable) for text, durable in shuffled[:count]])
        print(
            f"{count} wrong corrections at random: {points_lost(lessons, shuffled[count:]):.2f} points lost"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="use the kinds that the constants were chosen on")
    tune = parser.parse_args().tune
    kinds = read_jsonl(CASES / "corrections.jsonl")
    chosen = [kind for kind in kinds if (kind["split"] == "tune") == tune]
    cases = read_jsonl(CASES / f"durability-{'dev' if tune else 'test'}.jsonl")
    general = [(case["text"], case["durable"]) for case in cases]
    # Every rotation reads the same thousand texts, and a text's vector never changes.
    with patch("memories.judges.lessons.likeness_vector", cache(likeness_vector)):
        report_kinds(chosen, kinds, general)
        report_crowded_spaces(chosen, general)


if __name__ == "__main__":
    main()
