"""Rules for arithmetic and casts. Complex numbers are left alone: `inf * (1+0j)` has a NaN."""

from __future__ import annotations

import numpy as np

from ir.builder import Builder
from ir.graph import Node, Value
from ir.matchers import Const, Pat, var
from ir.ops import Cast, Elementwise
from ir.types import Array, DType
from passes.rewriting import rule
from passes.simplification.shapes import spread

x = var("x")

_NEUTRAL = {"add": -0.0, "subtract": 0.0, "multiply": 1, "divide": 1}
"""The second operand that changes nothing. It is not 0.0 for `add`, as `-0.0 + 0.0` is `0.0`."""
_NEUTRAL_FOR_INTEGERS = {"floor_divide": 1, "power": 1} | dict.fromkeys(
    ("bitwise_or", "bitwise_xor", "left_shift", "right_shift"), 0
)
_IS_NEUTRAL = {name: Const(n) for name, n in (_NEUTRAL | _NEUTRAL_FOR_INTEGERS).items()}


@rule(Pat(tuple(_IS_NEUTRAL), x, var("operand", Const()), name="op"))
def drop_neutral_operand(
    b: Builder, node: Node, x: Value, operand: Value, op: Elementwise
) -> Value | None:
    kinds = "iuf" if op.name in _NEUTRAL else "iu"
    if x.dtype.kind not in kinds or _IS_NEUTRAL[op.name].match(operand) is None:
        return None
    return spread(b, x, node.result.shape)


@rule(Pat("divide", x, var(of=Const(name="divisor"), rank=0)))
def multiply_by_exact_reciprocal(b: Builder, x: Value, divisor: Array) -> Value | None:
    """Both round the same real number, if the divisor and its reciprocal are powers of two."""
    if x.dtype.kind != "f":
        return None
    with np.errstate(all="ignore"):
        reciprocal = np.reciprocal(divisor)
        if abs(np.frexp(divisor)[0]) != 0.5 or not np.isfinite(reciprocal):
            return None
    return b.emit(Elementwise("multiply"), x, b.constant(reciprocal))


@rule(Pat("negative", Pat("negative", x)))
def cancel_negations(b: Builder, x: Value) -> Value:
    return x


@rule(Pat(Cast, x, name="op"))
def drop_identity_cast(b: Builder, x: Value, op: Cast) -> Value | None:
    return x if op.dtype == x.dtype else None


def _keeps_every_value(narrow: DType, wide: DType) -> bool:
    # NumPy calls i64 to f64 safe, although it rounds.
    rounds = narrow.kind in "iu" and wide.kind in "fc" and narrow.itemsize == 8
    return bool(np.can_cast(narrow, wide)) and not rounds


@rule(Pat(Cast, var("wide", Pat(Cast, x)), name="op"))
def merge_casts(b: Builder, x: Value, wide: Value, op: Cast) -> Value | None:
    # From floats to integers, what happens out of range depends on both dtypes.
    may_overflow = wide.dtype.kind in "fc" and op.dtype.kind in "iu" and op.dtype != x.dtype
    return b.emit(op, x) if _keeps_every_value(x.dtype, wide.dtype) and not may_overflow else None
