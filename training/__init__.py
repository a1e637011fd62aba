"""Trains the local judge's models. Nothing here is needed at run time."""

import os

# ONNX Runtime reads this as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
