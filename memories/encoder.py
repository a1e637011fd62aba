"""A sentence encoder in ONNX, giving a vector for a passage and one for each of its words."""

import hashlib
import os
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from memories.errors import ConfigError
from memories.onnx import open_session

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENIZER_FILE = "tokenizer.json"
MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
PASSAGE_TOKENS = 110
WORD_TOKENS = 16
# English vocabularies hold 30,000 to 50,000 tokens, and multilingual ones over 100,000.
MULTILINGUAL_VOCABULARY = 100_000


class Passage(NamedTuple):
    """A run of words that the model read at once. Each vector is the sum of its tokens' vectors."""

    words: Sequence[str]
    word_vectors: np.ndarray
    vector: np.ndarray


class Encoder:
    """Thread-safe. Each passage runs alone, because a quantised model's output depends on its batch."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.name = model
        try:
            self._load(_model_folder(model))
        except Exception as error:  # The hub, the tokenizer and the runtime share no narrower base class.
            raise ConfigError(
                f"Cannot load the embedding model {model!r} ({type(error).__name__}). Point "
                f"JEVMEMORY_EMBEDDING_MODEL at a local folder that holds a sentence encoder's "
                f"{TOKENIZER_FILE} and one of: {', '.join(MODEL_FILES)}."
            ) from error

    def _load(self, folder: Path) -> None:
        weights = _weights_in(folder)
        if weights is None:
            raise FileNotFoundError(folder)
        with weights.open("rb") as file:
            self.fingerprint = hashlib.file_digest(file, "sha256").hexdigest()[:24]
        tokenizer = Tokenizer.from_file(folder / TOKENIZER_FILE)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._start, self._end = self._tokenizer.encode("").ids
        self._session = open_session(weights)
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._output = [next(node.name for node in self._session.get_outputs() if len(node.shape) == 3)]
        self.multilingual = self._tokenizer.get_vocab_size() > MULTILINGUAL_VOCABULARY
        self.width = len(self.encode([])[0].vector)

    def encode(self, words: Sequence[str]) -> list[Passage]:
        """Read words and punctuation marks, in as few passages of about equal length as will hold them."""
        pieces = [
            self._tokenizer.encode(word, add_special_tokens=False).ids[:WORD_TOKENS] or [self._end]
            for word in words
        ]
        ends = list(accumulate(map(len, pieces)))
        if not ends or ends[-1] <= PASSAGE_TOKENS:
            return [self._read(words, pieces)]
        count = -(-ends[-1] // PASSAGE_TOKENS)
        cuts = np.searchsorted(ends, np.arange(count + 1) * ends[-1] // count, side="right").tolist()
        return [self._read(words[a:b], pieces[a:b]) for a, b in pairwise(cuts)]

    def _read(self, words: Sequence[str], pieces: list[list[int]]) -> Passage:
        ids = [self._start, *chain.from_iterable(pieces), self._end]
        inputs = np.array([[ids], [[1] * len(ids)], [[0] * len(ids)]], np.int64)
        feed = {name: inputs[INPUTS.index(name)] for name in self._inputs}
        tokens = self._session.run(self._output, feed)[0][0]
        bounds = list(accumulate(map(len, pieces), initial=1))
        word_vectors = tokens.take(bounds[:-1], axis=0)
        for at, (start, end) in enumerate(pairwise(bounds)):
            if end - start > 1:
                word_vectors[at] = np.add.reduce(tokens[start:end])
        return Passage(words, word_vectors, np.add.reduce(tokens))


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
