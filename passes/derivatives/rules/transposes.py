"""Transposes of the linear ops. A read of part of an array becomes a patch of its cotangent."""

from __future__ import annotations

import functools
from typing import Any

from ir import functions as fn
from ir import ops
from ir.bounds import at_most
from ir.dims import Dim
from ir.functions.arrays.shapes import permuted
from ir.functions.axes import at, index_on
from ir.graph import Value
from ir.ops import Span
from ir.symbolic import Sym, emit
from passes.derivatives.rules.registry import Operands, Patch, linear, transpose
from passes.derivatives.scaling import scale

SHORT_WINDOW = 16
NEARLY_ALL = 0.8


def covers(part: Value, whole: Value) -> bool:
    """Whether `part` is an array of nearly the size of `whole`."""

    def is_near(m: Dim, n: Dim) -> bool:
        if isinstance(m, int) and isinstance(n, int):
            return m >= NEARLY_ALL * n > 0
        return isinstance(n - m, int) and at_most(1, m)

    return 0 < part.rank == whole.rank and all(map(is_near, part.shape, whole.shape))


def _zero(like: Sym) -> Sym:
    return fn.cast(0, like.dtype)


@linear("add", "positive")
def _add(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return g


@linear("subtract", "negative")
def _subtract(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return -g if i == len(x) - 1 else g


@transpose("scale")
def _scale(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return scale(g, x[1].conj())


@transpose("multiply")
def _multiply(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return g * x[1 - i].conj()


@linear("conjugate")
def _conjugate(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return g.conj()


@linear("cast", "real")
def _cast(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return g.astype(x[0].dtype)


@linear("imag")
def _imag(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return fn.apply("complex", _zero(g), g)


@linear("complex")
def _complex(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return g.imag if i else g.real


@linear("select")
def _select(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return fn.where(x[0], g, 0) if i == 1 else fn.where(x[0], 0, g)


@linear("reshape")
def _reshape(op: Any, g: Sym, x: Operands, i: int) -> Sym:
    return fn.reshaped(g, x[0].shape)


@linear("transpose")
def _transpose(op: ops.Transpose, g: Sym, x: Operands, i: int) -> Sym:
    return permuted(g, map(op.perm.index, range(g.ndim)))


@linear("broadcast")
def _broadcast(op: ops.Broadcast, g: Sym, x: Operands, i: int) -> Sym:
    shape = (1,) * (g.ndim - x[0].ndim) + x[0].shape
    if axes := tuple(a for a, n in enumerate(shape) if n == 1 != g.shape[a]):
        kept = tuple(1 if a in axes else n for a, n in enumerate(g.shape))
        g = fn.reshaped(emit(ops.Reduce("add", axes), g), kept)
    for axis, n in enumerate(shape):
        if n != g.shape[axis]:
            # Only the run shows whether `n` is 1: the axis is `n` elements, repeated.
            times = fn.where(fn.size(n) == 1, fn.size(g.shape[axis]), 1).value.dim
            split = fn.reshaped(g, ops.base.with_length(g.shape, axis, times, n))
            g = emit(ops.Reduce("add", (axis,)), split)
    return fn.reshaped(g, x[0].shape)


@linear("concatenate")
def _concatenate(op: ops.Concatenate, g: Sym, x: Operands, i: int) -> Sym:
    return at(g, op.axis, Span(x.starts[op.axis][i], x[i].shape[op.axis]))


@linear("pad")
def _pad(op: ops.Pad, g: Sym, x: Operands, i: int) -> Sym:
    inner = tuple(map(Span, op.before, x[0].shape))
    return emit(ops.Update(inner), g, _zero(g)) if i else emit(ops.Slice(inner), g)


def _add_at(index: ops.Index, g: Sym, total: Sym) -> Sym:
    return emit(ops.Update(index), total, emit(ops.Slice(index), total) + g)


@linear("slice")
def _slice(op: ops.Slice, g: Sym, x: Operands, i: int) -> Sym | Patch:
    spans = [entry for entry in op.index if isinstance(entry, Span) and entry.step == 1]
    if len(spans) < len(op.index) or not covers(g.value, x[0].value):
        return functools.partial(_add_at, op.index, g)
    # The slices of a stencil then add up in one kernel.
    after = tuple(n - span.start - span.length for n, span in zip(x[0].shape, spans))
    return emit(ops.Pad(tuple(span.start for span in spans), after), g, _zero(g))


@linear("update")
def _update(op: ops.Update, g: Sym, x: Operands, i: int) -> Sym:
    return emit(ops.Slice(op.index), g) if i else emit(op, g, _zero(g))


@linear("window")
def _window(op: ops.Window, g: Sym, x: Operands, i: int) -> Patch:
    axis, starts = op.axis, g.shape[op.axis]

    def add_windows(total: Sym) -> Sym:
        if isinstance(op.length, int) and op.length <= SHORT_WINDOW:
            for k in range(op.length):
                total = _add_at(index_on(total, axis, Span(k, starts)), g[..., k], total)
            return total
        positions = emit(ops.Iota(starts))[:, None] + emit(ops.Iota(op.length))
        return emit(ops.Scatter(axis, "add"), total, fn.moveaxis(g, -1, axis + 1), positions)

    return add_windows


@linear("gather")
def _gather(op: ops.Gather, g: Sym, x: Operands, i: int) -> Patch:
    return lambda total: emit(ops.Scatter(op.axis, "add"), total, g, *x[1:])


@linear("scatter.add", "scatter.subtract")
def _scatter_add(op: ops.Scatter, g: Sym, x: Operands, i: int) -> Sym:
    if i == 0:
        return g
    part = fn.cast(emit(ops.Gather(op.axis), g, *x[2:]), x[1].dtype)
    return part if op.combine == "add" else -part


@linear("scatter")
def _scatter(op: ops.Scatter, g: Sym, x: Operands, i: int) -> Sym:
    indices = x[2:]
    if i == 0:
        return emit(op, g, _zero(g), *indices)
    part, first = emit(ops.Gather(op.axis), g, *indices), indices[0]
    if first.size == 1 or any(isinstance(index.value.op, ops.Nonzero) for index in indices):
        return part
    # Of the writes to one position, only the last counts. Writing their numbers shows which.
    numbers = fn.reshaped(emit(ops.Iota(first.size)), first.shape)
    board = fn.stretch(_zero(numbers), g.shape[op.axis :][: len(indices)])
    last = emit(ops.Gather(0), emit(ops.Scatter(0), board, numbers, *indices), *indices)
    trailing = (1,) * (g.ndim - op.axis - len(indices))
    return fn.where(fn.reshaped(last == numbers, first.shape + trailing), part, 0)
