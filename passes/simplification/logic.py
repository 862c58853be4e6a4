"""Rules for booleans and `select`."""

from __future__ import annotations

from ir.builder import Builder
from ir.graph import Node, Value
from ir.matchers import Pat, const, var
from ir.ops import Elementwise, Select, constant_of
from ir.sizes import OPPOSITES
from ir.types import BOOL, Array
from passes.rewriting import rule
from passes.simplification.shapes import spread

AND, OR = ("logical_and", "bitwise_and"), ("logical_or", "bitwise_or")
NOT = ("logical_not", "invert")
_DIFFERS = ("logical_xor", "bitwise_xor", "not_equal")

p = var("p", dtype=BOOL)


def _negated(b: Builder, p: Value) -> Value:
    return b.emit(Elementwise("logical_not"), p)


def _truth(value: Value) -> bool | None:
    constant = None if value.rank or value.dtype != BOOL else constant_of(value)
    return None if constant is None else bool(constant)


@rule(Pat((*AND, *OR, *_DIFFERS, "equal"), p, var(of=const(name="q"), rank=0), name="op"))
def combine_with_constant(b: Builder, p: Value, q: Array, op: Elementwise) -> Value:
    """Two rows of the truth table say which of the four functions of `p` this is."""
    if_false, if_true = (bool(op.evaluate(given, q)) for given in (BOOL.type(0), BOOL.type(1)))
    if if_false == if_true:
        return spread(b, b.constant(if_true), p.shape)
    return p if if_true else _negated(b, p)


@rule(Pat((*AND, *OR), p, p))
def combine_with_itself(b: Builder, p: Value) -> Value:
    return p


@rule(Pat((*AND, *OR), p, Pat(NOT, p), name="op"))
def combine_with_opposite(b: Builder, p: Value, op: Elementwise) -> Value:
    return spread(b, b.constant(op.name in OR), p.shape)


@rule(Pat(NOT, Pat(NOT, p)))
def cancel_nots(b: Builder, p: Value) -> Value:
    return p


@rule(Pat(NOT, Pat(tuple(OPPOSITES), var("x"), var("y"), name="op")))
def negate_comparison(b: Builder, x: Value, y: Value, op: Elementwise) -> Value | None:
    """NaN is neither less nor greater, so an order can be negated only among integers."""
    if x.dtype.kind in "fc" and op.name not in ("equal", "not_equal"):
        return None
    return b.emit(Elementwise(OPPOSITES[op.name]), x, y)


@rule(Pat(Select, p, var("x"), var("y")))
def select_without_choice(b: Builder, node: Node, p: Value, x: Value, y: Value) -> Value | None:
    if x is not y and _truth(p) is None:
        return None
    return spread(b, x if _truth(p) else y, node.result.shape)


@rule(Pat(Select, Pat(NOT, p), var("x"), var("y")))
def select_on_opposite(b: Builder, p: Value, x: Value, y: Value) -> Value:
    return b.emit(Select(), p, y, x)


@rule(Pat(Select, p, var("x", dtype=BOOL), var("y")))
def select_as_logic(b: Builder, p: Value, x: Value, y: Value) -> Value | None:
    """`where(p, True, y)` is `p | y`, `where(p, x, False)` is `p & x`, and so on."""
    for holds, side, other in ((True, x, y), (False, y, x)):
        if (constant := _truth(side)) is not None:
            name = "logical_or" if constant else "logical_and"
            return b.emit(Elementwise(name), p if constant == holds else _negated(b, p), other)
    return None
