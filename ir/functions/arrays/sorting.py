"""Sorting and searching. Where NumPy leaves an order open, ours is that of a stable sort."""

from __future__ import annotations

from typing import Any

from ir.functions.arguments import as_axis, as_dims, require_rank
from ir.functions.arrays.selection import take_along_axis
from ir.functions.arrays.shapes import along, flat_or_axis, reshaped
from ir.functions.control import for_loop
from ir.functions.elementwise import array, either, promoted, stretch
from ir.functions.positions import iota
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import require, require_at_most, require_equal, size
from ir.known import known
from ir.ops import ArgSort, SearchSorted, Sort
from ir.symbolic import Like, Sym, emit


def _sortable(a: Like, axis: Like, order: Any, descending: Like = None) -> tuple[Sym, int]:
    if order is not None or descending:
        raise Unsupported("order= or descending=")
    return flat_or_axis(a, axis)


@implements("numpy.sort")
def sort(
    a: Like,
    axis: Like = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Like = None,
    descending: Like = None,
) -> Sym:
    x, along_axis = _sortable(a, axis, order, descending)
    if axis is not None:
        as_axis(axis, array(a).ndim)  # Unlike argsort, it refuses a scalar.
    return emit(Sort(along_axis), x)


@implements("numpy.argsort")
def argsort(
    a: Like,
    axis: Like = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Like = None,
    descending: Like = None,
) -> Sym:
    x, axis = _sortable(a, axis, order, descending)
    return emit(ArgSort(axis), x)


def _require_kth(a: Like, kth: Like, axis: Like) -> None:
    x, axis = flat_or_axis(a, axis)
    n = x.shape[axis]
    for k in as_dims(kth):
        inside = (size(k) >= -n) & (size(k) < n) | (size(x.size) == 0)
        require(inside, "ValueError", "kth(={}) out of bounds ({})", k, n)


@implements("numpy.partition")
def partition(a: Like, kth: Like, axis: Like = -1, kind: Any = None, order: Any = None) -> Sym:
    _require_kth(a, kth, axis)
    return sort(a, axis, order=order)


@implements("numpy.argpartition")
def argpartition(a: Like, kth: Like, axis: Like = -1, kind: Any = None, order: Any = None) -> Sym:
    _require_kth(a, kth, axis)
    return argsort(a, axis, order=order)


implements("numpy.ndarray.sort", gives="write")(sort)
implements("numpy.ndarray.partition", gives="write")(partition)


@implements("numpy.lexsort")
def lexsort(keys: Like, axis: Like = -1) -> Sym:
    rows = keys if isinstance(keys, list | tuple) else array(keys)
    shape = rows.shape[1:] if isinstance(rows, Sym) else array(rows[0]).shape
    axis = as_axis(axis, len(shape))

    def refined(order: Sym, key: Like) -> Sym:
        return take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)

    order = stretch(along(iota(shape[axis]), axis, len(shape)), shape)
    if isinstance(rows, Sym):
        require_at_most(1, rows.shape[0], "TypeError", "lexsort needs at least one key")
        return for_loop(0, rows.shape[0], lambda i, order: [refined(order, rows[i])], order)[0]
    for key in map(array, rows):
        for m, n in zip(key.shape, shape, strict=True):
            require_equal(m, n, "ValueError", "all keys need to be the same shape")
        order = refined(order, reshaped(key, shape))
    return order


@implements("numpy.searchsorted")
def searchsorted(a: Like, v: Like, side: Any = "left", sorter: Like = None) -> Sym:
    table, keys = promoted(a, v)
    require_rank(table, 1)
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    return emit(SearchSorted(side), table if sorter is None else table[array(sorter)], keys)


@implements("numpy.digitize")
def digitize(x: Like, bins: Like, right: Like = False) -> Sym:
    edges, side = array(bins), "left" if right else "right"
    if "c" in (array(x).dtype.kind, edges.dtype.kind):
        raise TypeError("x may not be complex")
    require_rank(edges, 1)
    rising, falling = ~(edges[:-1] > edges[1:]).any(), ~(edges[:-1] < edges[1:]).any()
    require(rising | falling, "ValueError", "bins must be monotonically increasing or decreasing")
    settled = known(rising.value)
    return either(
        rising if settled is None else settled,
        lambda: searchsorted(edges, x, side),
        lambda: size(edges.size) - searchsorted(edges[::-1], x, side),
    )
