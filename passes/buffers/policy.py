"""What a backend tells the buffer analysis about itself."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

import attrs

from ir.graph import Node
from ir.ops import (
    Broadcast,
    Elementwise,
    Reshape,
    Scatter,
    Select,
    Slice,
    Transpose,
    Update,
    Window,
)


@attrs.frozen
class Overwrite:
    """An offer to compute a node's result in the memory of one of its operands, by position.

    An offer between unequal types is ignored. At most one is taken for each result, and one for
    each operand; those that are taken must work together.
    """

    result: int
    operand: int
    partial: bool = False
    """Whether the result keeps elements of the operand, so that declining costs a copy of it.
    Slices are detached to make room for such a write, and never for any other."""
    tolerates: Collection[int] = ()
    """The other operands that may lie anywhere in the same buffer while it is written."""


def plain_views(node: Node) -> bool:
    return isinstance(node.op, Slice | Reshape | Transpose | Broadcast | Window)


def plain_overwrites(node: Node) -> Sequence[Overwrite]:
    """The offers of a backend whose primitives are simple loops, with no care for overlap."""
    operands = node.operands
    if isinstance(node.op, Update | Scatter):
        return [Overwrite(0, 0, partial=True)]
    if isinstance(node.op, Elementwise | Select):
        same = ([j for j, y in enumerate(operands) if y is x] for x in operands)
        return [Overwrite(0, i, tolerates=twins) for i, twins in enumerate(same)]
    return ()


@attrs.frozen
class Policy:
    views: Callable[[Node], bool] = plain_views
    """Whether the node's one result is, or may be, a view of its first operand."""
    overwrites: Callable[[Node], Sequence[Overwrite]] = plain_overwrites
    """The offers of a node that is no view and has no regions, best first."""
    strided: bool = False
    """Whether a transposed buffer can be overwritten. If not, only a whole row-major one is."""
