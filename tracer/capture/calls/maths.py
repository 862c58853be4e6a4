"""The `math` module on traced numbers, with its errors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ir import functions as fn
from ir.symbolic import Sym
from ir.types import F64
from tracer.capture.values import numbers

_RENAMED = {
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "degrees": "rad2deg",
    "radians": "deg2rad",
    "pow": "power",
}
_SAME = """
    sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh fabs copysign fmod
    nextafter isnan isinf isfinite erf erfc
"""
_OUTSIDE_DOMAIN: dict[str, Callable[..., Sym]] = {
    "sqrt": lambda x: x < 0,
    "log1p": lambda x: x <= -1,
    "acosh": lambda x: x < 1,
    "atanh": lambda x: abs(x) >= 1,
    "fmod": lambda x, y: (x == x) & (y == y) & ((y == 0) | fn.apply("isinf", x)),
    "pow": lambda x, y: (
        fn.apply("isfinite", y)
        & (((x == 0) & (y < 0)) | ((x < 0) & (x > -math.inf) & (fn.apply("floor", y) != y)))
    ),
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("asin", "acos"), lambda x: abs(x) > 1),
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: fn.apply("isinf", x)),
}
_MAY_OVERFLOW = {"exp", "exp2", "expm1", "sinh", "cosh", "pow"}


def as_scalar(like: Any) -> Sym:
    x = fn.lift(like)
    if not x.ndim:
        return x
    # Whether an array of one element converts depends on NumPy's version.
    float(np.zeros(1 if x.size == 1 else 2))
    return fn.reshaped(x, ())


def as_float(like: Any) -> Sym:
    if (x := as_scalar(like)).dtype.kind == "c" and x.weak:
        raise TypeError("must be real number, not complex")
    return fn.array(x).astype(F64)


def _real_function(name: str, *operands: Any) -> Sym:
    floats = list(map(as_float, operands))
    if name in _OUTSIDE_DOMAIN:
        fn.require(~_OUTSIDE_DOMAIN[name](*floats), "ValueError", "math domain error")
    result = fn.apply(_RENAMED.get(name, name), *floats)
    if name in _MAY_OVERFLOW:
        numbers.require_in_range(result, *floats)
    return result


def _log(x: Any, *base: Any) -> Sym:
    result = _real_function("log", x)
    return numbers.operate("divide", result, _log(*base)) if base else result


def _to_whole(name: str, x: Any) -> Sym:
    x = fn.lift(x)
    return numbers.to_integer(x if x.dtype.kind in "biu" else fn.apply(name, as_float(x)))


def _hypot(*parts: Any) -> Sym:
    return functools.reduce(
        functools.partial(fn.apply, "hypot"), map(as_float, parts), fn.lift(0.0)
    )


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Sym:
    x, y = as_float(a), as_float(b)
    bound = fn.apply("maximum", rel_tol * fn.apply("maximum", abs(x), abs(y)), abs_tol)
    return (x == y) | (fn.apply("isfinite", x) & fn.apply("isfinite", y) & (abs(x - y) <= bound))


def _on_integers(name: str, *operands: Any) -> Sym:
    integers = (fn.size(fn.as_dim(x)) for x in operands)
    return functools.reduce(
        functools.partial(fn.apply, name), integers, fn.size(getattr(math, name)())
    )


FUNCTIONS: dict[Any, Callable[..., Sym]] = {
    **{
        getattr(math, name): functools.partial(_real_function, name)
        for name in (*_SAME.split(), *_RENAMED)
    },
    **{
        getattr(math, name): functools.partial(_to_whole, name)
        for name in ("floor", "ceil", "trunc")
    },
    **{getattr(math, name): functools.partial(_on_integers, name) for name in ("gcd", "lcm")},
    math.log: _log,
    math.hypot: _hypot,
    math.isclose: _isclose,
    math.dist: lambda p, q: fn.apply("sqrt", fn.sum((fn.array(p, F64) - fn.array(q, F64)) ** 2)),
}
"""On `Sym`s. Each result is a Python number."""
