"""Turns a fine-tuned model into the folder that `Classifier` runs."""

import copy
import io
import logging
import shutil
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx.external_data_helper import set_external_data
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_by_fusion
from tokenizers import Tokenizer
from transformers import AttentionInterface, PreTrainedModel

from training.calibration import write_labels
from training.finetune import Learner
from training.quantise import to_4_bits, to_8_bits

LARGEST_FILE = 30_000_000
SMALLEST_MOVED_TENSOR = 100_000


def _fusable_attention(
    _module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *_: Any,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Maskless attention, in the form that ONNX Runtime recognises and replaces with one fast operator."""
    weights = (query @ key.transpose(2, 3) / (1 / options["scaling"])).softmax(-1)
    return (weights @ value).transpose(1, 2), None


AttentionInterface.register("fusable", _fusable_attention)


class _Unpadded(torch.nn.Module):
    """The model as it is run: one input, so no attention mask, and probabilities out."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = copy.deepcopy(model).float()
        if model.config.model_type == "bert":
            self.model.set_attn_implementation("fusable")
        # Only the first token is classified, so the last layer need not finish the others.
        last_attention = self.model.base_model.encoder.layer[-1].attention
        last_attention.register_forward_hook(lambda _module, _inputs, outputs: (outputs[0][:, :1], None))

    def forward(self, input_ids: torch.Tensor, token_type_ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, token_type_ids=token_type_ids).logits.softmax(-1)


def export(learner: Learner, folder: Path, *, four_bit_layers: str | None = None) -> None:
    """Write an uncalibrated classifier.

    Word embeddings take 4 bits, as do layers whose name holds `four_bit_layers`. Other layers take 8.
    """
    logging.disable(logging.INFO)
    folder.mkdir(parents=True, exist_ok=True)
    graph = _trace(learner)
    marks = ["word_embeddings", four_bit_layers] if four_bit_layers else ["word_embeddings"]
    names = [node.name for node in graph.graph.node if any(mark in node.name for mark in marks)]
    to_8_bits(to_4_bits(graph, names), folder / "model.onnx")
    _split_if_large(folder / "model.onnx")

    tokenizer = Tokenizer.from_str(learner.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(learner.tokenizer.model_max_length)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_labels(folder, learner.model.config.id2label.values())


def _split_if_large(path: Path) -> None:
    """Move weights into side files, each small enough for a git host."""
    for stale in path.parent.glob("*.data"):
        stale.unlink()
    if path.stat().st_size <= LARGEST_FILE:
        return
    graph, moved = onnx.load(path), 0
    for tensor in graph.graph.initializer:
        if len(tensor.raw_data) >= SMALLEST_MOVED_TENSOR:
            moved += len(tensor.raw_data)
            set_external_data(tensor, f"part{moved // LARGEST_FILE}.data")
    onnx.save(graph, path)
    for part in path.parent.glob("*.data"):
        shutil.copymode(path, part)  # onnx makes them readable by their owner alone


def _trace(learner: Learner) -> onnx.ModelProto:
    ids = learner.encode([("An example to trace.",)])["input_ids"]
    names = ["input_ids", "token_type_ids"]
    buffer = io.BytesIO()
    torch.onnx.export(
        _Unpadded(learner.model).eval(),
        (ids, torch.zeros_like(ids)),
        buffer,
        input_names=names,
        output_names=["probabilities"],
        dynamic_axes={name: {1: "tokens"} for name in names},
        opset_version=20,
        dynamo=False,
    )
    config = learner.model.config
    traced = onnx.load_from_string(buffer.getvalue())
    options = FusionOptions("bert")
    # The first would keep the embeddings from being quantised; the second is slower than its parts.
    options.enable_embed_layer_norm = options.enable_skip_layer_norm = False
    fused = optimize_by_fusion(traced, "bert", config.num_attention_heads, config.hidden_size, options)
    fused.topological_sort()
    return fused.model
