"""Slopes of the elementwise functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from math import log, pi, sqrt

from ir import functions as fn
from ir.functions import apply, where
from ir.ops import constant_of
from ir.symbolic import Like, Sym
from passes.derivatives.rules.registry import FORWARD, Point, Tangent, forward, total
from passes.derivatives.scaling import scale


def _root(x: Sym) -> Sym:
    return apply("sqrt", x)


def _bell(x: Sym) -> Sym:
    return 2 / sqrt(pi) * apply("exp", -(x * x))


def _by_base(a: Sym, b: Sym, y: Sym) -> Sym:
    if not b.ndim and constant_of(b.value) == 2:
        return 2 * a
    # `a ** 0` is flat at 0 too. Elsewhere the exponent stays, for the sake of mixed derivatives.
    return b * a ** where((b == 0) & (a == 0), 1, b - 1)


def _by_exponent(a: Sym, b: Sym, y: Sym) -> Sym:
    return y * apply("log", where(a == 0, 1, a))


def _over_squares(top: Sym, a: Sym, b: Sym) -> Sym:
    length = apply("hypot", a, b)
    return top / length / length


def _share(exp: str, a: Sym, b: Sym, y: Sym) -> Sym:
    """That of `a` in a sum of exponentials, where the sum may be infinite."""
    return where(apply("isinf", y) & (a == y), where(a == b, 0.5, 1), apply(exp, a - y))


SLOPES: dict[str, tuple[Callable[..., Like], ...]] = {
    # A function for each operand, of the operands and the result.
    "add": (lambda a, b, y: 1, lambda a, b, y: 1),
    "subtract": (lambda a, b, y: 1, lambda a, b, y: -1),
    "multiply": (lambda a, b, y: b, lambda a, b, y: a),
    "divide": (lambda a, b, y: 1 / b, lambda a, b, y: -y * (1 / b)),
    "remainder": (lambda a, b, y: 1, lambda a, b, y: -(a // b)),
    "fmod": (lambda a, b, y: 1, lambda a, b, y: apply("rint", (y - a) / b)),
    "power": (_by_base, _by_exponent),
    "float_power": (_by_base, _by_exponent),
    "fabs": (lambda x, y: apply("sign", x),),
    "square": (lambda x, y: 2 * x,),
    "sqrt": (lambda x, y: 0.5 / y,),
    "cbrt": (lambda x, y: 1 / (3 * y * y),),
    "reciprocal": (lambda x, y: -(y * y),),
    "heaviside": (lambda a, b, y: 0, lambda a, b, y: a == 0),
    "exp": (lambda x, y: y,),
    "exp2": (lambda x, y: y * log(2),),
    "expm1": (lambda x, y: apply("exp", x),),
    "log": (lambda x, y: 1 / x,),
    "log2": (lambda x, y: 1 / log(2) / x,),
    "log10": (lambda x, y: 1 / log(10) / x,),
    "log1p": (lambda x, y: 1 / (1 + x),),
    "logaddexp": (lambda a, b, y: _share("exp", a, b, y), lambda a, b, y: _share("exp", b, a, y)),
    "logaddexp2": (
        lambda a, b, y: _share("exp2", a, b, y),
        lambda a, b, y: _share("exp2", b, a, y),
    ),
    "erf": (lambda x, y: _bell(x),),
    "erfc": (lambda x, y: -_bell(x),),
    "sin": (lambda x, y: apply("cos", x),),
    "cos": (lambda x, y: -apply("sin", x),),
    "tan": (lambda x, y: 1 + y * y,),
    "arcsin": (lambda x, y: 1 / _root((1 - x) * (1 + x)),),
    "arccos": (lambda x, y: -1 / _root((1 - x) * (1 + x)),),
    "arctan": (lambda x, y: 1 / (1 + x * x),),
    "arctan2": (lambda a, b, y: _over_squares(b, a, b), lambda a, b, y: _over_squares(-a, a, b)),
    "sinh": (lambda x, y: apply("cosh", x),),
    "cosh": (lambda x, y: apply("sinh", x),),
    "tanh": (lambda x, y: (1 - y) * (1 + y),),
    "arcsinh": (lambda x, y: 1 / _root(x * x + 1),),
    "arccosh": (lambda x, y: 1 / (_root(x - 1) * _root(x + 1)),),
    "arctanh": (lambda x, y: 1 / ((1 - x) * (1 + x)),),
    "hypot": (lambda a, b, y: a / where(y == 0, 1, y), lambda a, b, y: b / where(y == 0, 1, y)),
    "deg2rad": (lambda x, y: pi / 180,),
    "rad2deg": (lambda x, y: 180 / pi,),
    "copysign": (lambda a, b, y: apply("sign", a) * apply("sign", y), lambda a, b, y: 0),
    "nextafter": (lambda a, b, y: 1, lambda a, b, y: 0),
    "ldexp": (lambda a, b, y: apply("ldexp", fn.cast(1, a.dtype), b),),
    "frexp": (lambda x, y, exponent: apply("ldexp", fn.cast(1, x.dtype), -exponent),),
    "modf": (lambda x, y, whole: 1,),
}


def _by_slopes(slopes: tuple[Callable[..., Like], ...], at: Point) -> list[Tangent]:
    pairs = zip(at.tangents, slopes)
    return [total(*(scale(dx, slope(*at.x, *at.y)) for dx, slope in pairs if dx is not None))]


FORWARD.update({name: functools.partial(_by_slopes, slopes) for name, slopes in SLOPES.items()})


@forward("maximum", "minimum", "fmax", "fmin")
def _extreme(at: Point) -> list[Tangent]:
    """Tied operands share equally."""
    (a, b), (y,) = at.x, at.y
    chosen = total(*(where(x == y, dx, 0) for x, dx in zip(at.x, at.tangents) if dx is not None))
    assert chosen is not None
    return [chosen * where(a == b, fn.cast(0.5, y.dtype), 1)]


@forward("absolute")
def _absolute(at: Point) -> Sym:
    return scale(at.dx(), apply("sign", at.x[0]).conj()).real


@forward("sign")
def _sign(at: Point) -> list[Tangent]:
    """A complex sign is `x / abs(x)`, which turns with `x`."""
    (x,), (y,) = at.x, at.y
    if x.dtype.kind != "c":
        return []
    return [scale(scale(at.dx(), 1 / where(x == 0, 1, x)).imag.astype(x.dtype), 1j * y)]
