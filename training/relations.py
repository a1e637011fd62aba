"""Trains and exports a relation model: `python -m training.relations quick|careful`."""

import argparse
from pathlib import Path

from training import relation_data as data
from training.adapters import adapt
from training.corpus import BUILD
from training.export import export
from training.finetune import fit, load

CAREFUL_BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
QUICK_BASE = "sentence-transformers/all-MiniLM-L6-v2"


def train_careful(folder: Path) -> None:
    rows = data.written()
    rows += data.variants(rows, count=350) + data.stable_neighbours()[:2300]
    learner = adapt(load(CAREFUL_BASE, data.LABELS, max_tokens=112))
    fit(learner, [row.example() for row in rows], epochs=2, rate=6e-4, batch_size=24)
    export(learner, folder, four_bit_layers="four_bit")


def train_quick(folder: Path) -> None:
    rows = data.written()
    rows += data.variants(rows, count=700) + data.stable_neighbours() + data.strangers(rows, count=1500)
    rows += data.wordy(count=1800)
    learner = load(QUICK_BASE, data.LABELS, max_tokens=96)
    fit(learner, [row.example() for row in rows] + data.taught(), epochs=4, rate=2.5e-4, batch_size=48)
    export(learner, folder)


def main() -> None:
    recipes = {"quick": train_quick, "careful": train_careful}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=recipes)
    parser.add_argument("--output", type=Path, default=BUILD)
    options = parser.parse_args()
    recipes[options.model](options.output / f"relations-{options.model}")


if __name__ == "__main__":
    main()
