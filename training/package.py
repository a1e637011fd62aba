"""Copies the exported models into the package: `python -m training.package`.

Weights that several models have in common are written once, and no file is too large for a git host.
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path

import onnx
from onnx.external_data_helper import set_external_data

from memories.pieces import WEIGHTS
from training.corpus import BUILD

SHARING = ("encoder", "reader", "quick")
SMALLEST_MOVED_TENSOR = 100_000
LARGEST_FILE = 48_000_000
# The runtime maps a tensor from its file only if it starts on a page.
PAGE = 4096


class SideFiles:
    def __init__(self, folder: Path, stem: str) -> None:
        self._folder, self._stem, self._contents = folder, stem, [bytearray()]
        self._places: dict[bytes, tuple[str, int]] = {}

    def move_in(self, tensor: onnx.TensorProto) -> None:
        data = tensor.raw_data
        if data not in self._places:
            if len(self._contents[-1]) + len(data) > LARGEST_FILE:
                self._contents.append(bytearray())
            self._places[data] = f"{self._stem}-{len(self._contents)}.data", len(self._contents[-1])
            self._contents[-1] += data + bytes(-len(data) % PAGE)
        set_external_data(tensor, *self._places[data], length=len(data))
        tensor.ClearField("raw_data")

    def write(self) -> None:
        for number, content in enumerate(self._contents, 1):
            (self._folder / f"{self._stem}-{number}.data").write_bytes(content)


def _large(graph: onnx.ModelProto) -> list[onnx.TensorProto]:
    return [tensor for tensor in graph.graph.initializer if len(tensor.raw_data) >= SMALLEST_MOVED_TENSOR]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--input", type=Path, default=BUILD)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    graphs = {name: onnx.load(options.input / f"{name}.onnx") for name in (*SHARING, "careful")}
    tensors = [tensor for name in SHARING for tensor in _large(graphs[name])]
    uses = Counter(tensor.raw_data for tensor in tensors)
    shared = [tensor for tensor in tensors if uses[tensor.raw_data] > 1]
    for stem, moved in (("shared", shared), ("careful", _large(graphs["careful"]))):
        files = SideFiles(options.output, stem)
        for tensor in moved:
            files.move_in(tensor)
        files.write()
    for name, graph in graphs.items():
        (options.output / f"{name}.onnx").write_bytes(graph.SerializeToString())
    shutil.copy(options.input / "careful-tokenizer.json", options.output)


if __name__ == "__main__":
    main()
