"""Rules that find layer normalisation, for formats that have an operator for it."""

from __future__ import annotations

import numpy as np

from ir import functions as fn
from ir.builder import Builder
from ir.graph import Node, Value
from ir.matchers import Pat, var
from ir.ops import Composite, constant_of
from ir.symbolic import Sym
from ir.types import F32
from passes.recognition import layers
from passes.recognition.activations import reduced_along
from passes.recognition.arithmetic import close, lines, number, operands_of, unbroadcast
from passes.rewriting import rule


def _mean_plus(spread: Value, x: Value) -> float | None:
    """The constant, if `spread` is that more than the mean over the last axis of `x`."""
    for total, scale, shift in lines(unbroadcast(spread)):
        if isinstance(n := x.shape[-1], int) and reduced_along(total, "add", x) == x.rank - 1:
            return float(shift) if close([scale * n], [1]) else None
    return None


def _normalised(centred: Value, variance: Value) -> Sym | None:
    """`centred / sqrt(variance)` as a layer. Plain statistics add no epsilon, and stay exact."""
    x, mean = operands_of(centred, "subtract") or (None, None)
    if not x or not mean or x.dtype != F32 or not x.rank or _mean_plus(mean, x) != 0:
        return None
    *_, (squares, _, _) = lines(unbroadcast(variance))
    while squares.node and squares.node.op.mnemonic in ("reshape", "reduce"):
        (squares,) = squares.node.operands
    if set(operands_of(squares, "multiply") + operands_of(squares, "square")) != {centred}:
        return None
    if (epsilon := _mean_plus(variance, squares) or 0) <= 0:
        return None
    ones = np.ones(fn.as_int(x.shape[-1], "a layer's width"), F32)
    return layers.layer_norm(Sym(x), fn.lift(ones), fn.lift(0 * ones), epsilon=epsilon)


def _scaled(numerator: Value, root: Value) -> Value | None:
    """`numerator / root`, where the gain may have come first: `g * (x - mean) / root`."""
    factors = operands_of(numerator, "multiply")
    for variance in operands_of(unbroadcast(root), "sqrt"):
        for centred, *gain in (factors, factors[::-1]) if factors else [(numerator,)]:
            if (y := _normalised(centred, variance)) is not None:
                return (y * Sym(gain[0]) if gain else y).value
    return None


@rule(Pat("divide", var("numerator"), var("root")))
def find_by_quotient(b: Builder, numerator: Value, root: Value) -> Value | None:
    return _scaled(numerator, root)


@rule(Pat("multiply", var("numerator"), var("inverse")))
def find_by_reciprocal(b: Builder, numerator: Value, inverse: Value) -> Value | None:
    inverse = unbroadcast(inverse)
    quotient = operands_of(inverse, "divide") + operands_of(inverse, "reciprocal")
    is_reciprocal = quotient and all(number(x) == 1 for x in quotient[:-1])
    return _scaled(numerator, quotient[-1]) if is_reciprocal else None


@rule(Pat(("multiply", "add"), var("y", Pat("layer_norm")), var("spread")))
def absorb_gain_and_bias(b: Builder, node: Node, y: Value, spread: Value) -> Value | None:
    assert y.node and isinstance(y.op, Composite)
    x, gain, bias = y.node.operands
    vector, is_gain = unbroadcast(spread), bool(operands_of(node.result, "multiply"))
    defaults = [(bias, 0), (gain, 1)][: 1 + is_gain]
    if vector.shape != gain.shape or any(np.any(constant_of(v) != n) for v, n in defaults):
        return None
    return b.emit(y.op, x, *((vector, bias) if is_gain else (gain, vector)))


RULES = (find_by_quotient, find_by_reciprocal, absorb_gain_and_bias)
