"""Running files in ONNX Runtime, in a child process."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ir.errors import LoadError
from ir.graph import Value
from ir.types import TensorType
from lowering.export.child import Arrays, Child


class Runner(Child):
    def run(self, file: Path | bytes, calls: Sequence[Arrays]) -> list[Arrays]:
        """Load `file` once, and call it on each set of named inputs."""
        return self.call("ONNX Runtime", _run, file, calls)


def inputs_of(file: Path) -> dict[str, TensorType]:
    import onnx

    def type_of(tensor: onnx.TypeProto.Tensor) -> TensorType:
        lengths = (
            n.dim_value if n.HasField("dim_value") else Value.length(n.dim_param or "?").dim
            for n in tensor.shape.dim
        )
        return TensorType(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), tuple(lengths))

    try:
        graph = onnx.load(file, "protobuf", load_external_data=False).graph
        constants = {x.name for x in graph.initializer}
        return {x.name: type_of(x.type.tensor_type) for x in graph.input if x.name not in constants}
    except Exception as error:  # Of the file system, of `protobuf`, or of a type that is no array.
        raise LoadError(
            f"cannot read {file}: {getattr(error, 'strerror', None) or error}"
        ) from error


def _run(file: Path | bytes, calls: Sequence[Arrays]) -> list[Arrays]:
    import onnxruntime

    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, map(np.asarray, session.run(names, inputs)))) for inputs in calls]
