"""Copies of an array with elements repeated, moved, added or left out."""

from __future__ import annotations

from ir.dims import Dim, product
from ir.functions.arguments import (
    as_axis,
    as_items,
    as_length,
    as_shape,
    require_rank,
)
from ir.functions.arithmetic.reductions import cumsum
from ir.functions.arrays.creation import arange, ones, zeros
from ir.functions.arrays.joining import join
from ir.functions.arrays.selection import as_indices, cycled
from ir.functions.arrays.shapes import fitted, flat_or_axis, moveaxis, ravel, reshaped
from ir.functions.arrays.sorting import argsort, searchsorted, sort
from ir.functions.axes import piece
from ir.functions.elementwise import array, cast, stretch, where
from ir.functions.indexing import on_axis, setitem
from ir.functions.positions import iota, position, true_positions
from ir.functions.registry import Unsupported, implements
from ir.functions.scalars import as_dim, dim_of, if_negative, positive_part, require, size
from ir.ops import Gather
from ir.ops.base import with_length
from ir.symbolic import Like, Sym, emit
from ir.types import BOOL, I64


@implements("numpy.tile", gives="array")
def tile(A: Like, reps: Like) -> Sym:
    counts = as_shape(reps)
    x = array(A, ndmin=len(counts))
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, x.shape))
    # An axis that is not repeated needs no partner.
    old = tuple(m for count, n in pairs for m in ((n,) if count == 1 else (1, n)))
    new = tuple(m for count, n in pairs for m in ((n,) if count == 1 else (count, n)))
    return reshaped(stretch(reshaped(x, old), new), tuple(count * n for count, n in pairs))


@implements("numpy.repeat")
def repeat(a: Like, repeats: Like, axis: Like = None) -> Sym:
    x, axis = flat_or_axis(a, axis)
    n, counts = x.shape[axis], as_indices(_truncated(repeats))
    if counts.size == 1:
        count = as_length(reshaped(counts, ()))
        copies = stretch(x[on_axis(axis + 1, None)], with_length(x.shape, axis, n, count))
        return reshaped(copies, with_length(x.shape, axis, n * count))
    counts = fitted(counts, (n,))
    require((counts >= 0).all(), "ValueError", "repeats may not contain negative values.")
    sources = searchsorted(cumsum(counts), arange(counts.sum()), "right")
    return emit(Gather(axis), x, sources)


@implements("numpy.resize", gives="array")
def resize(a: Like, new_shape: Like) -> Sym:
    x, shape = ravel(a), as_shape(new_shape)
    # An empty array is filled up with zeros.
    filler = zeros(1 - dim_of("minimum", x.size, 1), x.dtype)
    count = product(shape)
    return reshaped(stretch(cycled(join([x, filler], 0), count), (count,)), shape)


@implements("numpy.ndarray.resize", gives="write")
def _resize_method(a: Like, *shape: Like, refcheck: Like = True) -> Sym:
    """Registered so that it is not taken for `np.resize`."""
    raise Unsupported("changing the size of an array in place")


@implements("numpy.roll", gives="array")
def roll(a: Like, shift: Like, axis: Like = None) -> Sym:
    x = array(a)
    if axis is None:
        return reshaped(roll(ravel(x), shift, 0), x.shape)
    shifts = [as_dim(_truncated(distance)) for distance in as_items(shift)]
    axes = [as_axis(i, x.ndim) for i in as_items(axis)]
    pairs = zip(
        shifts * len(axes) if len(shifts) == 1 else shifts,
        axes * len(shifts) if len(axes) == 1 else axes,
        strict=True,
    )
    for distance, i in pairs:
        n = x.shape[i]
        moved = dim_of("remainder", distance, dim_of("maximum", n, 1))
        if moved != 0:
            x = join([piece(x, i, n - moved, moved), piece(x, i, 0, n - moved)], i)
    return x


def _truncated(count: Like) -> Like:
    """A few functions take a float where they need an integer, as in `np.roll(x, n / 2)`."""
    x = array(count)
    return cast(x, I64) if x.dtype.kind == "f" and not x.ndim else count


def _split_at(x: Sym, axis: int, before: Dim, after: Dim) -> tuple[Sym, Sym]:
    return piece(x, axis, 0, before), piece(x, axis, after, x.shape[axis] - after)


@implements("numpy.delete", row_major=False)
def delete(arr: Like, obj: Like, axis: Like = None) -> Sym:
    x, axis = flat_or_axis(arr, axis)
    n = x.shape[axis]
    if not isinstance(obj, slice) and (picks := array(obj)).size != 0:
        if picks.dtype == BOOL:
            message = "boolean array argument obj to delete must match the axis length"
            require(picks.ndim == 1 and size(picks.size) == n, "ValueError", message)
        elif picks.size == 1 and picks.dtype.kind in "iu":
            at = position(as_dim(reshaped(picks, ())), n, axis)
            return join(_split_at(x, axis, at, at + 1), axis)
    return x[on_axis(axis, setitem(ones(n, BOOL), (obj,), False))]


@implements("numpy.insert")
def insert(arr: Like, obj: Like, values: Like, axis: Like = None) -> Sym:
    x, axis = flat_or_axis(arr, axis)
    n = x.shape[axis]
    picks = arange(n)[obj] if isinstance(obj, slice) else array(obj)
    picks = true_positions(picks) if picks.dtype == BOOL else picks
    picks = cast(picks, I64) if picks.size == 0 else as_indices(picks)
    require_rank(picks, 0, 1)
    error = ("IndexError", f"an index is out of bounds for axis {axis} with size {{}}", n)
    if size(picks.size) == 1:
        at, new = as_dim(reshaped(picks, ())), array(values, x.dtype, x.ndim)
        require((size(at) >= -n) & (size(at) <= n), *error)
        new = new if picks.ndim else moveaxis(new, 0, axis)
        at = if_negative(at, at + n, at)
        head, tail = _split_at(x, axis, at, at)
        return join([head, fitted(new, with_length(x.shape, axis, new.shape[axis])), tail], axis)
    require(((picks >= -n) & (picks <= n)).all(), *error)
    picks = where(picks < 0, picks + n, picks)
    # Each element moves up by the number of new ones before it.
    new_places = picks + argsort(argsort(picks))
    old_places = iota(n) + searchsorted(sort(picks), iota(n), "right")
    result = zeros(with_length(x.shape, axis, n + picks.size), x.dtype)
    result = setitem(result, on_axis(axis, old_places), x)
    return setitem(result, on_axis(axis, new_places), values)


@implements("numpy.trim_zeros", gives="view")
def trim_zeros(filt: Like, trim: str = "fb", axis: Like = None) -> Sym:
    x, ends = array(filt), trim.lower()
    if x.ndim != 1 or isinstance(filt, list | tuple) or ends not in ("f", "b", "fb", "bf"):
        raise Unsupported("anything but a vector")
    positions, used = iota(x.size), x != 0
    start = as_dim(where(used, positions, x.size).min(initial=x.size)) if "f" in ends else 0
    stop = as_dim(where(used, positions + 1, 0).max(initial=0)) if "b" in ends else x.size
    return piece(x, 0, start, positive_part(stop - start))
