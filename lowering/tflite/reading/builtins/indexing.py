"""Builtins that read or replace part of an array."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from ir import functions as fn
from ir.dims import Dim, static
from ir.ops import Scatter, Span, Update
from ir.symbolic import Sym, emit
from lowering.tflite.reading.builtins.arithmetic import extreme
from lowering.tflite.reading.builtins.lengths import dim, dims
from lowering.tflite.reading.builtins.table import formulas, reads, xp


def _coordinates(indices: Sym) -> tuple[Sym, ...]:
    return tuple(indices[..., axis] for axis in range(min(static(indices.shape[-1]), 64)))


formulas(
    EMBEDDING_LOOKUP=lambda indices, table: table[indices],
    GATHER_ND=lambda x, indices: x[_coordinates(indices)],
    WHERE=lambda x: xp.argwhere(x),
)


@reads("SLICE")
def slice_(x: Sym, starts: Sym, lengths: Sym) -> Sym:
    pairs = zip(dims(starts), dims(lengths), strict=True)
    return x[tuple(slice(start, None if n == -1 else start + n) for start, n in pairs)]


@reads("STRIDED_SLICE")
def strided_slice(
    x: Sym,
    *bounds: Sym,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
    offset: bool,
) -> Sym:
    def entry(bit: int, start: Dim, stop: Dim, step: Dim) -> Any:
        if bit & (ellipsis_mask | new_axis_mask):
            return ... if bit & ellipsis_mask else None
        if bit & shrink_axis_mask:
            return 0 if bit & begin_mask else start
        stop = start + stop if offset else stop
        return slice(None if bit & begin_mask else start, None if bit & end_mask else stop, step)

    triples = zip(*map(dims, bounds), strict=True)
    return x[tuple(entry(1 << axis, *triple) for axis, triple in enumerate(triples))]


@reads("DYNAMIC_UPDATE_SLICE")
def update(x: Sym, part: Sym, starts: Sym) -> Sym:
    """A start is moved so that the part fits."""
    spans = (
        Span(fn.dim_of("maximum", fn.dim_of("minimum", start, n - length), 0), length)
        for start, length, n in zip(dims(starts), part.shape, x.shape, strict=True)
    )
    for length, n in zip(part.shape, x.shape):
        fn.require(fn.size(length) <= fn.size(n), "ValueError", "an update is too large to fit")
    return emit(Update(tuple(spans)), x, part)


@reads("GATHER")
def gather(x: Sym, indices: Sym, *, axis: int, batch_dims: int) -> Any:
    axis, batch = range(x.ndim)[axis], batch_dims + indices.ndim * (batch_dims < 0)
    if not batch:
        return xp.take(x, indices, axis)
    rows = (
        fn.arange(n).reshape((n, *[1] * (indices.ndim - 1 - a)))
        for a, n in enumerate(x.shape[:batch])
    )
    picked, between = fn.moveaxis(x, axis, batch)[(*rows, indices)], range(axis - batch)
    return fn.moveaxis(picked, [indices.ndim + a for a in between], [batch + a for a in between])


def _at(ufunc: str, x: Sym, indices: tuple[Sym, ...], values: Sym) -> Sym:
    shape = x[indices].shape  # Which also checks the indices.
    positions = (index.astype(np.int64) for index in indices)
    return emit(Scatter(0, ufunc), x, fn.broadcast_to(values, shape), *positions)


@reads("SCATTER_ND")
def scatter(indices: Sym, values: Sym, shape: Sym) -> Sym:
    return _at("add", fn.zeros(dims(shape), values.dtype), _coordinates(indices), values)


@reads("SPARSE_TO_DENSE")
def sparse_to_dense(indices: Sym, shape: Sym, values: Sym, fill: Sym) -> Sym:
    where = _coordinates(indices) if indices.ndim == 2 else indices
    return fn.setitem(fn.broadcast_to(fill, dims(shape)), where, values)


def _segments(ufunc: str, x: Sym, segments: Sym, count: Sym) -> Sym:
    """A negative segment is dropped: it goes to an extra row."""
    first = getattr(np, ufunc).identity
    if first is None:
        first = extreme(x, highest=ufunc == "minimum")
        first = (
            np.clip(first, np.finfo(x.dtype).min, np.finfo(x.dtype).max)
            if x.dtype.kind == "f"
            else first
        )
    rows = fn.full((dim(count) + 1, *x.shape[segments.ndim :]), first, x.dtype)
    return _at(ufunc, rows, (fn.apply("maximum", segments, -1),), x)[: dim(count)]


formulas(
    UNSORTED_SEGMENT_SUM=functools.partial(_segments, "add"),
    UNSORTED_SEGMENT_PROD=functools.partial(_segments, "multiply"),
    UNSORTED_SEGMENT_MAX=functools.partial(_segments, "maximum"),
    UNSORTED_SEGMENT_MIN=functools.partial(_segments, "minimum"),
    SEGMENT_SUM=lambda x, segments: _segments("add", x, segments, segments[-1] + 1),
)


@reads("REVERSE_SEQUENCE")
def reverse_sequences(x: Sym, lengths: Sym, *, seq_dim: int, batch_dim: int) -> Sym:
    rows, ends = fn.moveaxis(x, (batch_dim, seq_dim), (0, 1)), lengths[:, None]
    steps = fn.arange(rows.shape[1])
    picked = rows[
        fn.arange(rows.shape[0])[:, None], fn.where(steps < ends, ends - 1 - steps, steps)
    ]
    return fn.moveaxis(picked, (0, 1), (batch_dim, seq_dim))


@reads("UNIQUE")
def unique(x: Sym) -> tuple[Sym, Sym]:
    """In the order in which they first appear."""
    values, firsts, inverse = xp.unique(x, return_index=True, return_inverse=True)
    order = xp.argsort(firsts)
    return values[order], xp.argsort(order)[inverse]
