"""Leaving out the broadcasts and casts that NumPy makes by itself."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ir.bounds import ANY_LENGTH, interval
from ir.dims import Shape
from ir.graph import Value
from ir.ops import Broadcast, Cast, Reshape
from ir.ops.elementwise import common_shape
from ir.types import BOOL, F64, SIZE, DType
from lowering.numpy_source.syntax.expressions import Expr, Form
from lowering.numpy_source.terms import Terms


def narrowest(terms: Terms, value: Value) -> Value:
    """What broadcasts to `value`."""
    if value.node and isinstance(value.op, Broadcast):
        value = value.node.operands[0]
    inner = terms.source(value, Reshape)
    only_leads = inner and (1,) * (value.rank - inner.rank) + inner.shape == value.shape
    return inner if inner and only_leads else value


def unbroadcast(terms: Terms, operands: Sequence[Value]) -> list[Value]:
    """The least operands that still give the same shape together."""
    shape = common_shape(*operands)
    narrow = [narrowest(terms, operand) for operand in operands]
    if not fills(shape, [x.shape for x in narrow]):
        first = next(n for n, operand in enumerate(operands) if operand.rank)
        narrow[first] = operands[first]
    return narrow


def fills(shape: Shape, parts: Sequence[Shape]) -> bool:
    """Whether each length of `shape` is provably that of some part."""
    axes = range(-len(shape), 0)
    return all(any(len(part) >= -a and part[a] == shape[a] for part in parts) for a in axes)


class _Spelling(NamedTuple):
    expr: Expr
    promotes_as: tuple[Any, ...]
    """Each dtype that it may have, or a Python number of the type that it may be."""


def promoted(
    terms: Terms, operands: Sequence[Value], is_operator: bool = False, keep_casts: bool = False
) -> list[Expr]:
    """The plainest code for operands that must meet in their own dtype (NEP 50)."""
    dtype = operands[0].dtype
    typed = [_Spelling(terms.typed(x), (x.dtype,)) for x in operands]
    if all(x.dtype == dtype for x in operands):
        plain = [_as_it_is(terms, x) for x in operands]
        # Only one cast is left out: two narrow operands may have a loop of their own.
        uncast = [None if keep_casts else _uncast(terms, x) for x in operands]
        choices = [[*plain[:n], x, *plain[n + 1 :]] for n, x in enumerate(uncast) if x]
        for choice in (*reversed(choices), plain, typed[:1] + plain[1:]):
            is_numpy = not is_operator or any(x.expr.form is Form.NUMPY for x in choice)
            if is_numpy and _always_gives(dtype, choice):
                return [x.expr for x in choice]
    return [x.expr for x in typed]


def _as_it_is(terms: Terms, value: Value) -> _Spelling:
    python = value.dtype.type(0).item()
    kinds = {Form.PYTHON: (python,), Form.EITHER: (python, value.dtype), Form.NUMPY: (value.dtype,)}
    return _Spelling(terms[value], kinds[terms[value].form])


def _uncast(terms: Terms, value: Value) -> _Spelling | None:
    inner = terms.source(value, Cast)
    if inner is None or (value.dtype.kind == "c" and not inner.rank):
        return None  # Python's own `complex` would take a NumPy float64 for one of its floats.
    return _as_it_is(terms, inner) if converts_alike(terms, inner, value.dtype) else None


def converts_alike(terms: Terms, x: Value, dtype: DType) -> bool:
    """Whether `x` goes to `dtype` as a NumPy value does, even if it is a Python number."""
    if terms[x].form is Form.NUMPY or x.dtype == BOOL:
        return True
    if x.type != SIZE or dtype.kind != "f":
        return False
    # A Python integer is rounded to float64 first, which leaves the length of any array alone.
    low, high = interval(x.dim)
    return dtype == F64 or max(-low, high) <= ANY_LENGTH.high


def _always_gives(dtype: DType, choice: Sequence[_Spelling]) -> bool:
    cases = itertools.product(*(spelling.promotes_as for spelling in choice))
    return all(np.result_type(*case) == dtype for case in cases)
