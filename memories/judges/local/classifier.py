"""Runs one of the classifiers that `training/` exports."""

import json
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from memories.onnx import open_session

WEIGHTS = Path(__file__).parent / "weights"


class Classifier:
    """Classifies a text, or a pair of texts. Safe to share between threads.

    The folder holds `model.onnx`, `tokenizer.json` (which sets the truncation) and `labels.json`, which gives
    each label, in the model's order, the points of its calibration curve.
    """

    def __init__(self, folder: Path, *, fold_constants: bool = True) -> None:
        self._tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        self._session = open_session(folder / "model.onnx", fold_constants=fold_constants)
        self._takes_segments = len(self._session.get_inputs()) > 1
        self._curves: dict[str, dict[str, list[float]]] = json.loads((folder / "labels.json").read_bytes())

    def output(self, name: str, text: str, second: str | None = None) -> np.ndarray:
        # One input a run: activations are quantised on the fly, so a batch would sway its members.
        encoding = self._tokenizer.encode(
            text if second is None else (text, second), encode_special_tokens=True
        )
        inputs = {"input_ids": np.array([encoding.ids], dtype=np.int64)}
        if self._takes_segments:
            inputs["token_type_ids"] = np.array([encoding.type_ids], dtype=np.int64)
        return self._session.run([name], inputs)[0][0]

    def probabilities(self, text: str, second: str | None = None) -> dict[str, float]:
        """The model's own, overconfident, output by label."""
        return dict(zip(self._curves, self.output("probabilities", text, second).tolist(), strict=True))

    def scores(self, text: str, second: str | None = None) -> dict[str, float]:
        """Calibrated scores by label, on the scale that the gates' thresholds use."""
        return {
            label: float(np.interp(value, self._curves[label]["probability"], self._curves[label]["score"]))
            for label, value in self.probabilities(text, second).items()
        }
