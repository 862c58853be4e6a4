"""A model as bytes. The constants are streamed, since `protobuf` would copy each of them twice."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import onnx

from ir.errors import ExportError
from ir.types import Array
from lowering.files import Content, Target, write_files
from lowering.onnx.graph import element_type

LARGEST_FILE = 2**31 - 1
SMALLEST_EXTERNAL = 1024
"""Shapes and axes stay in the model, where runtimes need them to infer shapes."""
ALIGNMENT = 4096
DATA_SUFFIX = ".data"
_LENGTH_DELIMITED = 2

Pieces: TypeAlias = list[bytes | memoryview]


def write(
    model: onnx.ModelProto, constants: Mapping[str, Array], target: Target, external: bool | None
) -> None:
    pieces = _model(model, [_inline(name, data) for name, data in constants.items()])
    fits = sum(map(len, pieces)) <= LARGEST_FILE
    if fits and not external:
        return write_files({target: pieces})
    if external is False or not isinstance(target, Path):
        raise ExportError(
            "the weights need a second file" + ("" if fits else ", since they pass 2 GiB"),
            hint="save to a path, and leave external_data= out",
        )
    beside = target.with_name(target.name + DATA_SUFFIX)
    tensors, data = _apart(constants, beside.name)
    contents: dict[Target, Content] = {beside: data, target: _model(model, tensors)}
    return write_files(contents)


def _apart(constants: Mapping[str, Array], location: str) -> tuple[list[Pieces], Pieces]:
    """The tensors of a model whose large constants are in another file, and that file."""
    tensors: list[Pieces] = []
    data: Pieces = []
    end = 0
    for name, array in constants.items():
        if array.nbytes < SMALLEST_EXTERNAL:
            tensors.append(_inline(name, array))
            continue
        start = end + -end % ALIGNMENT
        data += [bytes(start - end), _bytes(array)]
        end = start + array.nbytes
        place = {"location": location, "offset": start, "length": array.nbytes}
        entries = [{"key": key, "value": str(value)} for key, value in place.items()]
        tensors.append([_tensor(name, array, data_location="EXTERNAL", external_data=entries)])
    return tensors, data


def _bytes(array: Array) -> memoryview:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).reshape(-1).view("u1").data


def _tensor(name: str, array: Array, **fields: Any) -> bytes:
    proto = onnx.TensorProto(
        name=name, dims=array.shape, data_type=element_type(array.dtype), **fields
    )
    return bytes(proto.SerializeToString())


def _inline(name: str, array: Array) -> Pieces:
    return [_tensor(name, array), *_field(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, [_bytes(array)])]


def _model(model: onnx.ModelProto, tensors: list[Pieces]) -> Pieces:
    """A message is its fields one after another, so more of them may follow a finished one."""
    graph: Pieces = [model.graph.SerializeToString()]
    for tensor in tensors:
        graph += _field(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, tensor)
    rest = onnx.ModelProto()
    rest.CopyFrom(model)
    rest.ClearField("graph")
    return [rest.SerializeToString(), *_field(onnx.ModelProto.GRAPH_FIELD_NUMBER, graph)]


def _field(number: int, content: Pieces) -> Pieces:
    return [_varint(number << 3 | _LENGTH_DELIMITED), _varint(sum(map(len, content))), *content]


def _varint(n: int) -> bytes:
    return bytes([n]) if n < 0x80 else bytes([n & 0x7F | 0x80]) + _varint(n >> 7)
