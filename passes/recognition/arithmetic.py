"""Reading arithmetic with scalar constants as a polynomial, however it is spelt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial import Polynomial

from ir.graph import Value
from ir.ops import Broadcast, Cast, Elementwise, constant_of
from ir.types import F32, F64

DEEPEST = 8
_ARITHMETIC = {"add", "subtract", "multiply", "divide", "negative", "square", "power"}


def is_float(value: Value) -> bool:
    """Of a precision that a model file does not tell from the other."""
    return value.dtype in (F32, F64)


def operands_of(value: Value, name: str) -> tuple[Value, ...]:
    """The operands of `value`, if the ufunc `name` made it."""
    return value.node.operands if value.node and value.op == Elementwise(name) else ()


def unbroadcast(value: Value) -> Value:
    return value.node.operands[0] if value.node and isinstance(value.op, Broadcast) else value


def number(value: Value) -> float | None:
    constant = constant_of(unbroadcast(value))
    if constant is None or constant.size != 1 or constant.dtype.kind == "c":
        return None
    return float(constant.item())


def _step(value: Value) -> str | None:
    if value.node and isinstance(value.op, Cast) and is_float(value.node.operands[0]):
        return "cast" if is_float(value) else None
    name = value.op.name if isinstance(value.op, Elementwise) else None
    return name if name in _ARITHMETIC else None


def polynomial(value: Value, x: Value, depth: int = DEEPEST) -> Polynomial | None:
    """`value` in terms of `x`, if nothing else goes into it."""
    if value is x:
        return Polynomial([0, 1])
    if (constant := number(value)) is not None:
        return Polynomial([constant])
    if not depth or not value.node or not (name := _step(value)):
        return None
    terms = []
    for operand in value.node.operands:
        if (term := polynomial(operand, x, depth - 1)) is None:
            return None
        terms.append(term)
    match name, terms:
        case "cast", [p]:
            return p
        case "divide", [p, q]:
            return p / q.coef[0] if q.degree() == 0 and q.coef[0] else None
        case "power", [p, q]:
            return p ** int(q.coef[0]) if q.degree() == 0 and q.coef[0] in (2, 3) else None
    with np.errstate(all="ignore"):
        result: Polynomial = getattr(np, name)(*(np.array([p], object) for p in terms))[0]
    return result


def lines(value: Value) -> Iterator[tuple[Value, float, float]]:
    """Each `(x, scale, shift)` for which `value` is `scale * x + shift`, from `value` itself on."""
    scale, shift = 1.0, 0.0
    for _ in range(DEEPEST):
        yield value, scale, shift
        inner = [x for x in value.node.operands if number(x) is None] if value.node else []
        line = polynomial(value, inner[0], 1) if len(inner) == 1 and _step(value) else None
        if line is None or line.degree() != 1:
            return
        value, scale, shift = inner[0], scale * line.coef[1], shift + scale * line.coef[0]


def close(given: Sequence[complex], wanted: Sequence[float]) -> bool:
    """To the digits that people write of a constant such as the square root of 2."""
    return len(given) == len(wanted) and np.allclose(given, wanted, rtol=2e-6, atol=0)
