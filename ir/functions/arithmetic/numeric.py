"""Functions of each element that are no ufuncs: parts, rounding, clipping and closeness."""

from __future__ import annotations

from typing import Any

import numpy as np

from ir.functions.arrays.creation import zeros_like
from ir.functions.elementwise import apply, apply_weakly, array, cast, lift, result_type, where
from ir.functions.registry import implements
from ir.functions.scalars import as_int, dim_of, size
from ir.functions.ufuncs import call_ufunc
from ir.ops import Slice, Span
from ir.symbolic import Like, Sym, emit
from ir.types import BOOL


@implements("numpy.real", gives="view")
def real(val: Like) -> Sym:
    x = lift(val)
    return Sym(apply("real", array(x)).value, x.weak) if x.dtype.kind == "c" else x


@implements("numpy.imag", gives="view")
def imag(val: Like) -> Sym:
    x = lift(val)
    return Sym((apply("imag", array(x)) if x.dtype.kind == "c" else zeros_like(x)).value, x.weak)


@implements("numpy.ndarray.conj", "numpy.ndarray.conjugate", gives="view")
def _conj_method(a: Like) -> Sym:
    return array(a).conj()


@implements("numpy.angle")
def angle(z: Like, deg: Like = False) -> Sym:
    x = array(z)
    radians = apply("arctan2", x.imag if x.dtype.kind == "c" else 0, x.real)
    return apply("multiply", radians, 180 / np.pi) if deg else radians


@implements("numpy.iscomplex")
def iscomplex(x: Like) -> Sym:
    return apply("not_equal", imag(x), 0)


@implements("numpy.isreal")
def isreal(x: Like) -> Sym:
    return apply("equal", imag(x), 0)


def _equals_infinity(x: Like, infinity: float) -> Sym:
    if lift(x).dtype.kind == "c":
        raise TypeError("the sign of a complex infinity is ambiguous")
    return apply("equal", x, infinity)


@implements("numpy.isposinf")
def isposinf(x: Like, out: None = None) -> Sym:
    return _equals_infinity(x, np.inf)


@implements("numpy.isneginf")
def isneginf(x: Like, out: None = None) -> Sym:
    return _equals_infinity(x, -np.inf)


@implements("numpy.round", "numpy.around")
def around(a: Like, decimals: Like = 0, out: None = None) -> Sym:
    x, places = array(a), as_int(decimals, "the number of decimals")
    if x.dtype.kind == "c":
        return apply("complex", around(x.real, places), around(x.imag, places))
    if x.dtype.kind in "iu" and places >= 0:
        return x
    if not places:
        return apply("rint", x)
    if x.dtype == BOOL:
        raise TypeError("booleans cannot be rounded to decimals")
    scale = 1.0
    for _ in range(min(abs(places), 309)):
        scale *= 10  # NumPy's own product: `10.0 ** n` rounds differently above 1e22.
    rounded = apply("rint", x * scale) / scale if places > 0 else apply("rint", x / scale) * scale
    return cast(rounded, x.dtype)


@implements("numpy.fix")
def fix(x: Like, out: None = None) -> Sym:
    return apply("trunc", x)


@implements("numpy.clip")
def clip(
    a: Like,
    a_min: Like = None,
    a_max: Like = None,
    out: None = None,
    *,
    min: Like = None,
    max: Like = None,
    **options: Any,
) -> Sym:
    x = array(a)
    low = _within(min if a_min is None else a_min, x, "maximum")
    high = _within(given := max if a_max is None else a_max, x, "minimum")
    limits = [limit for limit in (low, high) if limit is not None]
    name = ("positive", "minimum" if low is None else "maximum", "clip")[len(limits)]
    result: Sym = call_ufunc(name, "__call__", x, *limits, **options)
    if name == "clip" and high is not given and result.dtype != x.dtype:
        # The lower limit is of a wider dtype, and may pass an upper one that NumPy has dropped.
        is_dropped = lift(high) == _end(x, "minimum")
        return where(is_dropped, call_ufunc("maximum", "__call__", x, low, **options), result)
    return result


def _end(x: Sym, name: str) -> int:
    info = np.iinfo(x.dtype)
    return info.min if name == "maximum" else min(info.max, np.iinfo(np.int64).max)


def _within(limit: Like, x: Sym, name: str) -> Like:
    """A Python integer beyond the range of an integer array limits nothing."""
    if limit is None or x.dtype.kind not in "iu" or x.dtype == np.int64:
        return limit
    if not (bound := lift(limit)).weak or bound.dtype != np.int64:
        return limit
    return Sym(apply(name, bound, _end(x, name)).value, weak=True)


@implements("numpy.nan_to_num")
def nan_to_num(
    x: Like, copy: Like = True, nan: Like = 0.0, posinf: Like = None, neginf: Like = None
) -> Sym:
    x = array(x)
    if x.dtype.kind == "c":
        return apply(
            "complex", *(nan_to_num(p, True, nan, posinf, neginf) for p in (x.real, x.imag))
        )
    if x.dtype.kind != "f":
        return array(x)
    info = np.finfo(x.dtype)
    result = where(apply("isnan", x), cast(nan, x.dtype), x)
    result = where(x == np.inf, cast(info.max if posinf is None else posinf, x.dtype), result)
    return where(x == -np.inf, cast(info.min if neginf is None else neginf, x.dtype), result)


@implements("numpy.sinc")
def sinc(x: Like) -> Sym:
    y = np.pi * array(x)
    y = where(y != 0, y, np.finfo(y.dtype).eps)
    return apply("divide", apply("sin", y), y)


@implements("numpy.isclose")
def isclose(
    a: Like, b: Like, rtol: Like = 1e-05, atol: Like = 1e-08, equal_nan: Like = False
) -> Sym:
    x, y = lift(a), lift(b)
    y = Sym(cast(y, result_type(y, 1.0)).value, y.weak)
    margin = apply_weakly("multiply", rtol, apply_weakly("absolute", y))
    close = (abs(x - y) <= apply_weakly("add", atol, margin)) & apply("isfinite", y) | (x == y)
    return array(close | apply("isnan", x) & apply("isnan", y) if equal_nan else close)


def _python_bool(x: Sym) -> Sym:
    return Sym(x.value, weak=True)


@implements("numpy.allclose")
def allclose(a: Like, b: Like, *args: Like, **kwargs: Like) -> Sym:
    return _python_bool(isclose(a, b, *args, **kwargs).all())


@implements("numpy.array_equal")
def array_equal(a1: Like, a2: Like, equal_nan: Like = False) -> Sym:
    x, y = array(a1), array(a2)
    if x.ndim != y.ndim:
        return lift(False)
    checks = [size(m) == size(n) for m, n in zip(x.shape, y.shape) if m != n]
    if checks:
        # Only the part that both have is compared, so that nothing raises.
        common = tuple(Span(0, dim_of("minimum", m, n)) for m, n in zip(x.shape, y.shape))
        x, y = emit(Slice(common), x), emit(Slice(common), y)
    same = ((x == y) | apply("isnan", x) & apply("isnan", y) if equal_nan else x == y).all()
    for check in checks:
        same &= check
    return _python_bool(same)
