"""Ops that make arrays, or rearrange their elements."""

from __future__ import annotations

from ir.dims import Shape
from ir.graph import Value
from ir.ops import (
    ArgReduce,
    Broadcast,
    Concatenate,
    Iota,
    Pad,
    Reduce,
    Reshape,
    Transpose,
    Window,
    constant_of,
)
from ir.ops.base import with_length
from ir.types import F64
from lowering.numpy_source.literals import number, unless_default
from lowering.numpy_source.rules.algebra import axis_of, reduced_axes
from lowering.numpy_source.rules.registry import RULES, writes
from lowering.numpy_source.syntax.expressions import (
    Expr,
    as_tuple,
    attribute,
    call,
    code,
    listed,
    method,
    subscript,
)
from lowering.numpy_source.terms import Terms

_SHORT = [(length,) for length in range(1, 5)]
_FILLED = {
    **dict.fromkeys(("0", "0.0", "0j", "False"), "np.zeros"),
    **dict.fromkeys(("1", "1.0", "True"), "np.ones"),
}


@writes(Iota)
def iota(terms: Terms, op: Iota) -> Expr:
    return call("np.arange", terms.dim(op.length))


@writes(Broadcast)
def broadcast(terms: Terms, op: Broadcast, x: Value) -> Expr:
    if not op.shape:
        return terms[x]
    if x.rank:
        return call("np.broadcast_to", terms[x], terms.shape(op.shape))
    dtype = unless_default(x.dtype, F64)
    match terms[x].parts:
        case [str(text)] if text in _FILLED:
            return call(_FILLED[text], terms.shape(op.shape), dtype=dtype)
    return call("np.full", terms.shape(op.shape), terms[x], dtype=dtype)


def copy_of(terms: Terms, x: Value) -> Expr:
    if x.node and is_filled(x):
        return broadcast(terms, Broadcast(x.shape), *x.node.operands)
    return method(terms[x], "copy")


@writes(Reshape)
def reshape(terms: Terms, op: Reshape, x: Value) -> Expr:
    if op.shape == x.shape:
        return terms[x]
    if not op.shape:
        return subscript(terms[x], [0] * x.rank)
    if x.node and isinstance(x.op, Reduce | ArgReduce) and (whole := terms.source(x, type(x.op))):
        axes = reduced_axes(x.op)
        if op.shape == tuple(1 if a in axes else n for a, n in enumerate(whole.shape)):
            return RULES[type(x.op)](terms, x.op, whole, keepdims=True)
    if not x.rank:
        return broadcast(terms, Broadcast(op.shape), x)
    if items := new_axes(x.shape, op.shape):
        return subscript(terms[x], items)
    # Unlike `ravel`, `reshape` copies only where it must.
    return method(terms[x], "reshape", *map(terms.dim, op.shape) if op.shape[1:] else [-1])


def new_axes(old: Shape, new: Shape) -> list[str] | None:
    """The subscript from one shape to another that only has more axes of length 1."""
    items, rest = [], list(old)
    for length in new:
        if rest[:1] == [length]:
            items.append(":")
            del rest[0]
        elif length == 1:
            items.append("None")
        else:
            return None
    while items and items[-1] == ":":
        items.pop()
    if len(old) > 2 and items[: len(old)] == [":"] * len(old):
        items[: len(old)] = ["..."]
    return None if rest else items


@writes(Transpose)
def transpose(terms: Terms, op: Transpose, x: Value) -> Expr:
    axes = tuple(range(x.rank))
    if op.perm == axes:
        return terms[x]
    if op.perm == axes[::-1]:
        return attribute(terms[x], "T")
    if op.perm == (*axes[:-2], axes[-1], axes[-2]):
        return attribute(terms[x], "mT")
    return method(terms[x], "transpose", *op.perm)


@writes(Window)
def window(terms: Terms, op: Window, x: Value) -> Expr:
    function = "np.lib.stride_tricks.sliding_window_view"
    return call(function, terms[x], terms.dim(op.length), axis=axis_of(x, op.axis))


@writes(Concatenate)
def concatenate(terms: Terms, op: Concatenate, *parts: Value) -> Expr:
    if all(elements := [_elements(terms, part) for part in parts]):
        items = code("[", listed(x for group in elements for x in group), "]")
        return call("np.array", items, dtype=unless_default(parts[0].dtype, F64))
    axis = axis_of(parts[0], op.axis) if op.axis else None
    layers = [layer for part in parts if (layer := terms.source(part, Reshape))]
    flat = with_length(parts[0].shape, op.axis)
    stacked = all(part.shape[op.axis] == 1 for part in parts) and len(layers) == len(parts)
    if not stacked or any(layer.shape != flat for layer in layers):
        return call("np.concatenate", code("[", listed(terms[x] for x in parts), "]"), axis=axis)
    return call("np.stack", code("[", listed(terms[layer] for layer in layers), "]"), axis=axis)


def _elements(terms: Terms, x: Value) -> list[Expr]:
    """Each element of a vector that is a scalar or a short constant; else nothing."""
    if x.node and x.shape == (1,) and is_filled(x):
        return [terms[x.node.operands[0]]]
    constant = constant_of(x)
    return list(map(number, constant)) if constant is not None and x.shape in _SHORT else []


def is_filled(x: Value) -> bool:
    """Whether `x` is made of one scalar."""
    return bool(x.node and isinstance(x.op, Broadcast | Reshape) and not x.node.operands[0].rank)


@writes(Pad)
def pad(terms: Terms, op: Pad, x: Value, fill: Value) -> Expr:
    pairs = [as_tuple(map(terms.dim, pair)) for pair in zip(op.before, op.after)]
    widths = code("[", listed(pairs), "]") if len(set(pairs)) > 1 else pairs[0]
    if len({*op.before, *op.after}) == 1:
        widths = terms.dim(op.before[0])
    is_zero = terms[fill].parts in (("0",), ("0.0",))
    return call("np.pad", terms[x], widths, constant_values=None if is_zero else terms.typed(fill))
