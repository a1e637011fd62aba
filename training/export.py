"""Turns fine-tuned models into the quantised ONNX files that are served."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_by_fusion
from transformers import AttentionInterface, PreTrainedModel

from training.quantise import to_4_bits, to_8_bits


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


def finish_first_piece_only(body: PreTrainedModel) -> None:
    """A classifier reads only the first piece, so the last layer need not finish the others."""
    last_attention = body.encoder.layer[-1].attention
    last_attention.register_forward_hook(lambda _module, _inputs, outputs: (outputs[0][:, :1], None))


def export_packaged(model: torch.nn.Module, path: Path, outputs: Sequence[str]) -> None:
    """For a model whose `body` is the backbone."""
    model.body.set_attn_implementation("fusable")
    _export(model, model.body, path, outputs, ["word_embeddings"])


def export_adapted(model: torch.nn.Module, path: Path, outputs: Sequence[str]) -> None:
    """For a model with adapters."""
    _export(model.float(), model.body, path, outputs, ["word_embeddings", "four_bit"])


def _export(
    model: torch.nn.Module, body: PreTrainedModel, path: Path, outputs: Sequence[str], four_bit: Sequence[str]
) -> None:
    """Layers whose name holds one of `four_bit` take 4 bits, and other layers 8."""
    logging.disable(logging.INFO)
    path.parent.mkdir(parents=True, exist_ok=True)
    ids, names, buffer = torch.arange(3, 12)[None], ["input_ids", "token_type_ids"], io.BytesIO()
    torch.onnx.export(
        model.eval(),
        (ids, torch.zeros_like(ids)),
        buffer,
        input_names=names,
        output_names=list(outputs),
        dynamic_axes={name: {1: "pieces"} for name in names},
        opset_version=20,
        dynamo=False,
    )
    options = FusionOptions("bert")
    # The first would keep the embeddings from being quantised; the second is slower than its parts.
    options.enable_embed_layer_norm = options.enable_skip_layer_norm = False
    traced, config = onnx.load_from_string(buffer.getvalue()), body.config
    fused = optimize_by_fusion(traced, "bert", config.num_attention_heads, config.hidden_size, options)
    fused.topological_sort()
    nodes = [node.name for node in fused.model.graph.node if any(mark in node.name for mark in four_bit)]
    to_8_bits(to_4_bits(fused.model, nodes), path)
