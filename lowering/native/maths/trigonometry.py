"""The circular functions, their inverses, and `hypot`."""

from __future__ import annotations

import math
from fractions import Fraction

from lowering.native.maths.exponentials import nearest_integer
from lowering.native.maths.vectors import (
    DOUBLE,
    SINGLE,
    Vector,
    copysign,
    flip,
    fma,
    parts,
    polynomial,
    unless_rare,
    where,
)

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")


def sin(x: Vector) -> Vector:
    r, quarters = _reduce(x)
    return unless_rare(_is_huge(x), "sin", x, flip(_sine(r, quarters), x.bits))


def cos(x: Vector) -> Vector:
    r, quarters = _reduce(x)
    return unless_rare(_is_huge(x), "cos", x, _sine(r, quarters + 1))


def tan(x: Vector) -> Vector:
    r, quarters = _reduce(x)
    value = _odd("tan", r, r * r)
    value = where((quarters << x.format.width - 1).real.sign_bit, -1 / value, value)
    return unless_rare(_is_huge(x), "tan", x, flip(value, x.bits))


def arcsin(x: Vector) -> Vector:
    is_steep, angle = _half_arcsine(x)
    return copysign(where(is_steep, _subtract_from(PI / 2, 2 * angle), angle), x)


def arccos(x: Vector) -> Vector:
    is_steep, angle = _half_arcsine(x)
    steep = where(x < 0, _subtract_from(PI, 2 * angle), 2 * angle)
    return where(is_steep, steep, _subtract_from(PI / 2, copysign(angle, x)))


def arctan(x: Vector) -> Vector:
    a = abs(x)
    return copysign(_first_quadrant(where(a > 1, 1 / a, a), a > 1), x)


def arctan2(y: Vector, x: Vector) -> Vector:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = where(is_steep, run, rise) / where(is_steep, rise, run)
    ratio = where(rise.equals(run), where(rise > 0, 1, 0), ratio)  # Two zeros, or two infinities.
    angle = _first_quadrant(ratio, is_steep)
    return copysign(where(x.sign_bit, _subtract_from(PI, angle), angle), y)


def hypot(x: Vector, y: Vector) -> Vector:
    a, b = abs(x), abs(y)
    larger = where(a > b, a, b)
    limit, factor = 2.0 ** int(0.39 * x.format.bias), 2.0 ** int(0.7 * x.format.bias)
    is_large, is_small = larger > limit, larger < 1 / limit
    scale = where(is_large, 1 / factor, where(is_small, factor, 1))
    unscale = where(is_large, factor, where(is_small, 1 / factor, 1))
    c, d = a * scale, b * scale
    length = fma(c, c, d * d).intrinsic("sqrt") * unscale
    return where(a.equals(math.inf) | b.equals(math.inf), math.inf, length)


def _is_huge(x: Vector) -> Vector:
    """Beyond this, the digits of pi that `_reduce` uses run out."""
    return abs(x) > 2.0 ** (17 if x.format is SINGLE else 40 if x.body.fma else 20)


def _reduce(x: Vector) -> tuple[Vector, Vector]:
    """`r`, and bits that end in `n`, with `|x| = n pi / 2 + r`."""
    r, format = abs(x), x.format
    n, quarters = nearest_integer(r, 2 / PI)
    if x.body.fma:
        pieces = parts(PI / 2, format, format.fraction_bits + 1, format.fraction_bits + 1)
    else:  # Short pieces make the products exact.
        pieces = parts(PI / 2, DOUBLE, *[33] * (1 if format is SINGLE else 3))
        r, n = r.to(DOUBLE), n.to(DOUBLE)
    for piece in pieces:
        r = fma(n, -piece, r)
    return r.to(format), quarters


def _odd(name: str, r: Vector, square: Vector) -> Vector:
    return fma(r * square, polynomial(name, square), r)


def _sine(r: Vector, quarters: Vector) -> Vector:
    """Of `r + quarters * pi / 2`."""
    z, top = r * r, r.format.width - 1
    cosine = fma(z, polynomial("cos", z), 1)
    return flip(
        where((quarters << top).real.sign_bit, cosine, _odd("sin", r, z)), quarters << top - 1
    )


def _subtract_from(constant: Fraction, x: Vector) -> Vector:
    high, low = parts(constant, x.format, x.format.fraction_bits + 1)
    return high - x + low


def _half_arcsine(x: Vector) -> tuple[Vector, Vector]:
    """`arcsin |x|` up to 1/2; beyond, where that is steep, `arccos |x| / 2`."""
    a = abs(x)
    is_steep = a > 0.5
    z = where(is_steep, fma(a, -0.5, 0.5), a * a)
    return is_steep, _odd("arcsin", where(is_steep, z.intrinsic("sqrt"), a), z)


def _first_quadrant(ratio: Vector, is_steep: Vector) -> Vector:
    angle = _odd("arctan", ratio, ratio * ratio)
    return where(is_steep, _subtract_from(PI / 2, angle), angle)
