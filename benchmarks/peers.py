"""Mem0 and plain vector search, with our embedding model. Each runs in a process of its own.

Their calls are timed inside that process, so the times hold no transport.
"""

import logging
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import md5
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.support import BATCH, timed
from memories.encoder import load_encoder
from memories.search.features import unit

PEERS_MODEL = "Xenova/all-MiniLM-L6-v2"


class Setup(NamedTuple):
    name: str
    store: str | None  # Mem0's vector store
    full_precision: bool = False


CHROMA = Setup("Mem0 on Chroma", "chroma")
VECTORS = Setup("Plain vector search", None)
PEERS = (Setup("Mem0, default hybrid", "qdrant"), CHROMA, Setup("Mem0 on FAISS", "faiss"), VECTORS)
# Mem0's own embedders load the model at full precision, so this is nearer to what its users get.
AT_FULL_PRECISION = (
    Setup("Mem0 on Chroma, float32 model", "chroma", full_precision=True),
    Setup("Mem0 on FAISS, float32 model", "faiss", full_precision=True),
)
QUIET = {
    "MEM0_TELEMETRY": "False",
    "ANONYMIZED_TELEMETRY": "False",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENAI_API_KEY": "unused",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
USER = "user"


class Embedder:
    def __init__(self, folder: Path, *, full_precision: bool) -> None:
        if full_precision:
            for file in ("tokenizer.json", "onnx/model.onnx"):
                (folder / Path(file).name).symlink_to(hf_hub_download(PEERS_MODEL, file))
        self.encoder = load_encoder(str(folder) if full_precision else PEERS_MODEL)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return unit(sum(passage.vector for passage in self.encoder.encode(text))).tolist()

    def embed_batch(self, texts: list[str], memory_action: str | None = None) -> list[list[float]]:
        return [self.embed(text) for text in texts]


class Peer(Protocol):
    def load(self, texts: list[str]) -> None: ...
    def add(self, text: str) -> None: ...
    def search(self, query: str, limit: int = 20) -> list[str]: ...


class Vectors:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder, self.texts = embedder, list[str]()
        self.matrix = np.empty((0, self.embedder.encoder.width), np.float32)

    def load(self, texts: list[str]) -> None:
        self.texts += texts
        self.matrix = np.vstack([self.matrix, np.array(self.embedder.embed_batch(texts), np.float32)])

    def add(self, text: str) -> None:
        self.load([text])

    def search(self, query: str, limit: int = 20) -> list[str]:
        distances = -(self.matrix @ np.array(self.embedder.embed(query), np.float32))
        best = np.argpartition(distances, min(limit, len(distances)) - 1)[:limit]
        return [self.texts[at] for at in best[np.argsort(distances[best])]]


class Mem0:
    def __init__(self, store: str, folder: Path, embedder: Embedder) -> None:
        if store != "qdrant":
            sys.modules["spacy"] = None  # these stores have no keyword search, and are fastest without it
        elif not find_spec("en_core_web_sm"):
            raise SystemExit("Mem0's hybrid mode needs: python -m spacy download en_core_web_sm")
        from mem0 import Memory

        width = {} if store == "chroma" else {"embedding_model_dims": embedder.encoder.width}
        vector_store = {"provider": store, "config": {"path": str(folder / store), **width}}
        history = str(folder / "history.db")
        self.memory = Memory.from_config({"vector_store": vector_store, "history_db_path": history})
        self.memory.embedding_model = embedder
        if store == "qdrant":
            self.memory.vector_store._bm25_encoder = _local_bm25(folder)

    def load(self, texts: list[str]) -> None:
        """The rows that `add` writes, in bulk: on FAISS each `add` saves the whole store."""
        from mem0.utils.lemmatization import lemmatize_for_bm25

        now = datetime.now(UTC).isoformat()
        for start in range(0, len(texts), BATCH):
            batch = texts[start : start + BATCH]
            payloads = [
                {"user_id": USER, "role": "user", "data": text, "created_at": now, "updated_at": now}
                | {"hash": md5(text.encode()).hexdigest(), "text_lemmatized": lemmatize_for_bm25(text)}
                for text in batch
            ]
            vectors, ids = self.memory.embedding_model.embed_batch(batch), [str(uuid4()) for _ in batch]
            self.memory.vector_store.insert(vectors=vectors, ids=ids, payloads=payloads)

    def add(self, text: str) -> None:
        self.memory.add(text, user_id=USER, infer=False)

    def search(self, query: str, limit: int = 20) -> list[str]:
        found = self.memory.search(query, filters={"user_id": USER}, top_k=limit)
        return [result["memory"] for result in found["results"]]


def _local_bm25(folder: Path) -> Any:
    """The BM25 "model" is only a list of stop words."""
    from fastembed import SparseTextEmbedding
    from spacy.lang.en.stop_words import STOP_WORDS

    (folder / "english.txt").write_text("\n".join(STOP_WORDS), encoding="utf-8")
    (folder / "mock.file").touch()
    return SparseTextEmbedding("Qdrant/bm25", cache_dir=str(folder), specific_model_path=str(folder))


_peer: Peer


def _reset(setup: Setup, parent: str) -> None:
    global _peer
    logging.disable(logging.WARNING)
    folder = Path(tempfile.mkdtemp(dir=parent))
    embedder = Embedder(folder, full_precision=setup.full_precision)
    _peer = Mem0(setup.store, folder, embedder) if setup.store else Vectors(embedder)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_peer, method)(*arguments)


def _timed(method: str, inputs: list[str]) -> list[float]:
    return timed(getattr(_peer, method), inputs)


class Running:
    def __init__(self, setup: Setup, process: ProcessPoolExecutor, folder: str) -> None:
        self.setup, self._process, self._folder = setup, process, folder

    def fill(self, texts: list[str]) -> None:
        """Start an empty store and load these texts."""
        self._process.submit(_reset, self.setup, self._folder).result()
        self._process.submit(_call, "load", texts).result()

    def search(self, query: str, limit: int) -> list[str]:
        return self._process.submit(_call, "search", query, limit).result()

    def timed(self, method: str, inputs: list[str]) -> list[float]:
        return self._process.submit(_timed, method, inputs).result()


@contextmanager
def running(setup: Setup) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= QUIET | {"MEM0_DIR": folder}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield Running(setup, process, folder)
            process.submit(_reset, VECTORS, folder)  # closes the store while its library can still do so
