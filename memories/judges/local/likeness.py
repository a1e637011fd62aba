"""Vectors that are close for texts that an operator would judge alike, by their topic or their form."""

from functools import cache

import numpy as np

from memories.encoder import Encoder, PackagedEncoder
from memories.judges.local.reader import get_reader
from memories.pieces import WEIGHTS
from memories.search.features import unit

PROJECTIONS_FILE = "likeness.npz"
OPENING_CHARACTERS = 300


def likeness_vector(text: str, encoder: Encoder) -> np.ndarray:
    """Form and topic side by side. The topic is left out for an encoder that it was not fitted on."""
    opening = text[:OPENING_CHARACTERS]
    parts = [_project("form", form_features(opening))]
    if isinstance(encoder, PackagedEncoder):
        parts.append(_project("topic", topic_features(opening, encoder)))
    return unit(np.concatenate(parts))


def form_features(text: str) -> np.ndarray:
    return unit(get_reader().form(text))


def topic_features(text: str, encoder: Encoder) -> np.ndarray:
    return unit(encoder.encode(text)[0].vector)


def _project(part: str, features: np.ndarray) -> np.ndarray:
    arrays = _projections()
    return unit((features - arrays[f"{part}_centre"]) @ arrays[part])


@cache
def _projections() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS / PROJECTIONS_FILE) as arrays:
        return dict(arrays)
