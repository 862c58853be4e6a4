"""Double precision as single, for formats that compute in `float32`."""

from __future__ import annotations

import numpy as np

from ir.graph import Function
from ir.ops import Constant
from ir.types import DTYPES, F32, F64, Array, DType
from lowering.export.diagnostics import warn

_NARROWED = {F64: F32, DTYPES["c128"]: DTYPES["c64"]}

LARGEST, SMALLEST = float(np.finfo(F32).max), float(np.finfo(F32).tiny)


def narrow(dtype: DType) -> DType:
    return _NARROWED.get(dtype, dtype)


def narrow_scalar(x: Array) -> Array:
    """A guard such as `1e-300` or `1e300` stays nonzero and finite."""
    if x.dtype != F64 or not 0 < abs(x) < np.inf:
        return x
    return np.asarray(np.copysign(np.clip(abs(x), SMALLEST, LARGEST), x))


def warn_of_narrowing(functions: list[Function]) -> None:
    """Name the first place at which double precision arises, if it does."""
    hint = "use float32 there, and NumPy will compute what the file does"
    for function in functions:
        for param in function.params:
            if param.dtype in _NARROWED:
                users = (node.location for node in function.users(param))
                message = f"the {param.dtype} input {param.name!r} becomes {narrow(param.dtype)}"
                return warn(message, next(users, None), hint)
        for node in function.walk():
            # A constant is shared by all its uses, so the first of these has the better line.
            values = () if isinstance(node.op, Constant) else node.results + node.operands
            for dtype in (x.dtype for x in values if x.dtype in _NARROWED):
                message = f"{dtype} first arises here, and becomes {narrow(dtype)}"
                return warn(message, node.location, hint)
    return None
