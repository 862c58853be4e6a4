"""Single ops on symbolic arrays, without the checks of NumPy's functions: rules need none."""

from __future__ import annotations

import functools
from collections.abc import Callable

import attrs
import numpy as np

from ir import functions as fn
from ir.dims import Dim, Shape, product
from ir.ops import (
    Concatenate,
    Gather,
    Index,
    Iota,
    Matmul,
    Op,
    Pad,
    Reduce,
    Reshape,
    Slice,
    Span,
    Transpose,
)
from ir.ops.base import with_length
from ir.symbolic import Like, Sym, emit
from ir.types import I64, TensorType

LONGEST_STORED_RANGE = 1024


def _ufunc(name: str) -> Callable[..., Sym]:
    return functools.partial(fn.apply, name)


exp, log, log1p, expm1, sqrt = map(_ufunc, ("exp", "log", "log1p", "expm1", "sqrt"))
sin, cos, sinh, cosh, tanh, arctan2 = map(_ufunc, ("sin", "cos", "sinh", "cosh", "tanh", "arctan2"))
maximum, minimum, copysign, hypot = map(_ufunc, ("maximum", "minimum", "copysign", "hypot"))
floor, rint, sign, isnan, isinf = map(_ufunc, ("floor", "rint", "sign", "isnan", "isinf"))
conjugate = _ufunc("conjugate")


def real(x: Sym) -> Sym:
    return fn.apply("real", x) if x.dtype.kind == "c" else x


def clip(x: Sym, low: Like, high: Like) -> Sym:
    return minimum(maximum(x, low), high)


def result_types(op: Op, *operands: Sym) -> tuple[TensorType, ...]:
    types = op.infer(*(x.value for x in operands))
    return types if isinstance(types, tuple) else (types,)


def full(shape: Shape, fill: Like, like: Sym) -> Sym:
    return fn.stretch(fn.cast(fill, like.dtype), shape)


def iota(length: Dim, trailing: int = 0) -> Sym:
    """0, 1, 2, ... along an axis that `trailing` axes of length 1 follow."""
    shape = (length, *(1,) * trailing)
    if isinstance(length, int) and length <= LONGEST_STORED_RANGE:
        return reshape(fn.lift(np.arange(length, dtype=I64)), shape)
    return reshape(emit(Iota(length)), shape)


def reshape(x: Sym, shape: Shape) -> Sym:
    return x if x.shape == shape else emit(Reshape(shape), x)


def unsqueeze(x: Sym, axis: int) -> Sym:
    axis %= x.ndim + 1
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def around(x: Sym, axis: int) -> Sym:
    """`x` with three axes: all before `axis`, itself, and all after it."""
    return reshape(x, (product(x.shape[:axis]), x.shape[axis], product(x.shape[axis + 1 :])))


def moveaxis(x: Sym, source: int, destination: int) -> Sym:
    perm = list(range(x.ndim))
    perm.insert(destination % x.ndim, perm.pop(source))
    return x if perm == sorted(perm) else emit(Transpose(tuple(perm)), x)


def spans_of(index: Index) -> tuple[Span, ...]:
    return tuple(entry if isinstance(entry, Span) else Span(entry, 1) for entry in index)


def along(x: Sym, axis: int, entry: Dim | Span) -> Index:
    """The index that is `entry` on one axis, and all of the others."""
    return tuple(entry if a == axis % x.ndim else Span(0, n) for a, n in enumerate(x.shape))


def part(x: Sym, axis: int, entry: Dim | Span) -> Sym:
    return emit(Slice(along(x, axis, entry)), x)


@attrs.frozen
class Take(Gather):
    """A gather with one index, which is not negative: the form that runtimes have."""


def take(x: Sym, index: Like, axis: int) -> Sym:
    return emit(Take(axis % x.ndim), x, fn.cast(index, I64))


def take_along(x: Sym, index: Sym, axis: int) -> Sym:
    """`np.take_along_axis`."""
    before, n, after = around(x, axis).shape
    flat = (iota(before, 2) * n + around(index, axis)) * after + iota(after)
    return reshape(take(reshape(x, (x.size,)), flat, 0), index.shape)


def concatenate(axis: int, *parts: Sym) -> Sym:
    return emit(Concatenate(axis % parts[0].ndim), *parts)


def pad(x: Sym, axis: int, before: Dim, after: Dim, fill: Like = 0) -> Sym:
    widths = (with_length((0,) * x.ndim, axis % x.ndim, width) for width in (before, after))
    return emit(Pad(*widths), x, fn.cast(fill, x.dtype))


def reduce(ufunc: str, x: Sym, *axes: int) -> Sym:
    """Over all axes, unless some are given."""
    chosen = sorted(axis % x.ndim for axis in axes or range(x.ndim))
    return emit(Reduce(ufunc, tuple(chosen)), x) if chosen else x


def matmul(a: Sym, b: Like) -> Sym:
    return emit(Matmul(), a, fn.cast(b, a.dtype))
