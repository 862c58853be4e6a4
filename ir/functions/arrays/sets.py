"""Distinct values, and arrays as sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ir.bounds import at_most
from ir.dims import product
from ir.functions.arguments import as_axis, result_tuple
from ir.functions.arithmetic.reductions import cumsum
from ir.functions.arrays.creation import zeros
from ir.functions.arrays.editing import roll
from ir.functions.arrays.joining import concatenate
from ir.functions.arrays.shapes import moveaxis, ravel, reshaped
from ir.functions.arrays.sorting import argsort, lexsort, searchsorted, sort
from ir.functions.elementwise import apply, array, promoted
from ir.functions.positions import iota, true_positions
from ir.functions.registry import Unsupported, implements
from ir.ops import Scatter
from ir.symbolic import Like, Sym, emit
from ir.types import I64

FEW = 16
"""Up to so many candidates, comparing with each beats sorting them."""


@implements("numpy.unique", row_major=False)
def unique(
    ar: Like,
    return_index: Like = False,
    return_inverse: Like = False,
    return_counts: Like = False,
    axis: Like = None,
    *,
    equal_nan: Like = True,
    sorted: Like = True,
) -> Any:
    x = array(ar)
    by_rows = axis is not None and (as_axis(axis, x.ndim), x.ndim) != (0, 1)
    items = moveaxis(x, axis, 0) if by_rows else ravel(x)
    n = items.shape[0]
    if by_rows:
        columns = reshaped(items, (n, product(items.shape[1:]))).T
        order = lexsort(concatenate([zeros((1, n), x.dtype), columns[::-1]]))  # Never no keys.
    else:
        order = argsort(items)
    ordered = items[order] if by_rows or return_index or return_inverse else sort(items)
    previous = roll(ordered, 1, 0)
    differs = (ordered != previous).any(tuple(range(1, items.ndim)))
    if equal_nan and not by_rows and x.dtype.kind in "fc":
        differs &= ~apply("isnan", previous)
    is_first = differs | (iota(n) == 0)
    starts = true_positions(is_first)
    results = [moveaxis(ordered[starts], 0, axis) if by_rows else ordered[starts]]
    if return_index:
        results.append(order[starts])
    if return_inverse:
        inverse = emit(Scatter(0), zeros(n, I64), cumsum(is_first) - 1, order)
        results.append(reshaped(inverse, (n,) if by_rows else x.shape))
    if return_counts:
        ends = concatenate([starts, [n]])
        results.append(ends[1:] - starts)
    return tuple(results) if len(results) > 1 else results[0]


def _unique_with(name: str, *options: bool) -> Callable[[Like], Any]:
    def distinct(x: Like) -> Any:
        return result_tuple(getattr(np, name), unique(x, *options, equal_nan=False))

    return distinct


implements("numpy.unique_all")(_unique_with("unique_all", True, True, True))
implements("numpy.unique_inverse")(_unique_with("unique_inverse", False, True))
implements("numpy.unique_counts")(_unique_with("unique_counts", False, False, True))


@implements("numpy.unique_values")
def unique_values(x: Like) -> Sym:
    return array(unique(x, equal_nan=False))


@implements("numpy.isin", gives="array")
def isin(
    element: Like,
    test_elements: Like,
    assume_unique: Like = False,
    invert: Like = False,
    *,
    kind: Any = None,
) -> Sym:
    x, candidates = array(element), ravel(test_elements)
    if at_most(candidates.size, FEW):
        found: Sym = (x[..., None] == candidates).any(-1)
    else:
        x, table = promoted(x, sort(candidates))
        if x.dtype.kind == "f" and {array(element).dtype.kind, candidates.dtype.kind} == {"i", "u"}:
            raise Unsupported("uint64 with signed integers")
        found = (searchsorted(table, x, "right") > searchsorted(table, x)) & (x == x)
    return ~found if invert else found


@implements("numpy.union1d")
def union1d(ar1: Like, ar2: Like) -> Sym:
    return array(unique(concatenate([ar1, ar2], None)))


def _distinct(a: Like, assume_unique: Like) -> Sym:
    return ravel(a) if assume_unique else array(unique(a))


@implements("numpy.setdiff1d")
def setdiff1d(ar1: Like, ar2: Like, assume_unique: Like = False) -> Sym:
    values = _distinct(ar1, assume_unique)
    return values[isin(values, ar2, invert=True)]


def _pooled(ar1: Like, ar2: Like, assume_unique: Like) -> Sym:
    return sort(concatenate([_distinct(ar1, assume_unique), _distinct(ar2, assume_unique)]))


@implements("numpy.intersect1d")
def intersect1d(
    ar1: Like, ar2: Like, assume_unique: Like = False, return_indices: Like = False
) -> Sym:
    if return_indices:
        raise Unsupported("return_indices=True")
    values = _pooled(ar1, ar2, assume_unique)
    return values[:-1][values[1:] == values[:-1]]


@implements("numpy.setxor1d")
def setxor1d(ar1: Like, ar2: Like, assume_unique: Like = False) -> Sym:
    values = _pooled(ar1, ar2, assume_unique)
    repeats = (values == roll(values, 1)) & (iota(values.size) > 0)
    return values[~(repeats | roll(repeats, -1))]
