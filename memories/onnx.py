"""How every ONNX model here is opened."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

ERRORS_ONLY = 3


def open_session(path: Path, *, fold_constants: bool = True) -> "InferenceSession":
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
    return onnxruntime.InferenceSession(
        str(path), options, ["CPUExecutionProvider"], disabled_optimizers=skipped
    )
