"""How every ONNX model here is opened."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memories.cores import run_in_turn

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

ERRORS_ONLY = 3


class Session:
    """A model whose runs take their turn on the cores."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self.get_inputs, self.get_outputs = session.get_inputs, session.get_outputs

    def run(self, outputs: list[str] | None, feed: dict[str, Any]) -> list[Any]:
        return run_in_turn(lambda: self._session.run(outputs, feed))


def open_session(path: Path, *, fold_constants: bool = True) -> Session:
    """Load a model that runs on its caller's thread, since thread pools fight the workers for cores."""
    # The runtime starts its uploader as it is imported, so nothing else may import it first.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # An arena would keep the memory of the longest input for ever.
    options.enable_cpu_mem_arena = False
    options.enable_mem_pattern = False
    options.log_severity_level = ERRORS_ONLY
    skipped = [] if fold_constants else ["ConstantFolding"]
    return Session(
        onnxruntime.InferenceSession(
            str(path), options, ["CPUExecutionProvider"], disabled_optimizers=skipped
        )
    )
