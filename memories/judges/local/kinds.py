"""Vectors that are close for texts of one kind, whether the kind is a topic or a form."""

from functools import cache

import numpy as np

from memories.encoder import Encoder
from memories.judges.local.classifier import Classifier
from memories.judges.local.durability import FOLDER, WINDOW_CHARACTERS, load_classifier
from memories.search.features import unit
from memories.search.words import split_words

PROJECTIONS_FILE = "kinds.npz"


def kind_vector(text: str, encoder: Encoder) -> np.ndarray:
    """Form and topic side by side. The topic is left out for an encoder that it was not fitted on."""
    opening = text[:WINDOW_CHARACTERS]
    parts = [_project("form", form_features(opening, load_classifier(FOLDER)))]
    if encoder.fingerprint == _projections()["encoder"]:
        parts.append(_project("topic", topic_features(opening, encoder)))
    return unit(np.concatenate(parts))


def form_features(text: str, classifier: Classifier) -> np.ndarray:
    return unit(classifier.output("hidden_states", text).mean(axis=0))


def topic_features(text: str, encoder: Encoder) -> np.ndarray:
    return unit(encoder.encode(split_words(text))[0].vector)


def _project(part: str, features: np.ndarray) -> np.ndarray:
    arrays = _projections()
    return unit((features - arrays[f"{part}_centre"]) @ arrays[part])


@cache
def _projections() -> dict[str, np.ndarray]:
    with np.load(FOLDER / PROJECTIONS_FILE) as arrays:
        return dict(arrays)
