"""Rules that find layer normalisation, for formats that have an operator for it."""

from __future__ import annotations

import numpy as np

from ir import functions as fn
from ir.builder import Builder
from ir.graph import Node, Value
from ir.matchers import Pat, var
from ir.ops import Composite, Reduce, Reshape, constant_of
from ir.symbolic import Sym
from ir.types import F32
from passes.recognition import layers
from passes.recognition.arithmetic import close, lines, number, operands_of, unbroadcast
from passes.rewriting import rule


def _mean(spread: Value) -> tuple[Value, float] | None:
    """`(x, shift)`, if `spread` is `x.mean(-1, keepdims=True) + shift`."""
    kept = unbroadcast(spread)
    *_, (total, scale, shift) = lines(kept)
    if total.node and isinstance(total.op, Reshape):
        *_, (total, inner_scale, inner_shift) = lines(total.node.operands[0])
        scale, shift = scale * inner_scale, shift + scale * inner_shift
    if not total.node or total.op != Reduce("add", (total.rank,)):
        return None
    (x,) = total.node.operands
    in_place = (1,) * (x.rank - kept.rank) + kept.shape == (*total.shape, 1)
    averages = isinstance(n := x.shape[-1], int) and close([scale * n], [1])
    return (x, float(shift)) if in_place and averages else None


def _normalised(centred: Value, variance: Value) -> Sym | None:
    """`centred / sqrt(variance)` as a layer. Plain statistics add no epsilon, and stay exact."""
    terms, (squares, epsilon) = operands_of(centred, "subtract"), _mean(variance) or (variance, 0)
    if not terms or (x := terms[0]).dtype != F32 or _mean(terms[1]) != (x, 0) or epsilon <= 0:
        return None
    if set(operands_of(squares, "multiply") + operands_of(squares, "square")) != {centred}:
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
