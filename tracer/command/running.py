"""Running a saved file on the inputs that the command line gives."""

from __future__ import annotations

import importlib.util
import textwrap
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ir.errors import LoadError
from ir.graph import Value
from ir.types import Array, TensorType
from tracer.command.words import Arguments, value_of
from tracer.program import ArgumentError, load
from tracer.program.arguments import as_array, check_shapes, listing


class Model(Protocol):
    @property
    def inputs(self) -> Mapping[str, object]: ...

    def run(self, inputs: Mapping[str, Any]) -> Mapping[str, Array]: ...


def open_model(file: Path, signature: str | None, backend: str) -> Model:
    if file.suffix.lower() == ".tflite":
        return _LiteRTModel(file, signature)
    if file.suffix.lower() != ".tir":
        raise LoadError(f"cannot run {file}", hint="the name must end in .tir or .tflite")
    return load(file, signature, backend=backend)


def inputs_of(model: Model, words: Sequence[str]) -> dict[str, Any]:
    """By the inputs' full names. Those by position fill the inputs that are not given by name."""
    arguments = Arguments.read(words, value_of)
    arguments.unpack_archives()
    inputs: dict[str, Any] = {}
    for name, value in arguments.named.items():
        is_archive = isinstance(value, Mapping)
        inputs |= {f"{name}.{key}": x for key, x in value.items()} if is_archive else {name: value}
    free = [name for name in model.inputs if name not in inputs]
    hint = f"its inputs are {listing(f'{name}: {type_}' for name, type_ in model.inputs.items())}"
    if unknown := [name for name in inputs if name not in model.inputs]:
        raise ArgumentError(f"the file has no input {listing(unknown)}", hint=hint)
    if len(arguments.positional) > len(free):
        raise ArgumentError("too many inputs are given", hint=hint)
    return inputs | dict(zip(free, arguments.positional))


def summary(outputs: Mapping[str, Array]) -> str:
    lines = []
    for name, array in outputs.items():
        elements = np.array2string(array, max_line_width=96, threshold=100)
        lines += [f"{name}: {TensorType.of(array)}", textwrap.indent(elements, "  ")]
    return "\n".join(lines) or "The program has no outputs."


class _LiteRTModel:
    def __init__(self, file: Path, signature: str | None) -> None:
        if importlib.util.find_spec("ai_edge_litert") is None:
            raise LoadError(
                f"running {file} needs LiteRT, which is not installed",
                hint='install the litert extra: pip install ".[litert]" in the source folder',
            )
        from ai_edge_litert.interpreter import Interpreter

        try:
            self.content = file.read_bytes()
            interpreter = Interpreter(model_content=self.content)
        except OSError as error:
            raise LoadError(f"cannot read {file}: {error.strerror or error}") from error
        except (RuntimeError, ValueError) as error:
            raise LoadError(f"LiteRT cannot read {file}: {error}") from error
        names = list(interpreter.get_signature_list())
        self.signature = names[0] if signature is None and len(names) == 1 else signature
        if self.signature not in names:
            raise LoadError(
                f"{file} has the signatures: {listing(names)}", hint="choose one with --signature"
            )
        details = interpreter.get_signature_runner(self.signature).get_input_details()
        ordered = sorted(details.items(), key=lambda item: item[1]["index"])
        self.inputs = {name: _type_of(tensor) for name, tensor in ordered}

    def run(self, inputs: Mapping[str, Any]) -> Mapping[str, Array]:
        from lowering.tflite.runner import Runner

        if missing := [f"{name}: {x}" for name, x in self.inputs.items() if name not in inputs]:
            raise ArgumentError(f"the file was not given {listing(missing)}")
        arrays = {name: _narrowed(inputs[name], name, x) for name, x in self.inputs.items()}
        params = list(map(Value, self.inputs.values()))
        check_shapes(params, [(name,) for name in arrays], [*arrays.values()])
        with Runner(seconds=threading.TIMEOUT_MAX) as runner:
            return runner.run(self.content, [arrays], self.signature).outputs[0]


def _type_of(tensor: Mapping[str, Any]) -> TensorType:
    lengths = (int(n) if n >= 0 else Value.length("?").dim for n in tensor["shape_signature"])
    return TensorType(tensor["dtype"], tuple(lengths))


def _narrowed(value: Any, name: str, type_: TensorType) -> Array:
    """A file has floats of 32 bits where its function may have had others."""
    if isinstance(value, np.ndarray) and value.dtype.kind == type_.dtype.kind in "fc":
        value = value.astype(type_.dtype)
    return as_array(value, (name,), type_.dtype).astype(type_.dtype, order="C")
