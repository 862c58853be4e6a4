"""The parts of `scipy.special` that models use. SciPy itself is never imported."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ir.functions.arithmetic.reductions import reduced_axes
from ir.functions.arrays.shapes import squeeze
from ir.functions.elementwise import apply, array, cast, result_type, where
from ir.functions.registry import Unsupported, implements
from ir.symbolic import Like, Sym
from ir.types import F32, F64

SPECIAL_UFUNCS: dict[str, Callable[..., Sym]] = {}
"""By the ufunc's `__name__`."""


def _ufunc(function: Callable[..., Sym]) -> Callable[..., Sym]:
    """A function with one loop for float32 and one for float64."""

    def in_a_loop(*operands: Like) -> Sym:
        dtype = result_type(*operands)
        if dtype.kind == "c":
            raise Unsupported("complex numbers")
        if dtype.itemsize < 4:
            raise Unsupported(f"{dtype}, for which SciPy's versions pick different loops")
        return function(*(cast(x, F32 if dtype == F32 else F64) for x in operands))

    SPECIAL_UFUNCS[function.__name__] = in_a_loop
    return in_a_loop


@_ufunc
def erf(x: Sym) -> Sym:
    return apply("erf", x)


@_ufunc
def erfc(x: Sym) -> Sym:
    return apply("erfc", x)


@_ufunc
def ndtr(x: Sym) -> Sym:
    return cast(0.5 * apply("erfc", cast(x, F64) * -math.sqrt(0.5)), x.dtype)


@_ufunc
def expit(x: Sym) -> Sym:
    return apply("divide", 1, 1 + apply("exp", -x))


@_ufunc
def log_expit(x: Sym) -> Sym:
    tail = apply("log1p", apply("exp", -abs(x)))
    return where(x < 0, x - tail, -tail)


@_ufunc
def logit(x: Sym) -> Sym:
    # Near one half the quotient is near 1, where its logarithm loses digits.
    s = 2 * (x - 0.5)
    central = apply("log1p", s) - apply("log1p", -s)
    return where((x < 0.3) | (x > 0.65), apply("log", x / (1 - x)), central)


@_ufunc
def xlogy(x: Sym, y: Sym) -> Sym:
    return where((x == 0) & (y == y), 0, x * apply("log", y))


@_ufunc
def xlog1py(x: Sym, y: Sym) -> Sym:
    return where((x == 0) & (y == y), 0, x * apply("log1p", y))


@_ufunc
def entr(x: Sym) -> Sym:
    return where(x == 0, 0, where(x < 0, -np.inf, -x * apply("log", x)))


@implements("scipy.special.softmax")
def softmax(x: Like, axis: Like = None) -> Sym:
    weights = apply("exp", array(x) - array(x).max(axis, keepdims=True))
    return apply("divide", weights, weights.sum(axis, keepdims=True))


def _finite_peak(x: Sym, axis: Like) -> Sym:
    peak = x.max(axis, keepdims=True)
    return where(apply("isfinite", peak), peak, cast(0, x.dtype))


@implements("scipy.special.log_softmax")
def log_softmax(x: Like, axis: Like = None) -> Sym:
    shifted = array(x) - _finite_peak(array(x), axis)
    return apply("subtract", shifted, apply("log", apply("exp", shifted).sum(axis, keepdims=True)))


@implements("scipy.special.logsumexp")
def logsumexp(
    a: Like, axis: Like = None, b: Like = None, keepdims: Like = False, return_sign: Like = False
) -> Sym:
    if return_sign or result_type(a, 0 if b is None else b).kind == "c":
        raise Unsupported("signs or complex numbers")
    dtype = result_type(a, 1.0, 0 if b is None else b)
    x, weights = array(a, dtype, 1), cast(1 if b is None else b, dtype)
    x = x if b is None else where(weights == 0, -np.inf, x)
    peak = x.max(axis, keepdims=True, initial=-np.inf)
    # The largest terms are counted apart, so that log1p keeps the digits of the others.
    is_peak = x == peak
    ties = where(is_peak, weights, 0).sum(axis, keepdims=True)
    terms = apply("exp", x - peak) if b is None else weights * apply("exp", x - peak)
    rest = where(is_peak, 0, terms).sum(axis, keepdims=True)
    logarithm = apply("log1p", rest / ties) + apply("log", ties)
    if b is not None:
        logarithm = where(ties > 0, logarithm, apply("log", ties + rest))
    total = logarithm + peak
    total = where(apply("isfinite", peak), total, peak)
    return total if keepdims else squeeze(total, reduced_axes(axis, x.ndim))
