"""The write gate's model-level figures: the share of each set that it keeps at the default threshold."""

import argparse
from collections import defaultdict
from pathlib import Path

from memories.judges.local.durability import FOLDER, DurabilityModel
from training.corpus import CASES, read_jsonl
from training.durability_data import commands
from training.locomo import read_locomo

THRESHOLD = 0.6


def own_cases() -> dict[str, list[str]]:
    sets = defaultdict(list)
    for row in read_jsonl(CASES / "durability-test.jsonl"):
        name = "durable" if row["durable"] else "junk"
        sets[name].append(row["text"])
        if row["hard"]:
            sets[f"{name}, hard"].append(row["text"])
    sets["other languages"] = [row["text"] for row in read_jsonl(CASES / "durability-languages.jsonl")]
    return dict(sorted(sets.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=FOLDER)
    for name in ("--clinc", "--locomo", "--prefeval"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()

    sets = own_cases()
    if options.clinc:
        sets["CLINC150, held-out intents"] = commands(options.clinc, held_out=True)
        sets["CLINC150, trained intents"] = commands(options.clinc, held_out=False)[::5]
    if options.locomo:
        sets["LoCoMo observations"] = [
            fact.text for chat in read_locomo(options.locomo) for fact in chat.facts
        ]
    if options.prefeval:
        sets["PrefEval preferences"] = [row["preference"] for row in read_jsonl(options.prefeval)]
    model = DurabilityModel(options.model)
    for name, texts in sets.items():
        scores = [model.score(text) for text in texts]
        kept = sum(score is None or score >= THRESHOLD for score in scores)
        print(f"{name:28} kept {kept / len(texts):6.1%} of {len(texts)}, {scores.count(None)} as unreadable")


if __name__ == "__main__":
    main()
