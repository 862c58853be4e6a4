"""Axes, shapes and dtypes, as NumPy's functions take them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ir.dims import Dim, Shape
from ir.functions.elementwise import lift, promotes_as
from ir.functions.scalars import as_dim, as_int, needed, positive_part, require_at_most
from ir.symbolic import Like, Sym
from ir.types import Array, DType


def as_axis(axis: Like, ndim: int) -> int:
    return normalize_axis_index(as_int(axis, "an axis"), ndim)


def as_axes(axes: Like, ndim: int) -> tuple[int, ...]:
    """All of them for `None`."""
    if axes is None:
        return tuple(range(ndim))
    return tuple(normalize_axis_tuple(needed(axes, "an axis"), ndim))


def is_sequence(like: Like) -> bool:
    return isinstance(like, list | tuple | range) or getattr(like, "ndim", 0) > 0


def as_items(like: Like) -> Sequence[Like]:
    """The items of a sequence or an array, or a scalar alone."""
    return list(like) if is_sequence(like) else [like]


def as_dims(like: Like) -> Shape:
    return tuple(map(as_dim, as_items(like)))


def as_length(like: Like, message: str = "negative dimensions are not allowed") -> Dim:
    dim = as_dim(like)
    require_at_most(0, dim, "ValueError", message)
    return positive_part(dim)  # The same number, but proofs can see its sign.


def as_shape(like: Like) -> Shape:
    return tuple(map(as_length, as_items(like)))


def require_rank(x: Sym, *ranks: int) -> None:
    if x.ndim not in ranks:
        allowed = " or ".join(map(str, ranks))
        raise ValueError(f"expected an array of {allowed} dimension(s), but got one of {x.ndim}")


def require_castable(like: Like, dtype: DType, casting: str) -> None:
    kind = promotes_as(like)
    source = np.result_type(kind(), dtype) if isinstance(kind, type) else kind
    if not np.can_cast(source, dtype, casting):  # type: ignore[arg-type]
        raise TypeError(
            f"Cannot cast array data from {lift(like).dtype!r} to {dtype!r}"
            f" according to the rule {casting!r}"
        )


def shown(shape: Shape) -> str:
    """A shape in the message of a check, which takes its lengths as details."""
    return f"({','.join('{}' for _ in shape)}{',' * (len(shape) == 1)})"


def result_tuple(function: Callable[[Array], Any], items: Iterable[Sym]) -> Any:
    """The named tuple that a function of NumPy's gives. Its class is not public."""
    return _result_class(function)(*items)


@functools.cache
def _result_class(function: Callable[[Array], Any]) -> type:
    return type(function(np.ones((1, 1))))
