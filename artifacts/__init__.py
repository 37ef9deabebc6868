"""Model bundles: their manifest, features and runtimes."""

import os

# The Linux wheel of onnxruntime reports usage unless this is set before its first import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
