"""Ops that work along axes: reductions, running totals, sorting and searching."""

from __future__ import annotations

from typing import Any, Literal

import attrs
import numpy as np

from ir.graph import Value
from ir.ops.base import Op, primitive, require, require_axis, with_length
from ir.ops.indexing import require_closed
from ir.types import I64, Array, TensorType

REDUCERS = (
    *("add", "multiply", "maximum", "minimum", "fmax", "fmin"),
    *("logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"),
)
"""The ufuncs whose operands may be taken in any order."""


@primitive("reduce")
@attrs.frozen
class Reduce(Op):
    """`ufunc.reduce` in the operand's dtype, in any order within NumPy's error bound.

    Precondition, where the ufunc has no identity: the axes are not empty.
    """

    ufunc: str
    axes: tuple[int, ...]

    def infer(self, x: Value) -> TensorType:
        require(self.ufunc in REDUCERS, "a ufunc that reduces in any order", self.ufunc)
        require_closed(self.ufunc, x)
        ordered = [axis for axis in range(x.rank) if axis in self.axes]
        require(self.axes and list(self.axes) == ordered, "axes in rising order", x, self.axes)
        return TensorType(x.dtype, tuple(n for a, n in enumerate(x.shape) if a not in self.axes))

    def evaluate(self, x: Array) -> Any:
        return getattr(np, self.ufunc).reduce(x, self.axes, x.dtype.type)


@primitive("argreduce")
@attrs.frozen
class ArgReduce(Op):
    """The position of the first extreme, or of the first NaN. Precondition: there is one."""

    kind: Literal["argmax", "argmin"]
    axis: int

    def infer(self, x: Value) -> TensorType:
        require(self.kind in ("argmax", "argmin"), "argmax or argmin", self.kind)
        require_axis(self.axis, x)
        return TensorType(I64, with_length(x.shape, self.axis))

    def evaluate(self, x: Array) -> Any:
        return getattr(np, self.kind)(x, self.axis)


@primitive("accumulate")
@attrs.frozen
class Accumulate(Op):
    """`ufunc.accumulate` in the operand's dtype, from first to last."""

    ufunc: str
    axis: int

    def infer(self, x: Value) -> TensorType:
        require_closed(self.ufunc, x)
        require_axis(self.axis, x)
        return x.type

    def evaluate(self, x: Array) -> Any:
        return getattr(np, self.ufunc).accumulate(x, self.axis, x.dtype.type)


@primitive("argsort")
@attrs.frozen
class ArgSort(Op):
    """The positions that sort an axis: stable, with NaN last."""

    axis: int

    def infer(self, x: Value) -> TensorType:
        require_axis(self.axis, x)
        return TensorType(I64, x.shape)

    def evaluate(self, x: Array) -> Array:
        return np.argsort(x, self.axis, kind="stable")


@primitive("sort")
@attrs.frozen
class Sort(Op):
    """An axis in rising order, with NaN last."""

    axis: int

    def infer(self, x: Value) -> TensorType:
        require_axis(self.axis, x)
        return x.type

    def evaluate(self, x: Array) -> Array:
        return np.sort(x, self.axis)


@primitive("searchsorted")
@attrs.frozen
class SearchSorted(Op):
    """`np.searchsorted` of each of `keys` in a sorted vector."""

    side: Literal["left", "right"]

    def infer(self, table: Value, keys: Value) -> TensorType:
        require(self.side in ("left", "right"), "left or right", self.side)
        holds = table.rank == 1 and table.dtype == keys.dtype
        require(holds, "a vector, and keys of its dtype", table, keys)
        return TensorType(I64, keys.shape)

    def evaluate(self, table: Array, keys: Array) -> Any:
        return np.searchsorted(table, keys, self.side)
