"""Ops that read or replace part of an array. Precondition of each: the positions exist."""

from __future__ import annotations

from typing import Any, TypeAlias

import attrs
import numpy as np

from ir.dims import UNKNOWN, Dim, Shape, static, static_shape
from ir.graph import Value
from ir.ops.base import Op, Span, primitive, require, require_lengths
from ir.ops.elementwise import UFUNCS, Elementwise
from ir.types import BOOL, I64, Array, DType, TensorType

Index: TypeAlias = tuple[Dim | Span, ...]
"""One entry for each axis: a position, which drops the axis, or a span. Neither counts from the
end, and the start of an empty span means nothing."""


def _sliced(x: Value, index: Index) -> TensorType:
    require(len(index) == x.rank, "one index for each axis", x, index)
    spans = [entry for entry in index if isinstance(entry, Span)]
    require(all(span.step != 0 for span in spans), "steps other than 0", index)
    shape = tuple(span.length for span in spans)
    require_lengths(shape)
    return TensorType(x.dtype, shape)


def subscript(index: Index) -> tuple[int | slice, ...]:
    """An index of integers, as NumPy takes it."""

    def entry(span: Span) -> slice:
        start, length, step = static_shape((span.start, span.length, span.step))
        stop = start + length * step
        return slice(start, stop if stop >= 0 else None, step) if length else slice(0)

    return tuple(entry(item) if isinstance(item, Span) else static(item) for item in index)


def _checked(index: Index, shape: tuple[int, ...]) -> tuple[int | slice, ...]:
    for item, n in zip(index, shape):
        span = item if isinstance(item, Span) else Span(item, 1)
        start, length, step = static_shape((span.start, span.length, span.step))
        if length and not (length > 0 and 0 <= start < n and 0 <= start + (length - 1) * step < n):
            raise IndexError(f"{item} is out of bounds for an axis of size {n}")
    return subscript(index)


@primitive("slice")
@attrs.frozen
class Slice(Op):
    index: Index

    def infer(self, x: Value) -> TensorType:
        return _sliced(x, self.index)

    def evaluate(self, x: Array) -> Any:
        return x[_checked(self.index, x.shape)]


@primitive("update")
@attrs.frozen
class Update(Op):
    """`x` with a slice replaced by `part`, which has the slice's shape or is a scalar."""

    index: Index

    def infer(self, x: Value, part: Value) -> TensorType:
        allowed = (_sliced(x, self.index), TensorType(x.dtype))
        require(part.type in allowed, "a scalar, or a part of the slice's type", allowed[0], part)
        return x.type

    def evaluate(self, x: Array, part: Array) -> Array:
        result = x.copy()
        result[_checked(self.index, x.shape)] = part
        return result


def _gathered(x: Value, axis: int, indices: tuple[Value, ...]) -> Shape:
    holds = len({index.type for index in indices}) == 1 and indices[0].dtype == I64
    require(holds, "i64 indices of one shape", *indices)
    require(0 <= axis <= x.rank - len(indices), "an axis for each index", x, axis, *indices)
    return (*x.shape[:axis], *indices[0].shape, *x.shape[axis + len(indices) :])


@primitive("gather")
@attrs.frozen
class Gather(Op):
    """`x[:, ..., i, j, ...]`: index arrays for consecutive axes from `axis` on.

    A negative index counts from the end.
    """

    axis: int

    def infer(self, x: Value, *indices: Value) -> TensorType:
        return TensorType(x.dtype, _gathered(x, self.axis, indices))

    def evaluate(self, x: Array, *indices: Array) -> Any:
        return x[(slice(None),) * self.axis + indices]


@primitive("scatter")
@attrs.frozen
class Scatter(Op):
    """`x` with `part` (or a scalar) written where `Gather` would read, in row-major order.

    At a repeated index the last write wins; with `combine`, each is applied, as by `ufunc.at`.
    Then `part` may have more precision, and each result is rounded as it is stored.
    Additions that are not `ordered` are sums, and may be done in any order.
    """

    axis: int
    combine: str | None = None
    ordered: bool = True

    def infer(self, x: Value, part: Value, *indices: Value) -> TensorType:
        dtype = part.dtype if self.combine and is_finer(part.dtype, x.dtype) else x.dtype
        allowed = (TensorType(dtype, _gathered(x, self.axis, indices)), TensorType(dtype))
        require(part.type in allowed, "a scalar, or a part of the gather's type", allowed[0], part)
        if self.combine is not None:
            require_closed(self.combine, part)
        return x.type

    def evaluate(self, x: Array, part: Array, *indices: Array) -> Array:
        in_order = (np.asarray(index, order="C") for index in indices)  # NumPy follows memory.
        result, where = x.copy(), (slice(None),) * self.axis + tuple(in_order)
        if self.combine is None:
            result[where] = part
        else:
            getattr(np, self.combine).at(result, where, part)
        return result


def is_finer(a: DType, b: DType) -> bool:
    """Whether both are real or both complex, and `a` has the more precision."""
    return a.kind == b.kind and a.kind in "fc" and a.itemsize > b.itemsize


def require_closed(name: str, x: Value) -> None:
    """`name` must be a NumPy ufunc that takes two of `x`'s elements to a third."""
    holds = name in UFUNCS and isinstance(getattr(np, name, None), np.ufunc)
    holds = holds and Elementwise(name).infer(x, x) == (x.type,)
    require(holds, "a binary ufunc that keeps the dtype", name, x)


@primitive("nonzero")
@attrs.frozen
class Nonzero(Op):
    """The positions at which a vector of booleans is true. Their number is a new size."""

    def infer(self, mask: Value) -> TensorType:
        require(mask.dtype == BOOL and mask.rank == 1, "a vector of booleans", mask)
        return TensorType(I64, (UNKNOWN,))

    def evaluate(self, mask: Array) -> Array:
        return np.flatnonzero(mask)
