"""TFLite files, written without TensorFlow."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from ir.errors import ExportError
from ir.graph import Function
from lowering.files import Target, write_file

DEFAULT_SIGNATURE = "serving_default"


def save(program: Function | Mapping[str, Function], target: Target) -> None:
    """Write one function, or several signatures that share their weights."""
    # Imported here, so that the runner's child starts without the rules or `flatbuffers`.
    from lowering.tflite.conversion import convert
    from lowering.tflite.serialisation import write

    signatures = {DEFAULT_SIGNATURE: program} if isinstance(program, Function) else program
    if not signatures or not all(isinstance(name, str) and name for name in signatures):
        raise ExportError(
            f"a file needs signatures with names, but got {list(signatures)}",
            hint='pass a program, or a dict such as {"encode": program}',
        )
    write_file(target, functools.partial(write, convert(signatures)))
