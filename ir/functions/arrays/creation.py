"""New arrays: conversions, constant fills and ranges. None of them is a large constant."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ir.bounds import at_most
from ir.dims import Dim
from ir.functions.arguments import as_length, as_shape, require_castable
from ir.functions.arrays.shapes import along, fitted, moveaxis, reshaped
from ir.functions.elementwise import (
    apply,
    apply_weakly,
    array,
    cast,
    either,
    lift,
    result_type,
    where,
)
from ir.functions.indexing import setitem
from ir.functions.positions import iota, steps_within
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import as_dim, as_int, positive_part, require, size
from ir.ops import constant_of
from ir.symbolic import Like, Sym
from ir.types import F32, F64, I64, DType, as_dtype


@implements("numpy.array", gives="array")
def _array(object: Like, dtype: DTypeLike | None = None, *, ndmin: Like = 0, **_: Any) -> Sym:
    return array(object, dtype, as_int(ndmin, "ndmin"))


@implements("numpy.asarray", "numpy.asanyarray", gives="array")
def _asarray(a: Like, dtype: DTypeLike | None = None, order: Any = None, **_: Any) -> Sym:
    return array(a, dtype)


@implements("numpy.ascontiguousarray", gives="array")
@implements("numpy.asfortranarray", gives="array", row_major=False)
def _ascontiguousarray(a: Like, dtype: DTypeLike | None = None) -> Sym:
    return array(a, dtype, 1)


@implements("numpy.copy", gives="array")
def _copy(a: Like, order: Any = None, subok: Like = False) -> Sym:
    return array(a)


@implements("numpy.astype", "numpy.ndarray.astype", gives="array")
def _astype(
    x: Like, dtype: DTypeLike, order: Any = None, casting: str = "unsafe", *_: Any, **__: Any
) -> Sym:
    require_castable(array(x), as_dtype(dtype), casting)
    return cast(array(x), dtype)


@implements("numpy.full", gives="array")
def full(
    shape: Like, fill_value: Like, dtype: DTypeLike | None = None, order: Any = None, **_: Any
) -> Sym:
    return fitted(array(fill_value, dtype), as_shape(shape))


@implements("numpy.full_like", gives="array")
def full_like(
    a: Like,
    fill_value: Like,
    dtype: DTypeLike | None = None,
    order: Any = None,
    subok: Like = True,
    shape: Like = None,
    **_: Any,
) -> Sym:
    x = array(a)
    fill = cast(fill_value, x.dtype if dtype is None else dtype)
    return fitted(fill, x.shape if shape is None else as_shape(shape))


def _filled(value: int) -> Callable[..., Sym]:
    def filled(shape: Like, dtype: DTypeLike | None = None, order: Any = None, **_: Any) -> Sym:
        return full(shape, value, np.dtype(dtype))

    return filled


def _filled_like(value: int) -> Callable[..., Sym]:
    return lambda a, *args, **kwargs: full_like(a, value, *args, **kwargs)


zeros = implements("numpy.zeros", "numpy.empty", gives="array")(_filled(0))
ones = implements("numpy.ones", gives="array")(_filled(1))
zeros_like = implements("numpy.zeros_like", "numpy.empty_like", gives="array")(_filled_like(0))
ones_like = implements("numpy.ones_like", gives="array")(_filled_like(1))


@implements("numpy.arange")
def arange(
    start: Like = None,
    stop: Like = None,
    step: Like = None,
    dtype: DTypeLike | None = None,
    **_: Any,
) -> Sym:
    if stop is None:
        start, stop = None, start
    ends = [lift(0 if start is None else start), lift(stop), lift(1 if step is None else step)]
    ends = [x if not x.ndim else x.reshape(()) for x in ends]
    natural = np.result_type(I64, *(x.dtype for x in ends))
    dtype = natural if dtype is None else as_dtype(dtype)
    if "c" in (natural.kind, dtype.kind) or dtype.kind == "b":
        raise Unsupported("a range of complex numbers or booleans")
    require(ends[2] != 0, "ZeroDivisionError", "division by zero")
    if natural == I64:
        first, last, stride = (as_dim(cast(x, I64)) for x in ends)
        if at_most(1, stride) or at_most(stride, -1):
            sign = 1 if at_most(1, stride) else -1
            length = steps_within(sign * (last - first), sign * stride)
            return _progression(size(first), size(first + stride), length, dtype)
    distance = apply_weakly("subtract", ends[1], ends[0])
    count = apply("ceil", apply("divide", distance, ends[2]))
    require(apply("isfinite", count), "ValueError", "arange: cannot compute length")
    second = apply_weakly("add", ends[0], ends[2])
    return _progression(ends[0], second, positive_part(as_dim(cast(count, I64))), dtype)


def _progression(first: Sym, second: Sym, length: Dim, dtype: DType) -> Sym:
    """NumPy stores two elements, and continues by their difference in the result's dtype."""
    working = I64 if dtype.kind in "iu" else np.promote_types(dtype, F32)
    first, second = (
        cast(x if working == I64 else cast(x, dtype), working) for x in (first, second)
    )
    delta, steps = second - first, iota(length)
    values = cast(steps, working)
    values = values if constant_of(delta.value) == 1 else values * delta
    values = values if constant_of(first.value) == 0 else values + first
    if working != I64 and not constant_of((first + delta == second).value):
        values = where(steps == 1, second, values)
    return cast(values, dtype)


