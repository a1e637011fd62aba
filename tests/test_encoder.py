import os
import select
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memories.encoder import PASSAGE_PIECES, WORD_PIECES, _cached, load_encoder
from memories.errors import ConfigError
from memories.search import extract, features_version
from tests.support.models import HUB_ENCODER


@pytest.fixture(scope="module", params=["", HUB_ENCODER], ids=["packaged", "from the hub"])
def encoder(request):
    return load_encoder(request.param)


def load_in_a_new_process(model, **environment):
    code = f"from memories.encoder import load_encoder; print(load_encoder({model!r}).fingerprint)"
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )


def test_a_long_text_is_read_in_passages_that_lose_no_word(encoder):
    text = " ".join(["An", "unpronounceable", "x7" * 200, "我住在北京", "."] * 40)
    passages = encoder.encode(text)
    assert "".join(word for passage in passages for word in passage.words) == text.replace(" ", "")
    for passage in passages:
        assert 0 < len(passage.words) <= PASSAGE_PIECES + WORD_PIECES
        assert passage.word_vectors.shape == (len(passage.words), len(passage.vector))


def test_features_do_not_depend_on_what_else_is_being_encoded(encoder):
    texts = [f"I have kept {count} bees since spring." * (1 + count % 3) for count in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda text: extract(encoder, text), texts))
    assert together == [extract(encoder, text) for text in texts]


def test_the_version_follows_the_weights_and_not_their_location(tmp_path):
    encoder, folder = load_encoder(HUB_ENCODER), _cached(HUB_ENCODER)
    (tmp_path / "tokenizer.json").write_bytes((folder / "tokenizer.json").read_bytes())
    # Appending a protobuf field (doc_string) makes other bytes that are still a model.
    (tmp_path / "model.onnx").write_bytes((folder / "onnx/model_quantized.onnx").read_bytes() + b"\x32\x01x")
    assert features_version(load_encoder(str(folder))) == features_version(encoder)
    assert features_version(load_encoder(str(tmp_path))) != features_version(encoder)
    assert len(features_version(encoder)) <= 40


def test_the_packaged_model_and_a_cached_one_load_without_asking_the_hub(encoder, request):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        loaded = load_in_a_new_process(
            request.node.callspec.params["encoder"], HF_ENDPOINT=f"http://127.0.0.1:{hub.getsockname()[1]}"
        )
        waiting_connections, _, _ = select.select([hub], [], [], 0)
    assert (loaded.stdout, waiting_connections) == (f"{encoder.fingerprint}\n", [])


def test_a_failed_download_says_how_to_use_a_local_folder(tmp_path):
    error = load_in_a_new_process(HUB_ENCODER, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1").stderr
    assert "ConfigError" in error
    assert "JEVMEMORY_EMBEDDING_MODEL" in error


def test_a_folder_without_a_model_is_told_what_it_must_hold(tmp_path):
    with pytest.raises(ConfigError, match=r"tokenizer\.json.*model\.onnx"):
        load_encoder(str(tmp_path))
