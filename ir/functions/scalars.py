"""Run-time checks, and arithmetic on dims beyond what polynomials have."""

from __future__ import annotations

import operator

from ir.builder import Builder
from ir.dims import Dim, Poly
from ir.functions import elementwise
from ir.known import NotKnown, known
from ir.ops import ERRORS, Check, constant_of
from ir.symbolic import Like, Sym, emit_all
from ir.types import I64, Array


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
    return elementwise.apply(name, size(a), size(b)).value.dim


def needed(like: Like, purpose: str) -> Array | Like:
    """The actual value of an argument that decides what is emitted, such as an axis."""
    if isinstance(like, tuple | list):
        return type(like)(needed(item, purpose) for item in like)
    if not isinstance(like, Sym | Poly):
        return like
    x = elementwise.lift(like)
    if (value := known(x.value)) is None:
        raise NotKnown(x.value, purpose)
    return value.item() if x.weak else value[()]
