"""The ops that rearrange, read or replace elements."""

from __future__ import annotations

from ir.bounds import INT_MIN
from ir.dims import Dim, static
from ir.graph import Node
from ir.ops import (
    Broadcast,
    Concatenate,
    Gather,
    Nonzero,
    Pad,
    Reshape,
    Scatter,
    Slice,
    Span,
    Transpose,
)
from lowering.export.arrays import spans_of
from lowering.onnx.graph import Graph
from lowering.onnx.rules.table import lowers

_REDUCTIONS = {"add": "add", "maximum": "max"}


@lowers("broadcast")
def broadcast(g: Graph, op: Broadcast, node: Node, x: str) -> str:
    return g.add("Expand", x, g.dims(op.shape))


@lowers("reshape")
def reshape(g: Graph, op: Reshape, node: Node, x: str) -> str:
    """Of the first array in a chain of reshapes: any that is left would keep layers from fusing."""
    source = node.result
    while source.node and isinstance(source.op, Reshape):
        (source,) = source.node.operands
    x = g.tensors[source]
    return x if source.shape == op.shape else g.reshape(x, source.shape, op.shape)


@lowers("transpose")
def transpose(g: Graph, op: Transpose, node: Node, x: str) -> str:
    return g.transpose(x, op.perm)


@lowers("concatenate")
def concatenate(g: Graph, op: Concatenate, node: Node, *parts: str) -> str:
    return g.add("Concat", *parts, axis=op.axis)


@lowers("pad")
def pad(g: Graph, op: Pad, node: Node, x: str, fill: str) -> str:
    return g.add("Pad", x, g.dims(op.before + op.after), fill)


def _stop(span: Span) -> Dim:
    stop = span.start + span.length * span.step
    return INT_MIN if static(span.step) < 0 and static(stop) < 0 else stop


@lowers("slice")
def slice_(g: Graph, op: Slice, node: Node, x: str) -> str:
    """A position is gathered, which drops its axis."""
    for axis, entry in reversed(list(enumerate(op.index))):
        if not isinstance(entry, Span):
            x = g.add("Gather", x, g.dim(entry), axis=axis)
    kept = [pair for pair in zip(op.index, node.operands[0].shape) if isinstance(pair[0], Span)]
    axes = [axis for axis, (span, n) in enumerate(kept) if span != Span(0, n)]
    if not axes:
        return x
    spans = spans_of(tuple(kept[axis][0] for axis in axes))
    starts, stops, steps = zip(*((span.start, _stop(span), span.step) for span in spans))
    return g.add("Slice", x, g.dims(starts), g.dims(stops), g.integers(axes), g.dims(steps))


@lowers("gather")
def gather(g: Graph, op: Gather, node: Node, x: str, index: str) -> str:
    return g.add("Gather", x, index, axis=op.axis)


@lowers("scatter")
def scatter(g: Graph, op: Scatter, node: Node, x: str, rows: str, index: str) -> str:
    """Of the rows that a vector of indices names. They repeat only where they are combined."""
    if op.combine is None:
        return g.add("ScatterND", x, g.unsqueeze(index, 1), rows)
    # ONNX Runtime's threads would race on a repeated index of `ScatterND`.
    shape = node.operands[1].shape
    index = g.add("Expand", g.unsqueeze(index, 1) if shape[1:] else index, g.dims(shape))
    return g.add("ScatterElements", x, index, rows, reduction=_REDUCTIONS[op.combine])


@lowers("nonzero")
def nonzero(g: Graph, op: Nonzero, node: Node, mask: str) -> str:
    return g.add("Squeeze", g.add("NonZero", mask), g.integers([0]))
