"""An element is a term, or two for a complex number. Constants, casts and memory of either."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ir.types import BOOL, DTYPES, F32, F64, I64, DType
from lowering.native.loops.terms import U64, Term, apply, constant, convert, number, select, term

F16 = DTYPES["f16"]


class Complex(NamedTuple):
    real: Term
    imag: Term

    @property
    def dtype(self) -> DType:
        return np.result_type(self.real.dtype, np.complex64)


Element: TypeAlias = Term | Complex


def parts(x: Element) -> tuple[Term, ...]:
    return x if isinstance(x, Complex) else (x,)


def whole(pieces: Sequence[Term]) -> Element:
    return Complex(*pieces) if len(pieces) == 2 else pieces[0]


def part_dtypes(dtype: DType) -> tuple[DType, ...]:
    return (np.finfo(dtype).dtype,) * 2 if dtype.kind == "c" else (dtype,)


def literal(value: Any, dtype: DType) -> Element:
    if dtype.kind != "c":
        return constant(value, dtype)
    return Complex(*map(constant, (np.real(value), np.imag(value)), part_dtypes(dtype)))


def choose(condition: Term, a: Element, b: Element) -> Element:
    return whole([select(condition, x, y) for x, y in zip(parts(a), parts(b))])


def cast(x: Element, dtype: DType) -> Element:
    if dtype.kind == "c":
        real, imag = x if isinstance(x, Complex) else (x, x.like(0))
        return Complex(*map(cast_real, (real, imag), part_dtypes(dtype)))
    if isinstance(x, Complex) and dtype == BOOL:
        return x.real.unequal(0) | x.imag.unequal(0)
    return cast_real(parts(x)[0], dtype)


def cast_real(x: Term, dtype: DType) -> Term:
    if x.dtype == dtype:
        return x
    if x.kind == "constant":
        return constant(np.asarray(number(x), x.dtype), dtype)
    if x.dtype == F16 or (dtype == F16 and x.dtype.kind != "f"):
        return cast_real(convert(x, F32), dtype)
    if x.dtype == F64 and dtype == F16:
        return convert(_rounded_to_odd(x), dtype)
    if dtype == BOOL:
        return x.unequal(0)
    if x.dtype.kind == "f" and dtype.kind in "iu":
        # Through a signed integer, as C compilers do it: -1.0 wraps around.
        signed = convert(convert(x, DTYPES["i32"] if np.can_cast(dtype, "i4") else I64), dtype)
        return select(x < 0, signed, convert(x, U64)) if dtype == U64 else signed
    return convert(x, dtype)


def _rounded_to_odd(x: Term) -> Term:
    """A float32 that rounds to the same float16 as `x` does: few CPUs go there in one step."""
    near = convert(x, F32)
    back, bits = convert(near, F64), term("bits", DTYPES["u32"], near)
    truncated = bits - convert(apply("fabs", back) > apply("fabs", x), bits.dtype)
    return term("bits", F32, truncated | convert(back.unequal(x), bits.dtype))
