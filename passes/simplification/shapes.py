"""Rules for ops that rearrange or repeat elements."""

from __future__ import annotations

from ir.builder import Builder
from ir.dims import Dim, Shape, is_static
from ir.graph import Node, Value
from ir.matchers import Pat, var
from ir.ops import (
    PRIMITIVES,
    Broadcast,
    Cast,
    Concatenate,
    Elementwise,
    Pad,
    Reshape,
    Scatter,
    Select,
    Slice,
    Transpose,
    Update,
    Window,
)
from passes.rewriting import rule

x = var("x")
_COMPUTING = PRIMITIVES.keys() - {"constant", "absent", "size", "broadcast", "check", "callout"}
_COMPUTING -= {"if", "for", "while", "call", "composite"}


def spread(b: Builder, value: Value, shape: Shape) -> Value:
    """`value`, which has this shape or is a scalar, with this shape."""
    return value if value.shape == shape else b.emit(Broadcast(shape), value)


def _source(value: Value) -> Value:
    """What `value` is a broadcast of."""
    return value.node.operands[0] if value.node and isinstance(value.op, Broadcast) else value


def _scalar_or_whole(value: Value) -> Value:
    return value if _source(value).rank else _source(value)


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


@rule(Pat(tuple(_COMPUTING)))
def skip_empty_result(b: Builder, node: Node) -> Value | None:
    if len(node.results) != 1 or 0 not in node.result.shape or node.sizes:
        return None
    return spread(b, b.constant(0, node.result.dtype), node.result.shape)


@rule(Pat((Broadcast, Reshape, Pad), x, ...))
def drop_change_to_same_shape(b: Builder, node: Node, x: Value) -> Value | None:
    return x if x.shape == node.result.shape else None


@rule(Pat((Reshape, Transpose, Slice, Window), Pat(Broadcast, var("x", rank=0))))
def rearrange_uniform_array(b: Builder, node: Node, x: Value) -> Value:
    return spread(b, x, node.result.shape)


@rule(Pat(Slice, Pat(Reshape, var("x", rank=0))))
def read_only_element(b: Builder, node: Node, x: Value) -> Value:
    return spread(b, x, node.result.shape)


@rule(Pat(Transpose, x, name="op"))
def drop_identity_transpose(b: Builder, x: Value, op: Transpose) -> Value | None:
    return x if op.perm == tuple(range(x.rank)) else None


@rule(Pat(Transpose, Pat(Transpose, x, name="inner"), name="outer"))
def merge_transposes(b: Builder, x: Value, inner: Transpose, outer: Transpose) -> Value:
    return b.emit(Transpose(tuple(inner.perm[axis] for axis in outer.perm)), x)


def _clash(a: Dim, b: Dim) -> bool:
    """A size in between may hide that two lengths differ, in code that a check never lets run."""
    return a != b and is_static((a, b))


@rule(Pat(Reshape, Pat(Reshape, x), name="op"))
def merge_reshapes(b: Builder, node: Node, x: Value, op: Reshape) -> Value | None:
    return None if _clash(x.type.count, node.result.type.count) else b.emit(op, x)


@rule(Pat(Broadcast, Pat(Broadcast, x), name="op"))
def merge_broadcasts(b: Builder, x: Value, op: Broadcast) -> Value | None:
    pairs = zip(reversed(x.shape), reversed(op.shape))
    return None if any(old != 1 and _clash(old, new) for old, new in pairs) else b.emit(op, x)


@rule(Pat(Broadcast, var("wider", Pat(Reshape, x)), name="op"))
def drop_leading_unit_axes(b: Builder, wider: Value, x: Value, op: Broadcast) -> Value | None:
    return b.emit(op, x) if wider.shape == _padded(x.shape, wider.rank) else None


@rule(Pat(Concatenate, name="op"))
def drop_empty_parts(b: Builder, node: Node, op: Concatenate) -> Value | None:
    parts = [part for part in node.operands if part.shape[op.axis] != 0]
    if len(parts) == 1:
        return parts[0]
    return b.emit(op, *parts) if 0 < len(parts) < len(node.operands) else None


@rule(Pat((Update, Scatter), var("base"), Pat(Broadcast, var("x", rank=0)), ...))
def write_scalar(b: Builder, node: Node, base: Value, x: Value) -> Value:
    return b.emit(node.op, base, x, *node.operands[2:])


@rule(Pat((Elementwise, Cast, Select)))
def compute_before_broadcast(b: Builder, node: Node) -> list[Value] | None:
    """Work on each distinct element once, and give a scalar in place of its broadcast."""
    if not any(isinstance(operand.op, Broadcast) for operand in node.operands):
        return None
    shape = node.results[0].shape
    sources = list(map(_source, node.operands))
    lengths = zip(shape, zip(*(_padded(source.shape, len(shape)) for source in sources)))
    needed = tuple(1 if set(given) == {1} else n for n, given in lengths)
    if needed != shape:
        needed = needed[len(shape) - max(source.rank for source in sources) :]
        operands = [spread(b, source, needed) if source.rank else source for source in sources]
    elif (operands := list(map(_scalar_or_whole, node.operands))) == list(node.operands):
        return None
    return [spread(b, result, shape) for result in b.emit_all(node.op, *operands)]
