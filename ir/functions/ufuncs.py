"""Ufuncs as NumPy calls them: with their options, and by each of their methods."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ir.dims import Dim
from ir.functions.algebra import products
from ir.functions.arguments import as_axis, require_rank
from ir.functions.arithmetic.reductions import accumulate, operand_for, reduce
from ir.functions.arithmetic.special import SPECIAL_UFUNCS
from ir.functions.arrays.creation import zeros
from ir.functions.arrays.joining import join
from ir.functions.arrays.shapes import fitted, ravel, reshaped
from ir.functions.axes import piece
from ir.functions.control import for_loop
from ir.functions.elementwise import (
    apply,
    apply_all,
    array,
    cast,
    lift,
    promotes_as,
    result_type,
)
from ir.functions.indexing import combine_at, is_basic, on_axis, setitem
from ir.functions.positions import iota
from ir.functions.registry import Unsupported
from ir.functions.scalars import as_dim, dim_of, require
from ir.ops import UFUNCS, constant_of
from ir.ops.base import with_length
from ir.ops.indexing import is_finer
from ir.symbolic import Like, Sym
from ir.types import I64, DType, as_dtype

_SHORT_POWERS = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def _scalar_constant(like: Like) -> Any:
    x = lift(like)
    return None if x.ndim or (value := constant_of(x.value)) is None else value.item()


def power(base: Like, exponent: Like) -> Sym:
    """NumPy's loop for real numbers has exact short cuts for some scalar exponents."""
    dtype = UFUNCS["power"].resolve((promotes_as(base), promotes_as(exponent)))[0]
    if dtype.char in "fd" and (name := _SHORT_POWERS.get(_scalar_constant(exponent))):
        return apply(name, cast(base, dtype))
    return apply("power", base, exponent)


def power_operator(base: Like, exponent: Like) -> Sym:
    """`base ** exponent`, which takes more short cuts than `np.power` does."""
    if lift(exponent).weak and not (x := lift(base)).weak:
        value = _scalar_constant(exponent)
        short = (type(value), value) in ((int, 2), (int, -1), (float, 0.5))
        if short and (x.dtype.kind in "fc" or (value == 2 and (x.ndim or x.dtype.kind != "b"))):
            return apply(_SHORT_POWERS[value], x)
    return power(base, exponent)


def _clip(*operands: Like) -> Sym:
    x, low, high = (cast(operand, result_type(*operands)) for operand in operands)
    if low.ndim or high.ndim:
        return apply("minimum", apply("maximum", x, low), high)
    # Between zeros of two signs, the second operand wins, and for scalar limits NumPy keeps `x`.
    return apply("minimum", high, apply("maximum", low, x))


def _divmod(a: Like, b: Like) -> tuple[Sym, Sym]:
    return apply("floor_divide", a, b), apply("remainder", a, b)


_COMPOSED: dict[str, Callable[..., Any]] = {
    "power": power,
    "clip": _clip,
    "divmod": _divmod,
    "degrees": functools.partial(apply, "rad2deg"),
    "radians": functools.partial(apply, "deg2rad"),
    "matmul": products.matmul,
    "vecdot": products.vecdot,
    "matvec": products.matvec,
    "vecmat": products.vecmat,
    **SPECIAL_UFUNCS,
}
"""The ufuncs that are no row of `UFUNCS`, or more than one."""


def has_ufunc(name: str) -> bool:
    return name in _COMPOSED or name in UFUNCS


def call_ufunc(name: str, method: str, *inputs: Like, **kwargs: Any) -> Any:
    """`getattr(ufunc, method)(*inputs, **kwargs)`, where `name` is the ufunc's `__name__`.

    `at` gives the new value of its first operand.
    """
    if method != "__call__" and not (name in UFUNCS and hasattr(np, name)):
        raise Unsupported(f"the method {method}")
    return _METHODS[method](name, *inputs, **kwargs)


def _call(
    name: str,
    *inputs: Like,
    dtype: DTypeLike | None = None,
    casting: str = "same_kind",
    order: Any = None,
    subok: Like = True,
    **options: Any,
) -> Any:
    if options.keys() - ({"axis"} if name == "vecdot" else set()):
        raise Unsupported(", ".join(f"{option}=" for option in options))
    if dtype is not None or casting != "same_kind":
        inputs = _in_loop_dtypes(name, inputs, dtype, casting)
    if name in _COMPOSED:
        return _COMPOSED[name](*inputs, **options)
    results = apply_all(name, *inputs)
    return results if len(results) > 1 else results[0]


