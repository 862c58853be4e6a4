"""Positions along one axis: Python's meaning of integers and slices, and checks of index arrays."""

from __future__ import annotations

import numpy as np

from ir.bounds import at_most
from ir.dims import Dim
from ir.functions.elementwise import array, cast
from ir.functions.scalars import (
    as_dim,
    dim_of,
    if_negative,
    positive_part,
    require,
    require_at_most,
    size,
)
from ir.graph import Value
from ir.known import known
from ir.ops import (
    ArgReduce,
    ArgSort,
    Broadcast,
    Cast,
    Constant,
    Elementwise,
    Gather,
    Iota,
    Nonzero,
    Reshape,
    Slice,
    Span,
    Transpose,
)
from ir.symbolic import Like, Sym, emit
from ir.types import I64

RANGE_DEPTH = 6
"""How many ops back the range of an index array is followed."""


def iota(length: Dim) -> Sym:
    return emit(Iota(length))


def true_positions(mask: Sym) -> Sym:
    """Where a vector of booleans is true. If constants decide it, the count is static."""
    fixed = known(mask.value)
    return emit(Nonzero(), mask) if fixed is None else array(np.flatnonzero(fixed))


def _from_start(index: Dim, n: Dim) -> Dim:
    return if_negative(index, index + n, index)


def position(index: Dim, n: Dim, axis: int) -> Dim:
    """An integer index, checked, and counted from the start."""
    error = ("IndexError", f"index {{}} is out of bounds for axis {axis} with size {{}}", index, n)
    if at_most(0, index):
        require_at_most(index + 1, n, *error)
    elif at_most(index, -1):
        require_at_most(-n, index, *error)
    else:
        require((size(index) >= size(-n)) & (size(index) < size(n)), *error)
    return _from_start(index, n)


def span(part: slice, n: Dim) -> Span:
    """What a slice picks of `n` positions. An empty span may start anywhere, which saves clamps."""
    step = 1 if part.step is None else as_dim(part.step)
    start, stop = (
        None if x is None else _from_start(as_dim(x), n) for x in (part.start, part.stop)
    )

    def count(distance: Dim, stride: Dim) -> Dim:
        return n if (distance, stride) == (n, 1) else steps_within(distance, stride)

    def forwards(stride: Dim) -> tuple[Dim, Dim]:
        first = 0 if start is None else dim_of("maximum", start, 0)
        end = n if stop is None else dim_of("minimum", stop, n)
        return first, count(end - first, stride)

    def backwards(stride: Dim) -> tuple[Dim, Dim]:
        first = n - 1 if start is None else dim_of("minimum", start, n - 1)
        end = -1 if stop is None else dim_of("maximum", stop, -1)
        return first, count(first - end, stride)

    if at_most(1, step):
        first, length = forwards(step)
    elif at_most(step, -1):
        first, length = backwards(-step)
    else:
        require(size(step) != 0, "ValueError", "slice step cannot be zero")
        stride = dim_of("maximum", if_negative(step, -step, step), 1)
        first, length = (
            if_negative(step, *pair) for pair in zip(backwards(stride), forwards(stride))
        )
    return Span(0, 0) if length == 0 else Span(first, length, step)


def steps_within(distance: Dim, stride: Dim) -> Dim:
    """`len(range(0, distance, stride))`, for a positive stride."""
    return positive_part(dim_of("floor_divide", distance + stride - 1, stride))


def checked(index: Sym, n: Dim, axis: int, unused: Like = False) -> Sym:
    """An integer array as `i64` indices into `n` positions, checked unless it is `unused`."""
    index = cast(index, I64)
    ends = value_range(index.value)
    if index.size == 0 or (ends and at_most(-n, ends[0]) and at_most(ends[1] + 1, n)):
        return index
    fits = ((index >= size(-n)) & (index < size(n))).all()
    message = f"an index is out of bounds for axis {axis} with size {{}}"
    require(fits if unused is False else fits | unused, "IndexError", message, n)
    return index


def value_range(value: Value, depth: int = RANGE_DEPTH) -> tuple[Dim, Dim] | None:
    """Two dims that each element of an integer array lies between, going by how it was made."""
    if value.dtype == I64 and not value.rank:
        return value.dim, value.dim
    if value.node is None or not depth:
        return None
    operands = value.node.operands
    match value.op:
        case Constant(elements) if elements.size:
            return int(elements.min()), int(elements.max())
        case Iota(length):
            return 0, length - 1
        case ArgSort(axis) | ArgReduce(axis=axis):
            return 0, operands[0].shape[axis] - 1
        case Nonzero():
            return 0, operands[0].shape[0] - 1
        case Broadcast() | Reshape() | Transpose() | Slice() | Gather():
            return value_range(operands[0], depth - 1)
        case Cast() if operands[0].dtype.kind in "iu" and operands[0].dtype.itemsize < 8:
            limits = np.iinfo(operands[0].dtype)
            return int(limits.min), int(limits.max)
        case Elementwise("add" | "subtract" | "multiply" | "remainder" as name):
            return _combined_range(name, *(value_range(x, depth - 1) for x in operands))
    return None


def _combined_range(name: str, *ranges: tuple[Dim, Dim] | None) -> tuple[Dim, Dim] | None:
    a, b = ranges
    if name == "remainder":
        return (0, b[1] - 1) if b and at_most(1, b[0]) else None
    if a is None or b is None:
        return None
    if name == "multiply":
        return (a[0] * b[0], a[1] * b[1]) if at_most(0, a[0]) and at_most(0, b[0]) else None
    return (a[0] + b[0], a[1] + b[1]) if name == "add" else (a[0] - b[1], a[1] - b[0])
