"""Constants as code that gives exactly the same numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ir.types import BOOL, F64, I64, Array, DType
from lowering.numpy_source.syntax.expressions import Expr, Form, Level, as_tuple, call, code, listed


def dtype_name(dtype: DType) -> str:
    return "np.bool_" if dtype == BOOL else f"np.{dtype.name}"


def unless_default(dtype: DType, *defaults: DType) -> str | None:
    return None if dtype in defaults else dtype_name(dtype)


def number(value: Any) -> Expr:
    """The Python number that NumPy converts to this scalar."""
    if value.dtype.kind == "c":
        real, imag = _real(value.real), _real(value.imag)
        plain = real == "0.0" and imag[0].isdigit()
        text = f"{imag.removesuffix('.0')}j" if plain else f"complex({real}, {imag})"
    else:
        text = _real(value) if value.dtype.kind == "f" else str(value.item())
    return Expr((text,), Level.UNARY if text[0] == "-" else Level.ATOM, Form.PYTHON)


def _real(value: Any) -> str:
    exact = float(value)
    if not math.isfinite(exact):
        return f"{'-' * (math.copysign(1, exact) < 0)}np.{abs(exact)}"
    # The shortest digits for a narrow float are read as a float64 first, and so rounded twice.
    short = float(np.format_float_scientific(value))
    return repr(short if value.dtype.type(short) == value else exact)


def array_literal(array: Array) -> Expr:
    if not array.size:
        return call("np.empty", as_tuple(array.shape), dtype=unless_default(array.dtype, F64))
    dtype = unless_default(array.dtype, BOOL, I64, F64, np.dtype(complex))
    return call("np.array", _nested(array[()]), dtype=dtype)


def _nested(array: Any) -> Expr:
    return code("[", listed(map(_nested, array)), "]") if array.ndim else number(array)
