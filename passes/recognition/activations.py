"""Rules that find activations."""

from __future__ import annotations

from ir import functions as fn
from ir.builder import Builder
from ir.graph import Node, Value
from ir.matchers import Pat, const, var
from ir.ops import Cast, Composite, Elementwise, Matmul, Reduce, Reshape, Select, Transpose
from ir.ops.base import with_length
from ir.symbolic import Sym
from passes.recognition import layers
from passes.recognition.arithmetic import (
    close,
    is_float,
    lines,
    number,
    operands_of,
    polynomial,
    unbroadcast,
)
from passes.rewriting import rule

HIGHEST_RANK = 5
_X = var("x", where=is_float)


def _as_result(y: Sym, node: Node) -> Value:
    return fn.stretch(y.astype(node.result.dtype), node.result.shape).value


@rule(var(of=Pat(("divide", "reciprocal")), where=is_float))
def find_sigmoid(b: Builder, node: Node) -> Value | None:
    """`n / (1 + exp(u))` is `n * sigmoid(-u)`, which covers SiLU too."""
    *numerators, denominator = node.operands
    for e, scale, shift in lines(denominator):
        for u in operands_of(e, "exp") if scale == shift == 1 else ():
            if numerators == [e]:
                return _as_result(layers.sigmoid(Sym(u)), node)
            negated = operands_of(u, "negative")
            y = layers.sigmoid(Sym(negated[0]) if negated else -Sym(u))
            factors = [Sym(n) for n in numerators if number(n) != 1]
            return _as_result(factors[0] * y if factors else y, node)
    return None


@rule(Pat(Select, var(), var("y", Pat("sigmoid", _X)), Pat("sigmoid", _X)))
def merge_sigmoids(b: Builder, node: Node, x: Value, y: Value) -> Value:
    """The usual guard against overflow picks one of two spellings by the sign."""
    return _as_result(Sym(y), node)


@rule(var(of=Pat(("multiply", "divide")), where=is_float))
def find_gelu(b: Builder, node: Node) -> Value | None:
    """`x (1 + curve(p(x))) / 2`, wherever the half stands."""
    *_, (product, outer, offset) = lines(node.result)
    factors = () if offset else operands_of(product, "multiply")
    for left, right in (factors, factors[::-1]) if factors else ():
        *_, (curve, height, floor) = lines(right)
        for name, wanted in (("erf", layers.ERF_ARGUMENT), ("tanh", layers.TANH_ARGUMENT)):
            for argument in operands_of(curve, name):
                for x, scale, shift in lines(left):
                    halves = outer * scale * height, outer * scale * floor, shift
                    p = polynomial(argument, x) if close(halves, (0.5, 0.5, 0)) else None
                    if p is not None and close(p.coef.tolist(), wanted):
                        return _as_result(layers.gelu(Sym(x), approximate=name == "tanh"), node)
    return None


@rule(var(of=Pat(("multiply", "divide")), where=is_float))
def cancel_pool_scale(b: Builder, node: Node) -> Value | None:
    """A sum over windows became a multiple of their average, which the user then divides."""
    *_, (x, scale, shift) = lines(node.result)
    pool = x
    while pool.node and isinstance(pool.op, Reshape | Transpose):
        (pool,) = pool.node.operands
    averages = isinstance(pool.op, Composite) and pool.op.name == "average_pool_2d"
    return _as_result(Sym(x), node) if averages and close((scale, shift), (1, 0)) else None


def _reduced_along(spread: Value, ufunc: str, x: Value) -> int | None:
    """The axis, if `spread` is `ufunc.reduce(x, axis, keepdims=True)` broadcast against `x`."""
    kept = reduced = unbroadcast(spread)
    if kept.node and isinstance(kept.op, Reshape):
        (reduced,) = kept.node.operands
    if not reduced.node or not isinstance(op := reduced.op, Reduce) or len(op.axes) > 1:
        return None
    in_place = (1,) * (x.rank - kept.rank) + kept.shape == with_length(x.shape, op.axes[0], 1)
    return op.axes[0] if in_place and op.ufunc == ufunc and reduced.node.operands == (x,) else None


@rule(Pat("divide", var("e", Pat("exp", _X)), var("total")))
def find_softmax(b: Builder, e: Value, x: Value, total: Value) -> Value | None:
    if (axis := _reduced_along(total, "add", e)) is None or x.rank > HIGHEST_RANK:
        return None
    shifted = operands_of(x, "subtract")
    if shifted and _reduced_along(shifted[1], "maximum", shifted[0]) == axis:
        x = shifted[0]
    return layers.softmax(Sym(x), axis=axis).value


def _follows_layer(x: Value, steps: int = 8) -> bool:
    if isinstance(x.op, Matmul | Composite):
        return True
    passes_on = steps and isinstance(x.op, Elementwise | Reshape | Transpose | Cast)
    inputs = x.node.operands if x.node and passes_on else ()
    return any(_follows_layer(y, steps - 1) for y in inputs)


def _rectifier(x: Value, below: Value, keeps_nan: bool) -> Value | None:
    """`x` where it is positive, else `below`. Only a network may get NaN in place of 0."""
    if number(below) == 0:
        return fn.apply("maximum", Sym(x), 0).value if keeps_nan or _follows_layer(x) else None
    line = polynomial(below, x, 1)
    if line is None or line.degree() != 1 or line.coef[0] or not 0 < line.coef[1] < 1:
        return None
    return layers.leaky_relu(Sym(x), alpha=float(line.coef[1])).value


_POSITIVE = Pat(("greater", "greater_equal"), _X, const(0))


@rule(Pat(Select, _POSITIVE, _X, var("below")))
def find_rectifier_by_positives(b: Builder, x: Value, below: Value) -> Value | None:
    return _rectifier(x, below, keeps_nan=False) if x.rank else None


@rule(Pat(Select, Pat(("less", "less_equal"), _X, const(0)), var("below"), _X))
def find_rectifier_by_negatives(b: Builder, x: Value, below: Value) -> Value | None:
    return _rectifier(x, below, keeps_nan=True) if x.rank else None


@rule(Pat("maximum", _X, var("below", Pat("multiply"))))
def find_rectifier_by_maximum(b: Builder, x: Value, below: Value) -> Value | None:
    return _rectifier(x, below, keeps_nan=True)


@rule(Pat("multiply", _X, Pat(Cast, _POSITIVE)))
def find_rectifier_by_mask(b: Builder, x: Value) -> Value | None:
    return _rectifier(x, b.constant(0, x.dtype), keeps_nan=False)


RULES = (
    find_softmax,
    find_sigmoid,
    merge_sigmoids,
    find_gelu,
    cancel_pool_scale,
    find_rectifier_by_positives,
    find_rectifier_by_negatives,
    find_rectifier_by_maximum,
    find_rectifier_by_mask,
)
