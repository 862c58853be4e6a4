"""Which elements of an array go into each element of a result, and with which weights.

Windows are taken in many ways: views, slices stacked or written into a buffer, arrays of indices.
Rather than match each, we run those ops on the elements' positions, and read off the answer.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from ir.dims import Shape, bare_size, evaluate_dim, sizes_in, static
from ir.graph import Node, Value
from ir.interpreter import execute
from ir.known import known
from ir.ops import (
    Broadcast,
    Concatenate,
    Gather,
    Matmul,
    Reduce,
    Reshape,
    Size,
    Slice,
    Transpose,
    Update,
    Window,
)
from ir.types import Array
from passes.recognition.arithmetic import is_float, operands_of, unbroadcast

MOST_NODES, MOST_POSITIONS = 1024, 2**25
PROBE = 2
"""What a symbolic batch counts as. Every op names it in polynomials only, so one value tells."""

_WINDOWING = (Window, Slice, Gather)
_MOVES = (*_WINDOWING, Reshape, Transpose, Concatenate, Update, Broadcast)


def _moved(value: Value) -> list[Value]:
    """The arrays whose elements `value` only rearranges."""
    if not value.node or not isinstance(value.op, _MOVES):
        return []
    data, *others = value.node.operands
    if isinstance(value.op, Gather):
        return [data] if all(index.fixed for index in others) else []
    return [x for x in value.node.operands if not _is_filler(x)]


def _is_filler(value: Value) -> bool:
    """A buffer of constants. If any of it is still there in the end, nothing is recognised."""
    return unbroadcast(value).fixed


@attrs.frozen
class Origin:
    """An array, and the ops that only move its elements to some views."""

    source: Value
    nodes: Sequence[Node]

    @property
    def has_windows(self) -> bool:
        return any(isinstance(node.op, _WINDOWING) for node in self.nodes)

    def positions(self, views: Sequence[Value]) -> list[Array] | None:
        """For each element of each view, its flat position in the source; -1 for a constant."""
        batch = [size for n in self.source.shape[:1] if (size := bare_size(n))]
        used = {x for node in self.nodes for x in node.uses} | set(self.source.type.sizes)
        sizes = {x for x in used if not x.rank and not x.fixed and not isinstance(x.op, Size)}
        if sizes - set(batch) or sizes_in(*self.source.shape[1:]):
            return None
        if any(view.type.sizes != self.source.type.sizes for view in views):
            return None
        counts = [math.prod(probed(x.shape)) for x in (self.source, *views)]
        if not all(counts) or sum(counts) > MOST_POSITIONS:
            return None
        shape = probed(self.source.shape)
        values = {size: np.asarray(PROBE) for size in batch}
        values[self.source] = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        for node in self.nodes:
            for x in (x for x in node.operands if x not in values):
                filler = np.broadcast_to(np.int32(-1), probed(x.shape))
                values[x] = filler if is_float(x) or (index := known(x)) is None else index
            try:
                execute(node, values)
            except (LookupError, ValueError):
                return None
            if isinstance(node.op, Update) and node.operands[0] not in (self.source, *views):
                values.pop(node.operands[0])  # A buffer's every state would fill the memory.
        found = [values[view] for view in views]
        values.clear()  # `execute` leaves cycles that would hold these until a collection.
        return found


def probed(shape: Shape) -> tuple[int, ...]:
    sizes = dict.fromkeys(sizes_in(*shape), PROBE)
    return tuple(static(evaluate_dim(n, sizes)) for n in shape)


def origins(views: Sequence[Value]) -> Iterator[Origin]:
    """Each array of rank 4 or less from which all `views` are made, the earliest first."""
    found, nodes, frontier = [], list[Node](), set(views)
    while len(nodes) < MOST_NODES:
        latest = max(frontier, key=lambda value: value.serial)
        if len(frontier) == 1 and 0 < latest.rank <= 4 and nodes:
            found.append(Origin(latest, nodes[::-1]))
        if not latest.node or not (inputs := _moved(latest)):
            break
        nodes.append(latest.node)
        frontier = frontier - {latest} | set(inputs)
    return reversed(found)


@attrs.frozen(eq=False)
class Term:
    """`view * weights`, reduced over `axes`."""

    view: Value
    weights: Array = attrs.Factory(lambda: np.ones((), np.int8))
    """They broadcast against the view."""
    axes: tuple[int, ...] = ()

    def by_tap(self, array: Array) -> Array:
        """An array like the view, with a row for each result and a column for each tap."""
        array = np.broadcast_to(array, probed(self.view.shape))
        array = np.moveaxis(array, self.axes, range(-len(self.axes), 0))
        return array.reshape(-1, math.prod(array.shape[array.ndim - len(self.axes) :]))


def leaves(value: Value, ufunc: str) -> tuple[list[Value], list[Node]]:
    """What a tree of one ufunc combines, in order, and the tree's nodes."""
    found, nodes, pending = [], list[Node](), [value]
    while pending:
        operands = operands_of(current := pending.pop(), ufunc)
        if current.node and operands and current.shape == value.shape and len(nodes) < MOST_NODES:
            nodes.append(current.node)
            pending += reversed(operands)
        else:
            found.append(current)
    return found, nodes


def term_of(value: Value, ufunc: str) -> Term:
    """`value` as a reduction by `ufunc` of a weighted view. At worst it is its own view."""
    operands = value.node.operands if value.node else ()
    if isinstance(value.op, Reduce) and value.op.ufunc == ufunc:
        inner = term_of(operands[0], ufunc)
        rest = [axis for axis in range(inner.view.rank) if axis not in inner.axes]
        if len(rest) != operands[0].rank:
            return Term(operands[0], axes=value.op.axes)
        return attrs.evolve(inner, axes=(*inner.axes, *(rest[axis] for axis in value.op.axes)))
    if ufunc == "add" and operands_of(value, "multiply"):
        for x, y in (operands, operands[::-1]):
            if x.shape == value.shape and (weights := known(unbroadcast(y))) is not None:
                return Term(x, weights)
    if ufunc == "add" and isinstance(value.op, Matmul):
        return _product_with_vector(*operands) or Term(value)
    return Term(value)


def _product_with_vector(a: Value, b: Value) -> Term | None:
    """If one operand is a constant vector, or a stack of them that are one row or column each."""
    for x, y, axis in ((a, b, -1), (b, a, -2)):
        is_vector = y.rank == 1 or y.shape[axis] == 1
        if (
            is_vector
            and x.rank >= max(y.rank, 2)
            and (weights := known(unbroadcast(y))) is not None
        ):
            along = np.atleast_2d(weights)
            return Term(x, along if (y.rank, axis) == (1, -1) else along.mT, (x.rank + axis,))
    return None
