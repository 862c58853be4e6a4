"""Polynomials, as vectors of coefficients with the highest power first."""

from __future__ import annotations

import numpy as np

from ir.functions.algebra.linalg import lstsq
from ir.functions.arguments import as_length, require_rank
from ir.functions.arrays.creation import arange, zeros, zeros_like
from ir.functions.arrays.editing import trim_zeros
from ir.functions.arrays.joining import concatenate, join
from ir.functions.arrays.matrices import vander
from ir.functions.arrays.shapes import along
from ir.functions.control import for_loop
from ir.functions.elementwise import (
    apply,
    array,
    broadcast_shapes,
    inexact,
    result_type,
)
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import (
    as_int,
    dim_of,
    positive_part,
    require_at_most,
    require_equal,
    size,
)
from ir.functions.signals.filters import convolve
from ir.symbolic import Like, Sym

UNROLLED_TERMS = 32
"""Up to so many coefficients, a polynomial is one expression, which fuses into one pass."""


@implements("numpy.polyval")
def polyval(p: Like, x: Like) -> Sym:
    coefficients, at = array(p), array(x)
    if not coefficients.ndim:
        raise TypeError("iteration over a 0-d array")
    y, count = zeros_like(at), coefficients.shape[0]
    if isinstance(count, int) and count <= UNROLLED_TERMS:
        for coefficient in coefficients:
            y = y * at + coefficient
        return y
    y = zeros(broadcast_shapes(at.shape, coefficients.shape[1:]), result_type(at, coefficients))
    return for_loop(0, count, lambda i, y: [y * at + coefficients[i]], y)[0]


@implements("numpy.polyfit")
def polyfit(
    x: Like,
    y: Like,
    deg: Like,
    rcond: Like = None,
    full: Like = False,
    w: Like = None,
    cov: Like = False,
) -> Sym:
    if full or cov or w is not None:
        raise Unsupported("full=, w= or cov=")
    xs, ys = inexact(x), inexact(y)
    if xs.ndim != 1 or ys.ndim not in (1, 2):
        raise TypeError("expected a vector for x, and a vector or a matrix for y")
    require_at_most(1, xs.size, "TypeError", "expected non-empty vector for x")
    require_equal(xs.size, ys.shape[0], "TypeError", "expected x and y to have same length")
    powers = vander(xs, as_length(deg, "expected deg >= 0") + 1)
    scale = apply("sqrt", (powers * powers).sum(0))  # Equal columns condition the problem.
    rcond = size(xs.size) * np.finfo(xs.dtype).eps if rcond is None else rcond
    return array(lstsq(powers / scale, ys, rcond)[0] / along(scale, 0, ys.ndim))


def _termwise(name: str, a1: Like, a2: Like) -> Sym:
    a, b = array(a1, ndmin=1), array(a2, ndmin=1)
    for x in (a, b):
        require_rank(x, 1)
    count = dim_of("maximum", a.size, b.size)
    return apply(name, *(join([zeros(count - x.size, x.dtype), x], 0) for x in (a, b)))


@implements("numpy.polyadd")
def polyadd(a1: Like, a2: Like) -> Sym:
    return _termwise("add", a1, a2)


@implements("numpy.polysub")
def polysub(a1: Like, a2: Like) -> Sym:
    return _termwise("subtract", a1, a2)


@implements("numpy.polymul")
def polymul(a1: Like, a2: Like) -> Sym:
    # Leading zeros go, but for the one that is the zero polynomial.
    a, b = (trim_zeros(array(x, ndmin=1), "f") for x in (a1, a2))
    a, b = (join([x, zeros(positive_part(1 - x.size), x.dtype)], 0) for x in (a, b))
    return convolve(a, b)


@implements("numpy.polyder", gives="view")
def polyder(p: Like, m: Like = 1) -> Sym:
    x, order = array(p), as_int(m, "the order of a derivative")
    if order < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(order):
        x = x[:-1] * arange(x.shape[0] - 1, 0, -1)
    return x


@implements("numpy.polyint")
def polyint(p: Like, m: Like = 1, k: Like = None) -> Sym:
    if as_int(m, "the order of an integral") != 1:
        raise Unsupported("an order other than 1")
    x = array(p)
    return concatenate([x / arange(x.shape[0], 0, -1), array(0.0 if k is None else k, ndmin=1)[:1]])
