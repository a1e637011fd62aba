"""Sentence encoders in ONNX, giving a vector for a passage and one for each of its words."""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from memories.errors import ConfigError
from memories.onnx import open_session
from memories.pieces import END, START, UNKNOWN, WEIGHTS, readable_share, split_pieces
from memories.words import UNSPACED, split_words

PASSAGE_PIECES = 110
WORD_PIECES = 16

TOKENIZER_FILE = "tokenizer.json"
MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
# English vocabularies hold 30,000 to 50,000 tokens, and multilingual ones over 100,000.
MULTILINGUAL_VOCABULARY = 100_000
LAST_LATIN_LETTER = "\u024f"

_UNSPACED = re.compile(f"[{UNSPACED}]")


class Word(NamedTuple):
    text: str
    ids: list[int]


class Passage(NamedTuple):
    """A run of words that the model read at once."""

    words: list[str]
    word_vectors: np.ndarray
    vector: np.ndarray
    # How likely it is to ask about the way things were before. Only the packaged encoder can tell.
    asks_about_past: float = 0.0


class Encoder(ABC):
    """Thread-safe. Each passage runs alone, because a quantised model's output depends on its batch."""

    name: str
    fingerprint: str
    width: int
    # How much a text's vector counts in ranking, beside a weight of 1 for its words' vectors.
    meaning_weight: float

    def encode(self, text: str) -> list[Passage]:
        return self.read_passages(self.split(text))

    def read_passages(self, words: list[Word]) -> list[Passage]:
        """Read words in as few passages of about equal length as will hold them."""
        ends = list(accumulate(len(word.ids) for word in words))
        if not ends or ends[-1] <= PASSAGE_PIECES:
            return [self.read(words)]
        count = -(-ends[-1] // PASSAGE_PIECES)
        cuts = np.searchsorted(ends, np.arange(count + 1) * ends[-1] // count, side="right").tolist()
        return [self.read(words[start:end]) for start, end in pairwise(cuts)]

    @abstractmethod
    def split(self, text: str) -> list[Word]:
        """Words and punctuation marks, each with at least one piece."""

    @abstractmethod
    def read(self, words: list[Word]) -> Passage: ...

    @abstractmethod
    def readable_share(self, text: str) -> float:
        """How much of the text is in a script that the model reads, from 0 to 1."""


def load_encoder(model: str = "") -> Encoder:
    """The encoder that a hub name or a folder holds, or else the packaged one."""
    if not model:
        return PackagedEncoder()
    try:
        return ExternalEncoder(model)
    except Exception as error:  # The hub, the tokenizer and the runtime share no narrower base class.
        raise ConfigError(
            f"Cannot load the embedding model {model!r} ({type(error).__name__}). Point "
            f"JEVMEMORY_EMBEDDING_MODEL at a local folder that holds a sentence encoder's "
            f"{TOKENIZER_FILE} and one of: {', '.join(MODEL_FILES)}."
        ) from error


class PackagedEncoder(Encoder):
    """Trained to find the facts that a turn needs. See docs/models/encoder.md."""

    name = "packaged"
    width = 384
    meaning_weight = 0.7

    def __init__(self, weights: Path = WEIGHTS / "encoder.onnx") -> None:
        self.fingerprint = _fingerprint(weights)
        self._session = open_session(weights)

    def split(self, text: str) -> list[Word]:
        return words_of_pieces(text)

    def read(self, words: list[Word]) -> Passage:
        ids = np.array([[START, *chain.from_iterable(word.ids for word in words), END]], np.int64)
        pieces, vector, past = self._session.run(None, {"input_ids": ids})
        return Passage([word.text for word in words], _word_sums(pieces, words), vector, float(past[0]))

    def readable_share(self, text: str) -> float:
        return readable_share(text)


def words_of_pieces(text: str) -> list[Word]:
    """In a script without spaces, each piece of the vocabulary counts as a word."""
    words: list[Word] = []
    in_a_word = False
    for id_, (start, end) in zip(*split_pieces(text), strict=True):
        piece = text[start:end]
        if not (bare := piece.lstrip()):
            in_a_word = False
            continue
        is_letters = len(split_words(f"a{bare[0]}")) == 1 and not _UNSPACED.match(bare)
        if id_ == UNKNOWN:
            words += [Word(word, [UNKNOWN]) for word in split_words(bare)]
        elif in_a_word and is_letters and bare == piece and _has_room(words[-1], bare):
            words[-1] = Word(words[-1].text + bare, [*words[-1].ids, id_])
        else:
            words.append(Word(bare, [id_]))
        in_a_word = is_letters and id_ != UNKNOWN
    return words


def _has_room(word: Word, piece: str) -> bool:
    """The letters of "klm4821" are a word of their own, as they are in "KLM-4821"."""
    starts_a_number = piece[0].isdigit() and len(word.text) > 1 and word.text.isalpha()
    return len(word.ids) < WORD_PIECES and not starts_a_number


class ExternalEncoder(Encoder):
    """Any model that outputs token vectors. A text's vector is their sum."""

    meaning_weight = 0.5

    def __init__(self, model: str) -> None:
        from tokenizers import Tokenizer

        self.name, folder = model, _model_folder(model)
        weights = _weights_in(folder)
        if weights is None:
            raise FileNotFoundError(folder)
        self.fingerprint = _fingerprint(weights)
        tokenizer = Tokenizer.from_file(folder / TOKENIZER_FILE)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._start, self._end = self._tokenizer.encode("").ids
        self._session = open_session(weights)
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._output = [next(node.name for node in self._session.get_outputs() if len(node.shape) == 3)]
        self._is_multilingual = self._tokenizer.get_vocab_size() > MULTILINGUAL_VOCABULARY
        self.width = len(self.read([]).vector)

    def split(self, text: str) -> list[Word]:
        return [
            Word(
                word, self._tokenizer.encode(word, add_special_tokens=False).ids[:WORD_PIECES] or [self._end]
            )
            for word in split_words(text)
        ]

    def read(self, words: list[Word]) -> Passage:
        ids = [self._start, *chain.from_iterable(word.ids for word in words), self._end]
        inputs = np.array([[ids], [[1] * len(ids)], [[0] * len(ids)]], np.int64)
        feed = {name: inputs[INPUTS.index(name)] for name in self._inputs}
        pieces = self._session.run(self._output, feed)[0][0]
        return Passage([word.text for word in words], _word_sums(pieces, words), np.add.reduce(pieces))

    def readable_share(self, text: str) -> float:
        letters = [*filter(str.isalpha, text)]
        if self._is_multilingual or not letters:
            return 1.0
        return sum(letter <= LAST_LATIN_LETTER for letter in letters) / len(letters)


def _word_sums(pieces: np.ndarray, words: list[Word]) -> np.ndarray:
    """Each word's vector, from those of a passage's pieces, which begin with a start mark."""
    bounds = list(accumulate((len(word.ids) for word in words), initial=1))
    sums = pieces.take(bounds[:-1], axis=0)
    for at, (start, end) in enumerate(pairwise(bounds)):
        if end - start > 1:
            sums[at] = np.add.reduce(pieces[start:end])
    return sums


def _fingerprint(weights: Path) -> str:
    with weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def _weights_in(folder: Path) -> Path | None:
    return next((folder / name for name in MODEL_FILES if (folder / name).is_file()), None)


def _model_folder(model: str) -> Path:
    local = Path(model).expanduser()
    if local.is_dir():
        return local
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    return _cached(model) or _download(model)


def _cached(name: str) -> Path | None:
    """Asking the hub at every start would send something off the machine."""
    from huggingface_hub import try_to_load_from_cache

    tokenizer = try_to_load_from_cache(name, TOKENIZER_FILE)
    folder = Path(tokenizer).parent if isinstance(tokenizer, str) else None
    return folder if folder and _weights_in(folder) else None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = Path(hf_hub_download(name, TOKENIZER_FILE)).parent
    for file in MODEL_FILES:
        try:
            hf_hub_download(name, file)
        except RemoteEntryNotFoundError:
            continue
        break
    return folder
