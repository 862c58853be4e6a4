"""Python's arithmetic on traced numbers, with Python's errors. Operands are weak `Sym`s."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ir import functions as fn
from ir.bounds import INT_MAX, INT_MIN, at_most, fits, interval
from ir.ops import Check, constant_of
from ir.ops.effects import INTEGER_OVERFLOW
from ir.sizes import is_simple
from ir.symbolic import Sym
from ir.types import BOOL, F64, I64
from tracer.capture.attempt import context, needs
from tracer.capture.values.base import COMPARISONS

_POLYNOMIAL: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
}
_EXACT = 2**53
_KEEP_BOOLEANS = {"bitwise_and", "bitwise_or", "bitwise_xor"}


def require_64_bits(holds: Sym) -> None:
    """Not an error of Python's own, so no handler of the user's may take it."""
    context.current().builder.emit_unhandled(Check("OverflowError", INTEGER_OVERFLOW), holds.value)


def _fits_as_float(x: Sym) -> Sym:
    return (x >= float(INT_MIN)) & (x < float(INT_MAX))


def operate(name: str, *operands: Sym) -> Sym:
    """The operator that has the ufunc `name`."""
    if name in COMPARISONS.values():
        if name not in ("equal", "not_equal") and any(x.dtype.kind == "c" for x in operands):
            raise TypeError("complex numbers have no order")
        return _compared(name, *operands)
    if name in _KEEP_BOOLEANS and all(x.dtype == BOOL for x in operands):
        return fn.apply(name, *operands)
    dtype = fn.result_type(0, *operands)
    cast = [fn.cast(x, dtype) for x in operands]
    if name in ("divide", "floor_divide", "remainder"):
        fn.require(cast[1] != 0, "ZeroDivisionError", "division by zero")
    if name == "power":
        return _power(*cast)
    return _of_integers(name, *cast) if dtype == I64 else fn.apply(name, *cast)


def _compared(name: str, a: Sym, b: Sym) -> Sym:
    """Python compares an integer with a float exactly, even one that no float holds."""
    whole, real = (a, b) if a.dtype == I64 else (b, a)
    if (whole.dtype, real.dtype) != (I64, F64) or _is_small(whole) or _is_small(real):
        return fn.apply(name, a, b)
    rounded, low = whole.astype(F64), whole % 2048  # The rest of it has 52 bits at most.
    gap = fn.where(rounded == real, low - (rounded - (whole - low)), rounded - real)
    return fn.apply(name, gap, 0) if whole is a else fn.apply(name, 0, gap)


def _is_small(x: Sym) -> bool:
    if x.dtype == I64:
        return max(map(abs, interval(x.value.dim))) <= _EXACT
    return (value := constant_of(x.value)) is not None and not _EXACT <= abs(value) < np.inf


def _of_integers(name: str, a: Sym, b: Sym | None = None) -> Sym:
    if name == "negative":
        return _of_integers("subtract", fn.cast(0, I64), a)
    if b is None:
        if name == "absolute":
            require_64_bits(a != INT_MIN)
        return fn.apply(name, a)
    if name in _POLYNOMIAL:
        return _exactly(name, a, b)
    if name == "floor_divide" and not at_most(0, b.value.dim):
        require_64_bits((a != INT_MIN) | (b != -1))
    if name.endswith("shift"):
        fn.require(b >= 0, "ValueError", "negative shift count")
    result = fn.apply(name, a, b)
    if name == "left_shift":
        require_64_bits(result >> b == a)
    return result


def _exactly(name: str, a: Sym, b: Sym) -> Sym:
    dim = _POLYNOMIAL[name](a.value.dim, b.value.dim)
    if not fits(dim):
        require_64_bits(_does_not_wrap(name, a, b))
    return fn.size(dim) if is_simple(dim) else fn.apply(name, a, b)


def _does_not_wrap(name: str, a: Sym, b: Sym) -> Sym:
    if name == "multiply":
        for x, factor in ((a, b.value.dim), (b, a.value.dim)):
            if isinstance(factor, int) and factor > 0:
                return (x >= -(-INT_MIN // factor)) & (x <= INT_MAX // factor)
        return _fits_as_float(a.astype(F64) * b.astype(F64))
    if isinstance(step := b.value.dim, int):
        step = step if name == "add" else -step
        return a <= INT_MAX - step if step >= 0 else a >= INT_MIN - step
    result = fn.apply(name, a, b)
    return (a ^ result) & ((b ^ result) if name == "add" else (a ^ b)) >= 0


def _power(base: Sym, exponent: Sym) -> Sym:
    if base.dtype == I64:
        if not at_most(0, exponent.value.dim):
            # The result is a float where the exponent is negative.
            needs.prefer_known([exponent.value])
        if at_most(exponent.value.dim, -1):
            return _power(base.astype(F64), exponent.astype(F64))
        if constant_of(exponent.value) == 2:
            return _exactly("multiply", base, base)
        message = "an integer to a negative power is a float: write the base as a float"
        fn.require(exponent >= 0, "ValueError", message)
        require_64_bits(_fits_as_float(base.astype(F64) ** exponent.astype(F64)))
        return fn.apply("power", base, exponent)
    message = "zero cannot be raised to a negative power"
    if not _is_surely(nonnegative := fn.real(exponent) >= 0):
        fn.require((base != 0) | nonnegative | (exponent != exponent), "ZeroDivisionError", message)
    if base.dtype == F64 and not _is_surely(whole := fn.apply("floor", exponent) == exponent):
        message = "a negative number to a fractional power is complex: write complex(x) ** y"
        fn.require(~(base < 0) | whole | ~_finite(base, exponent), "ValueError", message)
    result = fn.call_ufunc("power", "__call__", base, exponent)
    require_in_range(result, base, exponent)
    return result  # type: ignore[no-any-return]


def _is_surely(flag: Sym) -> bool:
    return bool(constant_of(flag.value))


def _finite(first: Sym, *others: Sym) -> Sym:
    return fn.apply("isfinite", first) & _finite(*others) if others else fn.apply("isfinite", first)


def require_in_range(result: Sym, *operands: Sym) -> None:
    overflow = fn.apply("isinf", result) & _finite(*operands)
    fn.require(~overflow, "OverflowError", "math range error")


def to_integer(x: Sym) -> Sym:
    """`int(x)`"""
    if x.dtype.kind == "c":
        raise TypeError("int() argument must be a real number, not 'complex'")
    if x.dtype.kind == "f":
        x = x.astype(F64)
        fn.require(x == x, "ValueError", "cannot convert float NaN to integer")
        fn.require(_finite(x), "OverflowError", "cannot convert float infinity to integer")
        require_64_bits(_fits_as_float(x))
    elif x.dtype == "u8":
        require_64_bits(x <= INT_MAX)
    return Sym(x.value).astype(I64)


def to_number(x: Sym) -> Sym:
    """`x.item()`"""
    if x.size != 1:
        message = "can only convert an array of size 1 to a Python scalar"
        fn.require(fn.size(x.size) == 1, "ValueError", message)
    return as_pythons(fn.reshaped(x, ()))


def as_pythons(x: Sym) -> Sym:
    """In the dtype of the Python numbers that its elements become."""
    if x.dtype == "u8":
        require_64_bits((x <= INT_MAX).all())
    return Sym(x.value).astype({"b": bool, "f": float, "c": complex}.get(x.dtype.kind, int))
