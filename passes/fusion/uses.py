"""How often a kernel would compute each element of a value, were the value fused into it.

A kernel's loops are numbered from the outside in. An element is computed in the deepest loop that
its position depends on, so it is computed again for each step of an outer loop that it ignores.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

import attrs

from ir import ops
from ir.dims import Dim, Shape
from ir.graph import Node, Value
from passes.fusion.traits import FOLDS, WRITES, is_short, splits

Loops: TypeAlias = frozenset[int]
NONE: Loops = frozenset()


@attrs.define(eq=False)
class Kernel:
    """Nodes that are to run as one, where the last of them stands."""

    position: int
    root: Node
    nodes: list[Node] = attrs.Factory(list)
    recomputed: list[Node] = attrs.Factory(list)
    outputs: int = 1
    extents: list[Dim] = attrs.Factory(list)
    """The length of each loop, by its number. Loops that run one after another may share one."""

    def loops(self, lengths: Shape, inside: Loops) -> tuple[Loops, ...]:
        """A loop for each length, each inside the last."""
        found, start = [], max(inside, default=-1) + 1
        for length in lengths:
            if length not in self.extents[start:]:
                self.extents.append(length)
            start = self.extents.index(length, start) + 1
            found.append(frozenset([start - 1]))
        return tuple(found)


@attrs.frozen
class Use:
    kernel: Kernel
    axes: tuple[Loops, ...]
    """The loops that the position on each axis depends on."""
    nest: tuple[tuple[int, Node | None], ...]
    """The loops around the use, each with the reduction that it belongs to."""
    shifts: tuple[tuple[ops.Op, int], ...] = ()
    """The ops, with their operands, that have moved the position: other shifts, other elements."""
    overlaps: bool = False
    """Whether several steps may read one element, as through a window."""
    direct: bool = True
    """Whether the user is a node of this kernel alone."""
    depth: int = attrs.field(default=0, eq=False)
    spent: int = attrs.field(default=0, eq=False)
    """How many ops between here and the kernel's results are computed more than once."""

    @staticmethod
    def of_result(kernel: Kernel, shape: Shape) -> Use:
        return Use(kernel, kernel.loops(shape, NONE), tuple((n, None) for n in range(len(shape))))

    @property
    def loops(self) -> Loops:
        return NONE.union(*self.axes)

    @property
    def place(self) -> tuple[tuple[int, Node | None], ...]:
        """The loops around the point where the element is computed."""
        deepest = max(self.loops, default=-1)
        return tuple(loop for loop in self.nest if loop[0] <= deepest)

    @property
    def repeats(self) -> bool:
        ignored = {loop for loop, _ in self.place} - self.loops
        return self.overlaps or not all(is_short(self.kernel.extents[loop]) for loop in ignored)


def operand_uses(node: Node, use: Use) -> Iterator[tuple[Value, Use]]:
    """How `node` reads its arrays, when its own result is read as `use` says."""
    op, nest, axes = node.op, use.place, use.axes
    if isinstance(op, (*FOLDS, *WRITES)):
        inner = use.kernel.loops(_own_lengths(node), use.loops)
        nest, axes = nest + tuple((min(loop), node) for loop in inner), axes + inner
    for position, operand in enumerate(node.operands):
        if operand.rank and not (position == 0 and isinstance(op, WRITES)):
            reading = _reading(node, position, axes)
            moves = isinstance(op, ops.Slice | ops.Window | ops.Pad | ops.Concatenate)
            jumps = position == 0 and isinstance(op, ops.Window | ops.Gather | ops.SearchSorted)
            shifts = (*use.shifts, (op, position)) if moves else use.shifts
            changes = {"axes": reading, "nest": nest, "shifts": shifts}
            yield operand, attrs.evolve(use, overlaps=use.overlaps or jumps, **changes)  # type: ignore[arg-type]


def _own_lengths(node: Node) -> Shape:
    """The loops that `node` runs for each position of the kernel's own."""
    shape = node.operands[0].shape
    match node.op:
        case ops.Reduce(axes=axes):
            return tuple(shape[axis] for axis in axes)
        case ops.ArgReduce(axis=axis):
            return (shape[axis],)
        case ops.Matmul() | ops.SearchSorted():
            return shape[-1:]
    return ()


def _reading(node: Node, position: int, axes: tuple[Loops, ...]) -> tuple[Loops, ...]:
    """The loops of an operand's axes, from those of the result's and then the node's own."""
    op, operand = node.op, node.operands[position]
    match op:
        case ops.Slice():
            kept = iter(axes)
            return tuple(next(kept) if isinstance(e, ops.Span) else NONE for e in op.index)
        case ops.Transpose():
            return tuple(axes[op.perm.index(axis)] for axis in range(operand.rank))
        case ops.Broadcast():
            last = axes[len(axes) - operand.rank :]
            return tuple(NONE if n == 1 else loops for n, loops in zip(operand.shape, last))
        case ops.Reshape():
            groups = splits(operand.shape, op.shape) or ()
            return tuple(NONE.union(*(axes[axis] for axis in group)) for group in groups)
        case ops.Window():
            return (*axes[: op.axis], axes[op.axis] | axes[-1], *axes[op.axis + 1 : -1])
        case ops.Reduce() | ops.ArgReduce():
            reduced = op.axes if isinstance(op, ops.Reduce) else (op.axis,)
            order = sorted(range(operand.rank), key=reduced.__contains__)
            return tuple(axes[order.index(axis)] for axis in range(operand.rank))
        case ops.Matmul():
            a, b = node.operands
            *outer, inner = axes
            column = (outer.pop(),) if b.rank > 1 else ()
            row = (outer.pop(),) if a.rank > 1 else ()
            stack = outer if operand.rank > 2 else ()
            return (*stack, inner, *column) if position else (*stack, *row, inner)
        case ops.SearchSorted():
            return axes[:-1] if position else axes[-1:]
        case ops.Gather() | ops.Scatter() if position >= 1 + isinstance(op, ops.Scatter):
            return axes[op.axis : op.axis + operand.rank]
        case ops.Gather():
            return (NONE.union(*axes),) * operand.rank
    return axes
