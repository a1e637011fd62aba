"""Shrinks weights to 4 and 8 bits."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

BLOCK = 128
INT8_ARITHMETIC = 4


def snap_to_4_bits(weight: torch.Tensor) -> None:
    """Round a frozen weight as ONNX Runtime will, so that training makes up for the rounding."""
    blocks = weight.data.view(-1, BLOCK)
    scales = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8
    blocks.copy_((blocks / scales).nan_to_num().round().clamp(-8, 7) * scales)


def to_4_bits(model: onnx.ModelProto, node_names: Sequence[str]) -> onnx.ModelProto:
    """Quantise the named MatMul and Gather nodes."""
    quantiser = MatMulNBitsQuantizer(
        model,
        block_size=BLOCK,
        is_symmetric=True,
        accuracy_level=INT8_ARITHMETIC,
        op_types_to_quantize=("MatMul", "Gather"),
        quant_axes=(("MatMul", 0), ("Gather", 1)),
        nodes_to_exclude=[node.name for node in model.graph.node if node.name not in node_names],
    )
    quantiser.process()
    return quantiser.model.model


def to_8_bits(model: onnx.ModelProto, path: Path) -> None:
    """Quantise the remaining matrix products, and save the model."""
    quantize_dynamic(
        model,
        path,
        op_types_to_quantize=["MatMul", "Attention"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        # Full-range weights overflow on x86 processors that lack VNNI.
        reduce_range=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
