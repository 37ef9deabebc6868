"""Run an ONNX network."""

import math

import numpy as np
import onnxruntime

from .errors import BundleError
from .features import Matrix

_NUMBERS = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


class Network:
    """One input, whose first axis is the batch; the first output is the answer."""

    def __init__(self, graph: bytes, input_shape: tuple[int, ...]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4  # errors come as exceptions
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's exceptions share no other base
            raise BundleError(f"its network does not load: {error}") from None
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _NUMBERS:
            found = ", ".join(f"{given.name}: {given.type}" for given in inputs)
            raise BundleError(f"a network must have one floating-point input, and this has {found}")
        batch, *declared = inputs[0].shape or [None]
        if len(declared) != len(input_shape) or any(
            isinstance(theirs, int) and theirs != ours for theirs, ours in zip(declared, input_shape, strict=True)
        ):
            raise BundleError(f"the network takes rows of {declared} columns, and the inputs make {list(input_shape)}")
        self._input, self._number = inputs[0].name, _NUMBERS[inputs[0].type]
        self._wanted = [self._session.get_outputs()[0].name]
        self._shape = input_shape
        self._fixed_batch = batch if isinstance(batch, int) and batch > 0 else None
        self.columns = math.prod(input_shape)
        self.outputs = self(np.zeros((1, self.columns))).shape[1]

    def __call__(self, rows: Matrix) -> Matrix:
        size = self._fixed_batch
        if size is None:
            return self._run(rows)
        batches = [np.resize(rows[first : first + size], (size, self.columns)) for first in range(0, len(rows), size)]
        return np.concatenate([self._run(batch) for batch in batches])[: len(rows)]

    def _run(self, rows: Matrix) -> Matrix:
        tensor = np.ascontiguousarray(rows, self._number).reshape(len(rows), *self._shape)
        try:
            answers = self._session.run(self._wanted, {self._input: tensor})[0]
            return np.asarray(answers, np.float64).reshape(len(rows), -1)
        except Exception as error:
            raise BundleError(f"its network fails: {error}") from None
