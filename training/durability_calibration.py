"""Calibrates an exported write-gate model and fits its kind vectors. Needs no PyTorch."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from memories.encoder import Encoder
from memories.judges.local.classifier import Classifier
from memories.judges.local.kinds import PROJECTIONS_FILE, form_features, topic_features
from training.calibration import calibrate
from training.corpus import BUILD, CASES, DATA, read_jsonl

# Losing a fact costs more than keeping junk, so scores assume five facts for each piece of junk.
FACT_WEIGHT = 5
NEWTON_STEPS = 20
CURVE_LOG_ODDS = np.linspace(-5, 5, 21)
# Kinds with more rows than this are broad headings, not the sort of kind that five examples describe.
NARROW_KIND_ROWS = 12
FORM_SHRINKAGE = 0.3
TOPIC_SHRINKAGE = 2


def fit_scores(folder: Path) -> None:
    """Platt scaling on the development cases, by Newton's method."""
    classifier, cases = Classifier(folder), read_jsonl(CASES / "durability-dev.jsonl")
    inputs = _log_odds_and_one(
        np.array([classifier.probabilities(case["text"])["durable"] for case in cases])
    )
    labels = np.array([case["durable"] for case in cases])
    weighted = inputs.T * np.where(labels, FACT_WEIGHT, 1)
    line = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        fitted = _sigmoid(inputs @ line)
        line += np.linalg.solve(weighted * fitted * (1 - fitted) @ inputs, weighted @ (labels - fitted))
    probabilities = _sigmoid(CURVE_LOG_ODDS)
    scores = _sigmoid(_log_odds_and_one(probabilities) @ line).round(5)
    calibrate(folder, "durable", dict(zip(probabilities.tolist(), scores.tolist(), strict=True)))


def _log_odds_and_one(probabilities: np.ndarray) -> np.ndarray:
    return np.column_stack([np.log(probabilities / (1 - probabilities)), np.ones_like(probabilities)])


def _sigmoid(values: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-values))


def fit_kinds(folder: Path) -> None:
    classifier, encoder, rows = Classifier(folder), Encoder(), read_jsonl(DATA / "durability.jsonl")
    kinds = np.array([row["kind"] for row in rows])
    form = np.array([form_features(row["text"], classifier) for row in rows])
    topic = np.array([topic_features(row["text"], encoder) for row in rows])
    np.savez(
        folder / PROJECTIONS_FILE,
        encoder=encoder.fingerprint,
        form_centre=form.mean(axis=0),
        # The form's widest directions hold the verdict and the grammatical person, which are no kinds.
        form=_whitening(_spread_within(kinds, form) + np.cov(form.T), FORM_SHRINKAGE),
        topic_centre=topic.mean(axis=0),
        topic=_whitening(_spread_within(kinds, topic), TOPIC_SHRINKAGE),
    )


def _spread_within(kinds: np.ndarray, features: np.ndarray) -> np.ndarray:
    narrow = [features[kinds == kind] for kind, count in Counter(kinds).items() if count <= NARROW_KIND_ROWS]
    return np.cov(np.concatenate([members - members.mean(axis=0) for members in narrow]).T)


def _whitening(spread: np.ndarray, shrinkage: float) -> np.ndarray:
    """A projection that plays down the directions in which `spread` is wide."""
    variances, axes = np.linalg.eigh(spread)
    return (axes / np.sqrt(variances + shrinkage * variances.mean())).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=BUILD / "durability")
    folder = parser.parse_args().folder
    fit_scores(folder)
    fit_kinds(folder)


if __name__ == "__main__":
    main()
