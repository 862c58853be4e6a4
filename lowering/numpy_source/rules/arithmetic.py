"""Ops on each element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ir.bounds import at_most
from ir.graph import Value
from ir.ops import Cast, Elementwise, Select
from ir.types import BOOL, FLAG, SIZE
from lowering.numpy_source import helpers
from lowering.numpy_source.literals import dtype_name
from lowering.numpy_source.rules.promotion import converts_alike, promoted, unbroadcast
from lowering.numpy_source.rules.registry import writes
from lowering.numpy_source.syntax.expressions import (
    FALSE,
    TRUE,
    Expr,
    Form,
    attribute,
    binary,
    call,
    code,
    conditional,
    method,
    negated,
    unary,
)
from lowering.numpy_source.terms import Terms

COMPARISONS = {
    **{"equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<="},
    **{"greater": ">", "greater_equal": ">="},
}
ARITHMETIC = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//"},
    **{"remainder": "%", "power": "**", "left_shift": "<<", "right_shift": ">>"},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}
_PREFIXES = {"negative": "-", "positive": "+", "invert": "~"}
_ON_BOOLEANS = {
    **{f"logical_{name}": f"bitwise_{name}" for name in ("and", "or", "xor")},
    "logical_not": "invert",
}
_CONNECTIVES = {"bitwise_and": "and", "bitwise_or": "or"}
_SHORT_NAMES = {"absolute": "abs", "conjugate": "conj"}
_HELPERS: dict[str, Callable[..., Any]] = {
    "erf": helpers._erf,
    "erfc": helpers._erfc,
    "complex": helpers._complex,
}
_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "!=": "==", ">=": "<", "<=": ">"}
PARTS = ("real", "imag")


@writes(Elementwise)
def elementwise(terms: Terms, op: Elementwise, *given: Value) -> Expr:
    operands = unbroadcast(terms, given)
    x, name = operands[0], op.name
    name = _ON_BOOLEANS.get(name, name) if x.dtype == BOOL else name
    if scalar := _in_plain_python(terms, name, operands):
        return scalar
    if name in PARTS:
        return attribute(terms.typed(x), name)
    if name in _HELPERS:
        return call(terms.host.helper(_HELPERS[name]), *map(terms.typed, operands))
    if name in _PREFIXES:
        return unary(_PREFIXES[name], terms.typed(x))
    if name == "square" and x.rank and x.dtype.kind in "iuf":
        return binary(terms[x], "**", code(2))
    # On an array, `** 0.5` is `sqrt`, which differs from `power` at -0.0 and -inf.
    is_root = name == "power" and terms[operands[1]] == code("0.5")
    if (symbol := ARITHMETIC.get(name) or COMPARISONS.get(name)) and not is_root:
        left, right = promoted(terms, operands, is_operator=True, keep_casts=name == "power")
        return _operation(left, symbol, right, x)
    return call(f"np.{_SHORT_NAMES.get(name, name)}", *promoted(terms, operands))


def _operation(left: Expr, symbol: str, right: Expr, like: Value) -> Expr:
    # With NaN, `not a < b` is not `a >= b`.
    has_opposite = symbol in ("==", "!=") or (symbol in _OPPOSITES and like.dtype.kind in "iu")
    opposite = binary(left, _OPPOSITES[symbol], right) if has_opposite else None
    return attrs.evolve(binary(left, symbol, right), opposite=opposite)


def _in_plain_python(terms: Terms, name: str, operands: list[Value]) -> Expr | None:
    """What means the same for Python's integers and booleans as for NumPy's."""
    types, exprs = {x.type for x in operands}, [terms[x] for x in operands]
    if types == {FLAG} and name == "invert":
        return negated(exprs[0])
    if types == {FLAG} and name in _CONNECTIVES:
        neutral = TRUE if name == "bitwise_and" else FALSE
        if neutral in exprs:
            return exprs[exprs[0] == neutral]
        return binary(exprs[0], _CONNECTIVES[name], exprs[1]).giving(Form.EITHER)
    if types != {SIZE}:
        return None
    if name in COMPARISONS:
        return _operation(exprs[0], COMPARISONS[name], exprs[1], operands[0]).giving(Form.EITHER)
    if name in ("minimum", "maximum"):
        return call(name[:3], *exprs).giving(_one_of(*exprs))
    if name in ("floor_divide", "remainder") and at_most(1, operands[1].dim):
        return binary(exprs[0], ARITHMETIC[name], exprs[1]).giving(max(x.form for x in exprs))
    return None


def _one_of(a: Expr, b: Expr) -> Form:
    return a.form if a.form is b.form else Form.EITHER


@writes(Select)
def select(terms: Terms, op: Select, *given: Value) -> Expr:
    condition, a, b = unbroadcast(terms, given)
    if any(x.rank for x in given):
        return call("np.where", terms[condition], *promoted(terms, [a, b]))
    if a.type in (SIZE, FLAG):
        return conditional(terms[condition], terms[a], terms[b]).giving(_one_of(terms[a], terms[b]))
    return conditional(terms[condition], terms.typed(a), terms.typed(b))


@writes(Cast)
def cast(terms: Terms, op: Cast, x: Value) -> Expr:
    name = dtype_name(op.dtype)
    if x.dtype.kind == "c" and op.dtype.kind not in "cb":
        return method(attribute(terms.typed(x), "real"), "astype", name)
    # A scalar's constructor may raise where the value does not fit; `astype` never does.
    if not x.rank and (op.dtype.kind == "f" or np.can_cast(x.dtype, op.dtype)):
        return call(name, terms[x] if converts_alike(terms, x, op.dtype) else terms.typed(x))
    return method(terms.typed(x), "astype", name)
