"""What the index keeps of a text, and the bytes that it is stored as."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from memories.encoder import Encoder, Passage
from memories.words import is_content, split_words, terms

FORMAT = 5  # raise it when the bytes or the terms change, so that stored features are rebuilt
MAX_CHARACTERS = 16_000
INT8_RANGE = 127
_HEADER = struct.Struct("<HIII?e")


class Features(NamedTuple):
    """One passage of a text."""

    vector: bytes  # int8, one per dimension
    terms: bytes  # distinct little-endian uint32 hashes, in order of appearance
    word_signs: bytes  # one bit per dimension for each content word
    subject: int  # the term of a capitalised first word, which is usually a name, or 0
    asks: bool
    readable: float


def features_version(encoder: Encoder) -> str:
    return f"{FORMAT}-{encoder.fingerprint}"


def extract(encoder: Encoder, text: str) -> bytes:
    """Everything the index needs of `text`. Of a very long one, it reads the start and the end."""
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]} {text[-MAX_CHARACTERS // 2 :]}"
    return b"".join(_serialise(_describe(encoder, passage)) for passage in encoder.encode(text))


def keywords_only(encoder: Encoder, text: str) -> bytes:
    """Features that need no run of the model, and that match by terms alone."""
    words = [word for word in split_words(text[:MAX_CHARACTERS]) if is_content(word)]
    hashes = dict.fromkeys(term for word in words for term in terms(word))
    blank = np.ones(encoder.width, np.int8)
    packed = struct.pack(f"<{len(hashes)}I", *hashes)
    return _serialise(Features(blank.tobytes(), packed, pack_signs(blank).tobytes(), 0, False, readable=0.0))


def parse(blob: bytes) -> Iterator[Features]:
    end = 0
    while end < len(blob):
        vector_size, terms_size, signs_size, *traits = _HEADER.unpack_from(blob, end)
        vector_at = end + _HEADER.size
        terms_at = vector_at + vector_size
        signs_at = terms_at + terms_size
        end = signs_at + signs_size
        yield Features(blob[vector_at:terms_at], blob[terms_at:signs_at], blob[signs_at:end], *traits)


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / np.sqrt(vector @ vector)


def pack_signs(vectors: np.ndarray) -> np.ndarray:
    """One bit per dimension, in 64-bit words."""
    bits = np.packbits(vectors > 0, axis=-1)
    if bits.shape[-1] % 8 == 0:
        return bits.view(np.uint64)
    padded = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 8) * 8), np.uint8)
    padded[..., : bits.shape[-1]] = bits
    return padded.view(np.uint64)


def term_hashes(terms: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(terms) // 4}I", terms)


def content_words(words: Sequence[str], vectors: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The words that carry meaning, or all of them if none does, with their vectors."""
    kept = [at for at, word in enumerate(words) if is_content(word)] or list(range(len(words)))
    return [words[at] for at in kept], vectors.take(kept, axis=0)


def _describe(encoder: Encoder, passage: Passage) -> Features:
    words, vectors = content_words(passage.words, passage.word_vectors)
    hashes = dict.fromkeys(term for word in words for term in terms(word))
    opens_with_name = words and words[0] == passage.words[0] and words[0][0].isupper()
    scaled = passage.vector * (INT8_RANGE / np.abs(passage.vector).max())
    return Features(
        vector=np.rint(scaled).astype(np.int8).tobytes(),
        terms=struct.pack(f"<{len(hashes)}I", *hashes),
        word_signs=pack_signs(vectors if words else passage.vector).tobytes(),
        subject=next(iter(hashes)) if opens_with_name else 0,
        asks="?" in passage.words,
        readable=encoder.readable_share(" ".join(words)),
    )


def _serialise(features: Features) -> bytes:
    vector, hashes, signs, *traits = features
    return _HEADER.pack(len(vector), len(hashes), len(signs), *traits) + vector + hashes + signs