def _in_loop_dtypes(
    name: str, inputs: tuple[Like, ...], dtype: DTypeLike | None, casting: Any
) -> tuple[Sym, ...]:
    """The inputs in the dtypes of the inner loop that gives `dtype`."""
    if not isinstance(ufunc := getattr(np, name, None), np.ufunc):
        raise Unsupported("dtype= or casting=")
    results = (None if dtype is None else as_dtype(dtype),) * ufunc.nout
    given = (*map(promotes_as, inputs), *[None] * ufunc.nout)
    loop = ufunc.resolve_dtypes(given, signature=(None,) * ufunc.nin + results, casting=casting)
    return tuple(map(cast, inputs, loop))


def _outer(name: str, a: Like, b: Like, **options: Any) -> Any:
    x, y = array(a), array(b)
    return _call(name, reshaped(x, x.shape + (1,) * y.ndim) if x.ndim else x, y, **options)


def _at(name: str, a: Like, indices: Any, *operand: Like) -> Sym:
    x, values = array(a), list(map(array, operand))
    if is_basic(indices):
        return setitem(x, indices, _call(name, x[indices], *values))
    if values and (dtype := _combined_as(name, x.dtype, *values)) is not None:
        return combine_at(x, indices, cast(values[0], dtype), name)
    places = reshaped(iota(x.size), x.shape)[indices]
    values = [ravel(fitted(value, places.shape)) for value in values]

    def step(i: Sym, flat: Sym) -> list[Sym]:
        place = ravel(places)[i]
        return [setitem(flat, place, _call(name, flat[place], *(value[i] for value in values)))]

    return reshaped(for_loop(0, places.size, step, ravel(x))[0], x.shape)


def _combined_as(name: str, dtype: DType, value: Sym) -> DType | None:
    """The dtype in which one scatter combines `value` as `ufunc.at` does, if there is one."""
    if _combines_exactly(name, dtype, value):
        return dtype
    wide, *others = set(UFUNCS[name].resolve((dtype, value.dtype)))
    return wide if not others and is_finer(wide, dtype) else None


def _combines_exactly(name: str, dtype: DType, value: Sym) -> bool:
    """Whether casting the value first gives what casting each result would."""
    loop = UFUNCS[name].resolve((dtype, value.dtype))
    if set(loop) == {dtype}:
        return name != "power" or dtype.kind != "i"  # That one needs a check.
    if name not in ("add", "subtract", "multiply") or dtype.kind == "b":
        return False
    if loop[-1].kind in "iu":
        return True  # Wrapping around commutes with these.
    # One rounding through float64 is harmless where both operands fit the narrower float.
    number = _scalar_constant(value)
    return (
        dtype.kind == loop[-1].kind == "f"
        and number is not None
        and float(dtype.type(number)) == number
    )


def _reduceat(
    name: str,
    a: Like,
    indices: Like,
    axis: Like = 0,
    dtype: DTypeLike | None = None,
    out: None = None,
) -> Sym:
    x = operand_for(name, a, dtype)
    axis = as_axis(axis, x.ndim)
    starts = cast(indices, I64)
    require_rank(starts, 1)
    n, count = x.shape[axis], starts.shape[0]
    inside = ((starts >= 0) & (starts < n)).all()
    require(inside, "IndexError", f"index out-of-bounds in {name}.reduceat [0, {{}})", n)
    edges = join([starts, array([n])], 0)

    def step(i: Sym, result: Sym) -> list[Sym]:
        start: Dim = as_dim(edges[i])
        length = dim_of("maximum", as_dim(edges[i + 1]) - start, 1)
        total = reduce(name, piece(x, axis, start, length), axis, x.dtype)
        return [setitem(result, on_axis(axis, i), total)]

    return for_loop(0, count, step, zeros(with_length(x.shape, axis, count), x.dtype))[0]


_METHODS: dict[str, Callable[..., Any]] = {
    "__call__": _call,
    "reduce": reduce,
    "accumulate": accumulate,
    "outer": _outer,
    "at": _at,
    "reduceat": _reduceat,
}
