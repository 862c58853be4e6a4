"""`.tir` files: IR text, with the data of its large constants in a `.tir.npz` file beside it.

A stream has no neighbour, so there the text joins the arrays in one zip archive, if there are any.
"""

from __future__ import annotations

import functools
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ir.errors import ExportError, LoadError
from ir.graph import Function, functions_in
from ir.ops import Absent, CallOut
from ir.text import parse, to_text_and_data
from ir.types import Array
from lowering.files import Content, Target, write_files

_TEXT_MEMBER = "program.tir"
_ARCHIVE_MARK = b"PK\x03\x04"


def save(function: Function, target: Target) -> None:
    for node in (node for inner in functions_in(function) for node in inner.walk()):
        if isinstance(node.op, CallOut):
            raise ExportError(
                f"a file cannot hold the call to {node.op.name} in Python",
                node.location,
                hint="make this call outside the function, and pass its result in",
            )
    text, data = to_text_and_data(function, locations=True)
    text += "\n"
    contents: dict[Target, Content] = {target: text}
    if data and isinstance(target, Path):
        contents = {_data_path(target): functools.partial(write_archive, data, None), **contents}
    elif data:
        contents = {target: functools.partial(write_archive, data, text)}
    write_files(contents)


def load(source: Target) -> Function:
    """The function of a file. Without its data file it still loads, but cannot run."""
    name = str(source if isinstance(source, Path) else getattr(source, "name", "<stream>"))
    try:
        content = source.read_bytes() if isinstance(source, Path) else source.read()
    except OSError as error:
        raise LoadError(f"cannot read {name}: {error.strerror or error}") from error
    if isinstance(content, str):
        return parse(content, name=name)
    archive: Target | None = None
    if content.startswith(_ARCHIVE_MARK):
        archive = io.BytesIO(content)
    elif isinstance(source, Path) and b"digest" in content and _data_path(source).exists():
        archive = _data_path(source)
    data_name = str(archive) if isinstance(archive, Path) else name
    data, text = ({}, None) if archive is None else _read_archive(archive, data_name)
    try:
        function = parse((text or content).decode(), data, name=name)
    except UnicodeDecodeError as error:
        raise LoadError(
            f"{name} is not IR text in UTF-8: {error.reason} at byte {error.start}"
        ) from None
    for missing in _absent(function) if archive else ():
        raise LoadError(
            f"{data_name} lacks the data of {missing.name}, so it does not belong to {name}",
            hint="use the data that was saved together with the text",
        )
    return function


def _data_path(path: Path) -> Path:
    return path.with_name(path.name + ".npz")


def _absent(function: Function) -> list[Absent]:
    ops = [node.op for inner in functions_in(function) for node in inner.walk()]
    state = function.interface.state.values() if function.interface else ()
    return [item for item in (*ops, *state) if isinstance(item, Absent)]


def write_archive(data: Mapping[str, Array], text: str | None, file: BinaryIO) -> None:
    """As `np.savez`, but for any names, and with no dates: equal programs give equal bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        if text is not None:
            archive.writestr(zipfile.ZipInfo(_TEXT_MEMBER), text)
        for name, array in data.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _read_archive(file: Target, name: str) -> tuple[dict[str, Array], bytes | None]:
    data, text = {}, None
    try:
        with zipfile.ZipFile(file) as archive:
            for entry in archive.namelist():
                with archive.open(entry) as member:
                    if entry == _TEXT_MEMBER and not isinstance(file, Path):
                        text = member.read()
                    else:
                        array = np.lib.format.read_array(member, allow_pickle=False)
                        data[entry.removesuffix(".npy")] = array
    except Exception as error:  # A damaged archive can fail in any of a dozen ways.
        raise LoadError(f"cannot read the arrays in {name}: {error}") from error
    return data, text
