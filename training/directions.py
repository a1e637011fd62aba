"""Texts as unit vectors, for finding their neighbours. Runs in the project's environment."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from memories.cores import on_all_cores
from memories.encoder import Encoder
from memories.search.features import unit
from memories.search.words import split_words


def directions(encoder: Encoder, texts: Sequence[str]) -> np.ndarray:
    """One row for each text."""

    def direction(text: str) -> np.ndarray:
        return unit(encoder.encode(split_words(text))[0].vector)

    return np.array(on_all_cores([partial(direction, text) for text in texts]))
