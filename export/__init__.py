"""The offline tool: import history, then convert, train and evaluate models."""

from .. import artifacts  # noqa: F401  (turns onnxruntime telemetry off before anything imports it)
