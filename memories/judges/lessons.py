"""Operators' corrections, applied to the write gate's scores without retraining.

Alone, a correction covers little more than its own paraphrases. Similar corrections that agree form a group,
whose mean keeps what they share and loses their particulars, so it can be trusted much further out.
"""

import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memories.encoder import Encoder
from memories.judges.local.likeness import likeness_vector
from memories.pieces import is_readable

GROUP_SIZE = 5
# How similar a text must be to the mean of one, two... corrections for them to cover it.
REACH = (0.55, 0.42, 0.32, 0.24, 0.18)
# Corrections that are much alike describe a narrow kind, so their group's reach shrinks.
NARROWING = 0.5
# The least mean similarity within a group. It rises with the corrections, as chance likenesses do.
COHESION = 0.05
COHESION_GROWTH = 0.04
LEAST_CERTAINTY = 0.1
CACHED_VECTORS = 4_000

# Each new correction rebuilds its space's `Lessons`. Keys are digests, so no forgotten text stays here.
_vectors: dict[bytes, np.ndarray] = {}


class Lesson(NamedTuple):
    id: int
    text: str
    durable: bool


class Adjusted(NamedTuple):
    score: float
    lesson_ids: tuple[int, ...]


class _Group(NamedTuple):
    durable: bool
    lesson_ids: tuple[int, ...]
    direction: np.ndarray
    reach: float


class Lessons:
    """Keeps no text. Of two corrections on the same text, the one with the higher id counts."""

    def __init__(self, examples: Sequence[Lesson], encoder: Encoder) -> None:
        self._encoder = encoder
        latest = {lesson.text: lesson for lesson in sorted(examples) if is_readable(lesson.text)}
        groups = [
            group
            for durable in (False, True)
            for group in _groups([lesson for lesson in latest.values() if lesson.durable == durable], encoder)
        ]
        self._verdicts = [(group.durable, group.lesson_ids) for group in groups]
        self._directions = np.array([group.direction for group in groups])
        self._reaches = np.array([group.reach for group in groups])

    def adjust(self, text: str, score: float, threshold: float) -> Adjusted:
        """Move the score across the threshold if the group that covers the text best disagrees with it."""
        # To the models, all texts in a script that they cannot read are of one kind.
        if not self._verdicts or not is_readable(text):
            return Adjusted(score, ())
        similarities = self._directions @ likeness_vector(text, self._encoder)
        closeness = (similarities - self._reaches) / (1 - self._reaches)
        best = int(closeness.argmax())
        durable, lesson_ids = self._verdicts[best]
        certainty = min(1.0, LEAST_CERTAINTY + float(closeness[best]))
        taught = threshold + certainty * (durable - threshold)
        if closeness[best] <= 0 or (taught >= threshold) == (score >= threshold):
            return Adjusted(score, ())
        return Adjusted(taught, lesson_ids)


def _groups(lessons: Sequence[Lesson], encoder: Encoder) -> list[_Group]:
    """A group for each lesson alone, and one with those most like it. All must teach the same verdict."""
    if not lessons:
        return []
    vectors = np.array([_vector(lesson.text, encoder) for lesson in lessons])
    similarities = vectors @ vectors.T
    memberships = {
        members for index in range(len(lessons)) for members in ((index,), _kin(similarities, index))
    }
    groups = []
    for members in sorted(memberships):
        total = vectors[list(members)].sum(axis=0)
        reach = REACH[len(members) - 1] + NARROWING * _cohesion(similarities, members)
        lesson_ids = tuple(lessons[index].id for index in members)
        groups.append(_Group(lessons[0].durable, lesson_ids, total / np.linalg.norm(total), reach))
    return groups


def _kin(similarities: np.ndarray, index: int) -> tuple[int, ...]:
    """The largest set of a lesson and its nearest neighbours that is too much alike for chance."""
    least = COHESION + COHESION_GROWTH * math.log(max(1, len(similarities) / GROUP_SIZE))
    members = np.argsort(-similarities[index])[:GROUP_SIZE].tolist()
    while len(members) > 1 and _cohesion(similarities, members) < least:
        members.pop()
    return tuple(sorted(members))


def _cohesion(similarities: np.ndarray, members: Sequence[int]) -> float:
    """The mean similarity of two different members, or zero for a lesson alone."""
    size = len(members)
    return (float(similarities[np.ix_(members, members)].sum()) - size) / max(1, size * (size - 1))


def _vector(text: str, encoder: Encoder) -> np.ndarray:
    digest = hashlib.sha256(f"{encoder.fingerprint}{text}".encode()).digest()
    vector = _vectors.get(digest)
    if vector is None:
        if len(_vectors) >= CACHED_VECTORS:
            _vectors.clear()
        vector = _vectors[digest] = likeness_vector(text, encoder)
    return vector
