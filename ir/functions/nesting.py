"""Nested lists and tuples that hold symbolic arrays, read as `np.array` reads them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

import ir.functions as fn
from ir.dims import Poly
from ir.symbolic import Like, Sym
from ir.types import DType

RAGGED = "setting an array element with a sequence: the requested array has an inhomogeneous shape"


def is_symbolic(like: Like) -> bool:
    return any(isinstance(leaf, Sym | Poly) for leaf in _leaves(like))


def _leaves(like: Like) -> Iterator[Like]:
    if isinstance(like, list | tuple):
        for item in like:
            yield from _leaves(item)
    else:
        yield like


def assemble(items: Sequence[Like], dtype: DType | None = None) -> Sym:
    if dtype is None:
        leaves = (x if isinstance(x, Sym | Poly) else np.asarray(x) for x in _leaves(items))
        dtype = np.result_type(*{getattr(x, "dtype", np.int64) for x in leaves})
    lengths = {len(row) if isinstance(row, list | tuple) else None for row in items}
    if len(lengths) == 1 and (length := lengths.pop()):
        # One concatenation for a whole matrix of scalars.
        flat = assemble([item for row in items for item in row], dtype)
        return fn.reshaped(flat, (len(items), length, *flat.shape[1:]))
    rows = [fn.cast(row if is_symbolic(row) else [row], dtype) for row in items]
    rows = [row[None] if is_symbolic(item) else row for row, item in zip(rows, items)]
    return fn.join(rows, 0, RAGGED)
