"""The file formats: a row each."""

from __future__ import annotations

import importlib
import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias, cast

import attrs

import passes
from ir.errors import Error, ExportError, LoadError
from ir.graph import Function
from lowering.files import Target

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


@attrs.frozen
class Format:
    module: str
    """Has `save(function, target, **options)`. It is imported on first use."""
    optimizes: bool = True
    signatures: bool = False
    """Whether a file may hold several functions, which `save` then takes as a mapping."""
    loads: bool = False
    """Whether the module has `load(source)`, which also takes a signature's name if it has any."""
    companion: str | None = None
    """The suffix that is added for a second file, which holds the data."""


FORMATS = {
    ".tir": Format("lowering.tir", optimizes=False, loads=True, companion=".npz"),
    ".py": Format("lowering.numpy_source", companion=".npz"),
    ".tflite": Format("lowering.tflite", signatures=True),
    ".onnx": Format("lowering.onnx", companion=".data"),
}


def write(
    file: File,
    functions: Function | Mapping[str, Function],
    format: str | None,
    options: Mapping[str, Any],
) -> Any:
    target = _target(file, ExportError)
    suffix = _suffix(target, format, FORMATS, "write", ExportError)
    row = FORMATS[suffix]
    if isinstance(functions, Mapping) and not row.signatures:
        able = " or ".join(suffix for suffix, row in FORMATS.items() if row.signatures)
        raise ExportError(
            f"a {suffix} file has no signatures",
            hint=f"save each program to a file of its own, or all to a {able} file",
        )
    save = importlib.import_module(row.module).save
    known = list(inspect.signature(save).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        raise ExportError(
            f"a {suffix} file has no option {', '.join(unknown)}",
            hint=f"its options are {', '.join(known)}" if known else "this format has no options",
        )
    if row.optimizes and isinstance(functions, Mapping):
        functions = {name: passes.optimize(function) for name, function in functions.items()}
    elif row.optimizes and isinstance(functions, Function):
        functions = passes.optimize(functions)
    return save(functions, target, **options)


def read(file: File, signature: str | None, format: str | None) -> Function:
    source = _target(file, LoadError)
    readable = {suffix: row for suffix, row in FORMATS.items() if row.loads}
    suffix = _suffix(source, format, readable, "load", LoadError)
    row = FORMATS[suffix]
    if signature is not None and not row.signatures:
        raise LoadError(f"a {suffix} file has no signatures", hint="leave signature= out")
    load = importlib.import_module(row.module).load
    return cast(Function, load(source, signature) if row.signatures else load(source))


def files_written(path: Path) -> list[Path]:
    """All that saving to `path` may replace."""
    row = FORMATS[_suffix(path, None, FORMATS, "write", ExportError)]
    return [path, path.with_name(path.name + row.companion)] if row.companion else [path]


def _target(file: File, error: type[Error]) -> Target:
    if isinstance(file, str | os.PathLike):
        return Path(file)
    if not hasattr(file, "read") and not hasattr(file, "write"):
        raise error(f"expected a path or a binary file object, but got {type(file).__name__}")
    return cast(Target, file)


def _suffix(
    target: Target, format: str | None, table: Mapping[str, Format], verb: str, error: type[Error]
) -> str:
    name = str(target if isinstance(target, Path) else getattr(target, "name", "a file object"))
    suffix = (f".{format.removeprefix('.')}" if format else Path(name).suffix).lower()
    if suffix in table:
        return suffix
    choices = " or ".join(table)
    if format:
        raise error(f"cannot {verb} the format {format!r}", hint=f"choose {choices}")
    if isinstance(target, Path):
        raise error(f"cannot {verb} {name}", hint=f"tracer can {verb} {choices} files")
    raise error(f"cannot tell the format of {name}", hint=f"pass format=, which is {choices}")
