"""Cuts a row of words into stretches, given how likely each word is to be marked and to start a stretch."""

from itertools import pairwise

import numpy as np

# A stretch is taken to have one of these likelihoods throughout.
LEVELS = np.array([0.02, 0.25, 0.65, 0.97])
# Neighbouring words' marks err together, so each counts for less than a separate witness would.
EVIDENCE = 0.7
NEVER = 1e-6


def stretches(likelihoods: np.ndarray, edges: np.ndarray) -> list[slice]:
    """The likeliest cut, by Viterbi's algorithm. A dip inside a clause is bridged, since no edge is likely
    there, and an edge of exactly 1 is always cut."""
    fits = EVIDENCE * (np.outer(likelihoods, np.log(LEVELS)) + np.outer(1 - likelihoods, np.log(1 - LEVELS)))
    edges = edges.astype(float).clip(NEVER, 1 - NEVER)
    rewards = np.log(edges / (1 - edges)).tolist()
    # For each level: the best total so far, and the cuts that give it as a linked list.
    paths: list[tuple[float, tuple]] = [(0.0, ())] * len(LEVELS)
    for at, fit in enumerate(fits.tolist()):
        total, cuts = max(paths, key=_total)
        cut_here = (total + rewards[at], (at, cuts)) if at else paths[0]
        paths = [max(path, cut_here, key=_total) for path in paths]
        paths = [(total + gain, cuts) for (total, cuts), gain in zip(paths, fit, strict=True)]
    bounds, cuts = [len(likelihoods)], max(paths, key=_total)[1]
    while cuts:
        at, cuts = cuts
        bounds.append(at)
    return [slice(start, stop) for start, stop in pairwise([0, *reversed(bounds)])]


def _total(path: tuple[float, tuple]) -> float:
    return path[0]
