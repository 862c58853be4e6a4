"""Builtins that make arrays, or rearrange them."""

from __future__ import annotations

import itertools
from typing import Any

from ir import functions as fn
from ir.dims import Shape
from ir.symbolic import Like, Sym
from lowering.tflite.model import Operator
from lowering.tflite.reading.builtins.lengths import dim, dims, integer, integers
from lowering.tflite.reading.builtins.table import formulas, reads, xp


def _vector(shape: Shape) -> Sym:
    return fn.stack([fn.size(n) for n in shape]) if shape else fn.zeros((0,), "i8")


def pairs(x: Sym) -> list[tuple[Any, Any]]:
    flat = dims(x)
    return list(zip(flat[::2], flat[1::2], strict=True))


formulas(
    SHAPE=lambda x: _vector(x.shape),
    RANK=lambda x: x.ndim,
    BROADCAST_ARGS=lambda a, b: _vector(fn.broadcast_shapes(dims(a), dims(b))),
    BROADCAST_TO=lambda x, shape: fn.broadcast_to(x, dims(shape)),
    FILL=lambda shape, x: fn.broadcast_to(x, dims(shape)),
    ZEROS_LIKE=lambda x: fn.zeros_like(x),
    TRANSPOSE=lambda x, perm: fn.transpose(x, integers(perm)),
    EXPAND_DIMS=lambda x, axis: fn.expand_dims(x, integer(axis)),
    TILE=lambda x, counts: xp.tile(x, dims(counts)),
    REVERSE_V2=lambda x, axes: xp.flip(x, integers(axes)),
    CONCATENATION=lambda *parts, axis: fn.concatenate([xp.atleast_1d(x) for x in parts], axis),
    PACK=lambda *parts, axis: fn.stack(parts, axis),
    MIRROR_PAD=lambda x, widths, *, mode: xp.pad(x, pairs(widths), ("reflect", "symmetric")[mode]),
    MATRIX_DIAG=lambda x: fn.where(xp.eye(x.shape[-1], dtype=bool), x[..., None], 0),
)


@reads("RESHAPE")
def reshape(x: Sym, shape: Sym | None = None, *, new_shape: list[int]) -> Sym:
    """Old files give the shape as an option, in which `[0]` stands for a scalar's."""
    if shape is not None and shape.ndim == 1:
        return fn.reshape(x, dims(shape))
    return fn.reshape(x, () if new_shape == [0] else new_shape)


@reads("SQUEEZE")
def squeeze(x: Sym, *, squeeze_dims: list[int]) -> Sym:
    axes = {range(x.ndim)[a] for a in squeeze_dims} or {a for a, n in enumerate(x.shape) if n == 1}
    return fn.reshape(x, [n for axis, n in enumerate(x.shape) if axis not in axes])


@reads("RANGE")
def range_(start: Sym, stop: Sym, step: Sym) -> Sym:
    start, stop, step = (fn.size(dim(x)) if x.dtype.kind == "i" else x for x in (start, stop, step))
    return fn.arange(start, stop, step)


@reads("PAD PADV2")
def pad(x: Sym, widths: Sym, fill: Like = None) -> Any:
    return xp.pad(x, pairs(widths), constant_values=0 if fill is None else fn.reshape(fill, ()))


def _pieces(x: Sym, axis: int, lengths: Shape) -> list[Sym]:
    before, ends = (slice(None),) * range(x.ndim)[axis], itertools.accumulate(lengths)
    return [x[(*before, slice(end - n, end))] for n, end in zip(lengths, ends)]


@reads("SPLIT")
def split(axis: Sym, x: Sym, *, operator: Operator) -> list[Sym]:
    count = len(operator.outputs)
    length = fn.dim_of("floor_divide", x.shape[integer(axis)], count)
    return _pieces(x, integer(axis), (length,) * count)


@reads("SPLIT_V")
def split_unevenly(x: Sym, lengths: Sym, axis: Sym) -> list[Sym]:
    """A length of -1 takes what is left."""
    rest = x.shape[integer(axis)] - sum(n for n in dims(lengths) if n != -1)
    return _pieces(x, integer(axis), tuple(rest if n == -1 else n for n in dims(lengths)))


@reads("UNPACK")
def unpack(x: Sym, *, operator: Operator, axis: int) -> list[Sym]:
    return [fn.moveaxis(x, axis, 0)[index] for index in range(len(operator.outputs))]


@reads("ONE_HOT")
def one_hot(indices: Sym, depth: Sym, on: Sym, off: Sym, *, axis: int) -> Sym:
    return fn.moveaxis(fn.where(indices[..., None] == fn.arange(dim(depth)), on, off), -1, axis)


@reads("MATRIX_SET_DIAG")
def set_diagonal(x: Sym, diagonal: Sym) -> Sym:
    positions = fn.arange(diagonal.shape[-1])
    return fn.setitem(x, (..., positions, positions), diagonal)
