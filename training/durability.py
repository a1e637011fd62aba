"""Trains and exports the write gate's model: `python -m training.durability CLINC_JSONL`."""

import argparse
from pathlib import Path

import onnx

from training import finetune
from training.corpus import BUILD
from training.durability_data import training_rows
from training.export import export

BASE = "sentence-transformers/all-MiniLM-L6-v2"
LABELS = ("junk", "durable")
MAX_TOKENS = 128
EPOCHS = 4
RATE = 1.5e-4
# Some labels are wrong or arguable, and a model pushed to certainty on them ranks the rest badly.
TARGETS = {False: (0.98, 0.02), True: (0.02, 0.98)}
# This layer knows both wording and subject. Those above it know little but the verdict.
KIND_LAYER = 2


def expose_hidden_states(path: Path) -> None:
    """Add the output that `memories.judges.local.kinds` reads."""
    model = onnx.load(path)
    norms = [node for node in model.graph.node if node.op_type == "LayerNormalization"]
    (layer,) = (node for node in norms if f"layer.{KIND_LAYER}/output/" in node.name)
    model.graph.node.append(onnx.helper.make_node("Identity", layer.output, ["hidden_states"]))
    model.graph.output.append(
        onnx.helper.make_tensor_value_info("hidden_states", onnx.TensorProto.FLOAT, None)
    )
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clinc", type=Path, help="CLINC150 as JSON lines of {text, intent}")
    parser.add_argument("--output", type=Path, default=BUILD / "durability")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    options = parser.parse_args()

    examples = [
        finetune.Example((text,), TARGETS[durable])
        for text, durable in training_rows(options.clinc, options.epochs)
    ]
    learner = finetune.load(BASE, LABELS, max_tokens=MAX_TOKENS, dropout=0.1)
    finetune.fit(learner, examples, epochs=1, rate=RATE)
    export(learner, options.output)
    expose_hidden_states(options.output / "model.onnx")


if __name__ == "__main__":
    main()
