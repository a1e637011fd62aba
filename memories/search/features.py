"""What the index keeps of a text, and the bytes that it is stored as."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from memories.encoder import Encoder, Passage
from memories.search.words import is_content, split_words, terms

FORMAT = 1
MAX_CHARACTERS = 16_000
INT8_RANGE = 127
_HEADER = struct.Struct("<HHHB")


class Features(NamedTuple):
    """One passage of a text."""

    vector: bytes  # int8, one per dimension
    terms: bytes  # distinct little-endian uint32 hashes, in order of appearance
    word_signs: bytes  # one bit per dimension for each content word
    flags: int


def features_version(encoder: Encoder) -> str:
    return f"{FORMAT}-{encoder.fingerprint}"


def extract(encoder: Encoder, text: str) -> bytes:
    """Everything the index needs of `text`. Of a very long one, it reads the start and the end."""
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    return b"".join(_serialise(_describe(passage)) for passage in encoder.encode(split_words(text)))


def parse(blob: bytes) -> Iterator[Features]:
    end = 0
    while end < len(blob):
        vector_size, terms_size, signs_size, flags = _HEADER.unpack_from(blob, end)
        vector_at = end + _HEADER.size
        terms_at = vector_at + vector_size
        signs_at = terms_at + terms_size
        end = signs_at + signs_size
        yield Features(blob[vector_at:terms_at], blob[terms_at:signs_at], blob[signs_at:end], flags)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-12)[..., None]


def content_words(passage: Passage) -> tuple[list[str], np.ndarray]:
    """The words that carry meaning, or all of them if none does, with their unit vectors."""
    kept = [at for at, word in enumerate(passage.words) if is_content(word)] or list(
        range(len(passage.words))
    )
    return [passage.words[at] for at in kept], unit(passage.word_vectors[kept])


def _describe(passage: Passage) -> Features:
    words, vectors = content_words(passage)
    hashes = dict.fromkeys(term for word in words for term in terms(word))
    scaled = passage.vector * (INT8_RANGE / np.abs(passage.vector).max())
    return Features(
        vector=np.rint(scaled).astype(np.int8).tobytes(),
        terms=struct.pack(f"<{len(hashes)}I", *hashes),
        word_signs=np.packbits((vectors if words else passage.vector[None]) > 0, axis=1).tobytes(),
        flags=0,
    )


def _serialise(features: Features) -> bytes:
    *fields, flags = features
    return _HEADER.pack(*map(len, fields), flags) + b"".join(fields)
