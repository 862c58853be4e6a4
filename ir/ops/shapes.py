"""Ops that rearrange elements."""

from __future__ import annotations

import attrs
import numpy as np

from ir.dims import Dim, Shape, is_static, static, static_shape
from ir.graph import Value
from ir.ops.base import Op, primitive, require, require_axis, require_lengths, with_length
from ir.types import Array, TensorType


@primitive("broadcast")
@attrs.frozen
class Broadcast(Op):
    """`np.broadcast_to`. Precondition: a length that differs from its target's is 1.

    That may show only at run time: `f32[n]` broadcasts to `f32[m]` where `n` is `m` or 1.
    """

    shape: Shape

    def infer(self, x: Value) -> TensorType:
        require_lengths(self.shape)
        pairs = zip(reversed(x.shape), reversed(self.shape))
        clash = any(is_static((old, new)) and old not in (1, new) for old, new in pairs)
        require(x.rank <= len(self.shape) and not clash, "a shape to broadcast to", x, self.shape)
        return TensorType(x.dtype, self.shape)

    def evaluate(self, x: Array) -> Array:
        return np.broadcast_to(x, static_shape(self.shape))


@primitive("reshape")
@attrs.frozen
class Reshape(Op):
    """The same elements in row-major order. Precondition: there are as many."""

    shape: Shape

    def infer(self, x: Value) -> TensorType:
        require_lengths(self.shape)
        result = TensorType(x.dtype, self.shape)
        counts = (x.type.count, result.count)
        require(counts[0] == counts[1] or not is_static(counts), "as many elements", x, result)
        return result

    def evaluate(self, x: Array) -> Array:
        return x.reshape(static_shape(self.shape))


@primitive("transpose")
@attrs.frozen
class Transpose(Op):
    """Axis `i` of the result is axis `perm[i]` of the operand."""

    perm: tuple[int, ...]

    def infer(self, x: Value) -> TensorType:
        require(sorted(self.perm) == list(range(x.rank)), "each axis once", x, self.perm)
        return TensorType(x.dtype, tuple(x.shape[axis] for axis in self.perm))

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.perm)


@primitive("window")
@attrs.frozen
class Window(Op):
    """Sliding windows: `result[..., i, ..., k] = x[..., i + k, ...]`, with `k` on a new last axis.

    Precondition: the axis is at least `length` long.
    """

    axis: int
    length: Dim

    def infer(self, x: Value) -> TensorType:
        require_axis(self.axis, x)
        starts = x.shape[self.axis] - self.length + 1
        shape = (*with_length(x.shape, self.axis, starts), self.length)
        require_lengths(shape)
        return TensorType(x.dtype, shape)

    def evaluate(self, x: Array) -> Array:
        return np.lib.stride_tricks.sliding_window_view(x, static(self.length), self.axis)


@primitive("concatenate")
@attrs.frozen
class Concatenate(Op):
    axis: int

    def infer(self, first: Value, *others: Value) -> TensorType:
        parts = (first, *others)
        for part in parts:
            require_axis(self.axis, part)
        kinds = {(part.dtype, with_length(part.shape, self.axis)) for part in parts}
        require(len(kinds) == 1, "operands that differ along the axis alone", *parts)
        total: Dim = sum(part.shape[self.axis] for part in parts)
        return TensorType(first.dtype, with_length(first.shape, self.axis, total))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


@primitive("pad")
@attrs.frozen
class Pad(Op):
    """`x` with copies of the scalar `fill` before and after it on each axis."""

    before: Shape
    after: Shape

    def infer(self, x: Value, fill: Value) -> TensorType:
        require_lengths(self.before + self.after)
        holds = len(self.before) == len(self.after) == x.rank > 0
        require(holds, "two widths for each axis", x, self.before, self.after)
        require(fill.type == TensorType(x.dtype), "a scalar of the array's dtype", x, fill)
        shape = tuple(a + n + b for a, n, b in zip(self.before, x.shape, self.after))
        return TensorType(x.dtype, shape)

    def evaluate(self, x: Array, fill: Array) -> Array:
        widths = list(zip(static_shape(self.before), static_shape(self.after)))
        return np.pad(x, widths, constant_values=fill)