@implements("numpy.linspace", row_major=False)
def linspace(
    start: Like,
    stop: Like,
    num: Like = 50,
    endpoint: Like = True,
    retstep: Like = False,
    dtype: DTypeLike | None = None,
    axis: Like = 0,
    **_: Any,
) -> Any:
    count = as_length(num, "Number of samples must be non-negative.")
    working = result_type(start, stop, 1.0)
    first, last = cast(start, working), cast(stop, working)
    delta, intervals = last - first, size(count - 1 if endpoint else count)
    index = along(iota(count), 0, delta.ndim + 1)
    steps, step = cast(index, working), delta / intervals
    # A step that underflows is divided last.
    y = first + either(
        intervals > 0,
        lambda: either((step == 0).any(), lambda: steps / intervals * delta, lambda: steps * step),
        lambda: steps * delta,
    )
    if endpoint and at_most(2, count):
        y = setitem(y, -1, last)
    elif endpoint:
        y = where((index == intervals) & (intervals > 0), last, y)
    y = moveaxis(y, 0, axis)
    if dtype is not None:
        y = cast(apply("floor", y) if np.dtype(dtype).kind in "iu" else y, dtype)
    return (y, either(intervals > 0, lambda: step, lambda: np.nan)) if retstep else y


@implements("numpy.logspace", row_major=False)
def logspace(
    start: Like,
    stop: Like,
    num: Like = 50,
    endpoint: Like = True,
    base: Like = 10.0,
    dtype: DTypeLike | None = None,
    axis: Like = 0,
) -> Sym:
    if lift(base).ndim:
        raise Unsupported("an array of bases")
    if not lift(base).weak:
        start, stop = array(start), array(stop)
    return array(apply("power", base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


@implements("numpy.geomspace", row_major=False)
def geomspace(
    start: Like,
    stop: Like,
    num: Like = 50,
    endpoint: Like = True,
    dtype: DTypeLike | None = None,
    axis: Like = 0,
) -> Sym:
    working = np.result_type(array(start).dtype, array(stop).dtype, F64 if dtype is None else dtype)
    working = np.result_type(working, F64)
    first, last = cast(start, working), cast(stop, working)
    nonzero = ((first != 0) & (last != 0)).all()
    require(nonzero, "ValueError", "Geometric sequence cannot include zero")
    sign = apply("sign", first)
    first, last = first / sign, last / sign
    y = logspace(apply("log10", first), apply("log10", last), num, endpoint)
    index = reshaped(iota(y.shape[0]), y.shape[:1] + (1,) * (y.ndim - 1))
    y = where(index == y.shape[0] - 1, last, y) if endpoint else y
    return array(moveaxis(where(index == 0, first, y) * sign, 0, axis), dtype)
