"""`abs(z) < 2` and its kin, with no square root and the same answer as with one."""

from __future__ import annotations

import math

import numpy as np

from lowering.native.loops.terms import Term, apply, number

RADII = (2.0**-20, 2.0**20)
"""Squares that `hypot` would have to scale are far from the squares of these."""


def compare_distance(x: Term, y: Term, strict: bool) -> Term | None:
    """`x < y` or `x <= y`, if one of them is a `hypot` and the other a constant."""
    is_inside = y.kind == "constant"
    distance, radius = (x, number(y)) if is_inside else (y, number(x))
    if (distance.kind, distance.detail) != ("maths", "hypot") or radius is None:
        return None
    if not RADII[0] < radius < RADII[1]:
        return None
    a, b = (arg for arg in distance.args if isinstance(arg, Term))
    radius = x.dtype.type(radius)
    edge = _least_square(radius if strict == is_inside else np.nextafter(radius, math.inf))
    square = apply("multiply_add", a, a, b * b)
    if is_inside:
        return square < edge
    # Beside an infinity, a NaN does not count.
    return (square >= edge) | apply("fabs", a).equal(math.inf) | apply("fabs", b).equal(math.inf)


def _least_square(radius: np.floating) -> float:
    """The least number whose rounded root is `radius` or more."""
    square = radius * radius
    while np.sqrt(square) >= radius:
        square = np.nextafter(square, 0)
    while np.sqrt(square) < radius:
        square = np.nextafter(square, math.inf)
    return float(square)
