"""What text leaves unsaid: the rules that the printer and the reader must share."""

from __future__ import annotations

import functools
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs

from ir.dims import Poly
from ir.graph import Value
from ir.interface import Kind, Path
from ir.ops import Absent, Broadcast, CallOut, Cast, Constant, Iota, Op, Reshape
from ir.text import words
from ir.types import BOOL, DType, TensorType

LARGEST_SHOWN = 16
"""A constant of more elements shows only its digest."""

IMPLIED: dict[type[Op], tuple[str, Callable[[Sequence[TensorType]], object]]] = {
    Broadcast: ("shape", lambda types: types[0].shape),
    Reshape: ("shape", lambda types: types[0].shape),
    Cast: ("dtype", lambda types: types[0].dtype),
    Iota: ("length", lambda types: types[0].count),
    CallOut: ("types", tuple),
}
"""The attributes that the results' types give."""

_NOT_IN_BRACES = ("arguments", "at", "draw", "function", "index", "make", "purity")


def attributes_of(kind: type[Op]) -> dict[str, attrs.Attribute[Any]]:
    """The fields that go in braces, by name. If the first is a word, it follows a dot instead."""
    hidden = (*_NOT_IN_BRACES, *IMPLIED.get(kind, ())[:1])
    return {field.name: field for field in attrs.fields(kind) if field.name not in hidden}


annotations_of: Callable[..., dict[str, Any]] = functools.cache(typing.get_type_hints)


def conforms(value: object, annotation: Any) -> bool:
    """Whether an attribute that was read has the type that its field declares."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return any(conforms(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is tuple and isinstance(value, tuple):
        items = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return len(items) == len(value) and all(map(conforms, value, items))
    if isinstance(annotation, typing.ForwardRef | str):  # Settings, which nest to any depth.
        nested = isinstance(value, tuple) and all(conforms(item, annotation) for item in value)
        return nested or not isinstance(value, tuple | Poly)
    return type(value) is annotation


def context_dtype(named: Iterable[Value]) -> DType | None:
    """The dtype that an op's bare literals take from its other operands."""
    return next((value.dtype for value in named if value.dtype != BOOL), None)


def has_prefix(value: Value) -> bool:
    """Whether a slash in its label ends a scope. In a parameter's or a weight's it is a letter."""
    return value.op is not None and not isinstance(value.op, Constant | Absent)


def usual_path(label: str) -> Path:
    """Where a parameter is found, unless the text says otherwise: `p.0.w` is `p[0]["w"]`."""
    root, *steps = (words.unquote(label) if label.endswith('"') else label).split(".")
    numbered = (int(s) if s.isascii() and s.isdigit() and len(s) < 19 else s for s in steps)
    return (root, *numbered)


def usual_kind(result: Value) -> Kind:
    return "array" if result.rank else "scalar"
