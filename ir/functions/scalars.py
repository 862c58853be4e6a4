"""Run-time checks, and arithmetic on dims beyond what polynomials have."""

from __future__ import annotations

import operator
from typing import Any

from ir import sizes
from ir.bounds import at_most
from ir.builder import Builder
from ir.dims import Dim, Poly, bare_size, terms_of
from ir.functions import elementwise
from ir.known import NotKnown, known
from ir.ops import ERRORS, Check, Elementwise, constant_of
from ir.symbolic import Like, Sym, emit_all
from ir.types import I64


def require(holds: Like, error: str, message: str, *details: Like) -> None:
    """Raise one of `ERRORS` unless `holds`: now if that is settled, else when the program runs.

    Each `{}` in the message stands for the next detail.
    """
    flag = elementwise.lift(holds)
    settled = constant_of(flag.value)
    if settled is None:
        emit_all(Check(error, message), flag, *map(elementwise.lift, details))
    elif not settled:
        shown = (constant_of(d.value) if isinstance(d, Sym) else d for d in details)
        raise ERRORS[error](message.format(*("?" if d is None else d for d in shown)))


def require_at_most(a: Dim, b: Dim, error: str, message: str, *details: Like) -> None:
    if not at_most(a, b):
        require(size(a) <= size(b), error, message, *details)


def require_equal(a: Dim, b: Dim, error: str, message: str, *details: Like) -> None:
    if a != b:
        require(size(a) == size(b), error, message, *details)


def as_int(like: Like, purpose: str) -> int:
    """An integer that decides what is emitted."""
    return operator.index(needed(like, purpose))


def as_dim(like: Like) -> Dim:
    """An integer scalar as a dim."""
    if not isinstance(like, Sym):
        return like if isinstance(like, Poly) else operator.index(like)
    if like.ndim or like.dtype.kind not in ("iub" if like.weak else "iu"):
        raise TypeError(f"{like.value.type} cannot be interpreted as an integer")
    value = like.astype(I64).value
    return value.dim if (fixed := known(value)) is None else int(fixed)


def size(dim: Dim) -> Sym:
    """A dim as a Python integer."""
    return Sym(Builder.active().value_of(dim), weak=True)


def dim_of(name: str, a: Dim, b: Dim) -> Dim:
    """`minimum`, `maximum`, `floor_divide` or `remainder` of two dims: a new size if need be."""
    if (settled := sizes.decide(name, a, b)) is not None:
        return settled
    return elementwise.apply(name, size(a), size(b)).value.dim


def positive_part(dim: Dim) -> Dim:
    """`max(dim, 0)`, in one form for `x[1:][1:]` and `x[2:]`, so that their lengths are equal."""
    offset = dict(terms_of(dim)).get((), 0)
    inner = bare_size(dim - offset) if offset < 0 else None
    if inner and inner.op == Elementwise("maximum") and inner.bounds.cases[1:] == (0,):
        dim = inner.bounds.cases[0] + offset
    return dim_of("maximum", dim, 0)


def if_negative(dim: Dim, then: Dim, otherwise: Dim) -> Dim:
    if at_most(0, dim):
        return otherwise
    return then if at_most(dim, -1) else elementwise.where(size(dim) < 0, then, otherwise).value.dim


def needed(like: Like, purpose: str) -> Any:
    """The actual value of an argument that decides what is emitted, such as an axis."""
    if isinstance(like, tuple | list):
        return type(like)(needed(item, purpose) for item in like)
    if not isinstance(like, Sym | Poly):
        return like
    x = elementwise.lift(like)
    if (value := known(x.value)) is None:
        raise NotKnown(x.value, purpose)
    return value.item() if x.weak else value[()]
