"""Windows, gathers and scatters, from the gather and the scatter of rows that runtimes have."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ir import functions as fn
from ir.dims import product
from ir.functions.indexing import combined
from ir.ops import Gather, Scatter, Slice, Span, Update, Window
from ir.symbolic import Sym, emit
from ir.types import I32
from lowering.export.arrays import (
    Take,
    along,
    around,
    concatenate,
    iota,
    moveaxis,
    part,
    reshape,
    result_types,
    spans_of,
    take,
    unsqueeze,
)
from lowering.export.expansion import Expanded, Rules

RULES = Rules()
BEFORE_WINDOWS = Rules()
"""These need a sweep of their own, since they look for windows that are not yet gathers."""


@attrs.frozen
class ScatterRows(Scatter):
    """On axis 0, with a vector of indices that are not negative: sums, or maxima of `int32`."""


@RULES.on("window")
def window(op: Window, x: Sym) -> Sym:
    if op.length == 1:
        return reshape(x, (*x.shape, 1))
    positions = iota(x.shape[op.axis] - op.length + 1, 1) + iota(op.length)
    return moveaxis(take(x, positions, op.axis), op.axis + 1, -1)


@BEFORE_WINDOWS.on("slice")
def only_the_windows_taken(op: Slice, windows: Sym) -> Expanded:
    """`sliding_window_view(x, n)[::hop]` would otherwise gather `hop` times too much."""
    node, spans = windows.value.node, spans_of(op.index)
    if not node or not isinstance(node.op, Window) or all(span.step == 1 for span in spans):
        return None
    x, axis = Sym(node.operands[0]), node.op.axis
    x = emit(Slice((*spans[:axis], Span(0, x.shape[axis]), *spans[axis + 1 : -1])), x)
    positions = unsqueeze(_positions(spans[axis]), 1) + _positions(spans[-1])
    taken = moveaxis(take(x, positions, axis), axis + 1, -1)
    return reshape(taken, result_types(op, windows)[0].shape)


def _merged(x: Sym, axis: int, indices: Sequence[Sym]) -> tuple[Sym, Sym]:
    """`x` with its indexed axes as one, and the position on that axis, counted from the start."""
    lengths = x.shape[axis : axis + len(indices)]
    position, *others = (fn.where(i < 0, i + n, i) for i, n in zip(indices, lengths))
    for index, n in zip(others, lengths[1:]):
        position = position * n + index
    shape = (*x.shape[:axis], product(lengths), *x.shape[axis + len(indices) :])
    return reshape(x, shape), position


@RULES.on("gather")
def gather(op: Gather, x: Sym, *indices: Sym) -> Expanded:
    return None if isinstance(op, Take) else take(*_merged(x, op.axis, indices), op.axis)


@RULES.on("scatter")
def scatter(op: Scatter, x: Sym, values: Sym, *indices: Sym) -> Expanded:
    if isinstance(op, ScatterRows):
        return None
    merged, position = _merged(x, op.axis, indices)
    columns = around(merged, op.axis)
    before, n, after = columns.shape
    shape = (before, position.size, after)
    values = reshape(values, shape) if values.ndim else fn.stretch(values, shape)

    def swapped(y: Sym) -> Sym:
        return y if before == 1 else moveaxis(y, 1, 0)

    table, rows = (reshape(swapped(y), (y.shape[1], before * after)) for y in (columns, values))
    table = _scatter_rows(op.combine, table, rows, reshape(position, (position.size,)))
    return reshape(swapped(reshape(table, (n, before, after))), x.shape)


def _scatter_rows(combine: str | None, table: Sym, rows: Sym, index: Sym) -> Sym:
    (n, _), (count,) = table.shape, index.shape
    if combine in ("add", "subtract") and rows.dtype == table.dtype:
        return emit(ScatterRows(0, "add"), table, rows if combine == "add" else -rows, index)
    if combine is None:
        # Number the old rows and then the new: the last writer has the highest number.
        old, new = (numbers.astype(I32) for numbers in (iota(n), iota(count) + n))
        writers = emit(ScatterRows(0, "maximum"), old, new, index)
        return take(concatenate(0, table, rows), writers, 0)
    return scatter_by_loop(combine, table, rows, index)


def scatter_by_loop(combine: str, table: Sym, rows: Sym, index: Sym) -> Sym:
    def step(k: Sym, table: Sym) -> list[Sym]:
        at = part(index, 0, k.value.dim).value.dim
        row = combined(combine, part(table, 0, at), part(rows, 0, k.value.dim))
        return [emit(Update(along(table, 0, at)), table, row)]

    return fn.for_loop(0, index.shape[0], step, table)[0]


def update_by_scatter(op: Update, x: Sym, values: Sym) -> Sym:
    positions = emit(Slice(op.index), reshape(iota(x.size), x.shape))
    return reshape(emit(Scatter(0), reshape(x, (x.size,)), values, positions), x.shape)


@RULES.on("update")
def strided_update(op: Update, x: Sym, values: Sym) -> Expanded:
    if all(span.step == 1 or span.length == 1 for span in spans_of(op.index)):
        return None
    return update_by_scatter(op, x, values)


def slice_by_gather(x: Sym, axis: int, entry: Span) -> Sym:
    return take(x, _positions(entry), axis)


def _positions(span: Span) -> Sym:
    counts = iota(span.length)
    return (counts if span.step == 1 else counts * span.step) + span.start
