"""Fits the projections by which operators' corrections reach similar texts. Needs no PyTorch."""

from collections import Counter

import numpy as np

from memories.encoder import PackagedEncoder
from memories.judges.local.likeness import PROJECTIONS_FILE, form_features, topic_features
from memories.pieces import WEIGHTS
from training.corpus import DATA, read_jsonl

# Kinds with more rows than this are broad headings, not the sort of kind that five examples describe.
NARROW_KIND_ROWS = 12
FORM_SHRINKAGE = 0.3
TOPIC_SHRINKAGE = 2


def main() -> None:
    encoder, rows = PackagedEncoder(), read_jsonl(DATA / "durability.jsonl")
    kinds = np.array([row["kind"] for row in rows])
    form = np.array([form_features(row["text"]) for row in rows])
    topic = np.array([topic_features(row["text"], encoder) for row in rows])
    np.savez(
        WEIGHTS / PROJECTIONS_FILE,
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


if __name__ == "__main__":
    main()
