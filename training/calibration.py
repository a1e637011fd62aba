"""Sets the curves that turn an exported classifier's probabilities into scores. Needs no PyTorch."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path


def write_labels(folder: Path, labels: Iterable[str]) -> None:
    """Name the model's outputs, each uncalibrated."""
    _write(folder, {label: _curve({}) for label in labels})


def calibrate(folder: Path, label: str, points: Mapping[float, float]) -> None:
    """Make each raw probability in `points` read as its score; scores in between are interpolated."""
    _write(folder, json.loads((folder / "labels.json").read_bytes()) | {label: _curve(points)})


def _curve(points: Mapping[float, float]) -> dict[str, list[float]]:
    probabilities, scores = zip((0, 0), *sorted(points.items()), (1, 1), strict=True)
    if list(scores) != sorted(scores):
        raise ValueError(f"Scores must rise with probability: {points}")
    return {"probability": [round(float(value), 6) for value in probabilities], "score": list(scores)}


def _write(folder: Path, curves: dict[str, dict[str, list[float]]]) -> None:
    (folder / "labels.json").write_text(json.dumps(curves) + "\n")
