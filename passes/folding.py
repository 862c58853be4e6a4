"""Computing now what constants alone decide, unless that would make the program larger."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ir.dims import evaluate_dim, static
from ir.graph import Function, Node, Value
from ir.interpreter import execute
from ir.ops import Broadcast, Constant, Effect, Iota, Reshape, Transpose, Window
from ir.rebuilder import Rebuilder
from ir.types import Array
from passes.dead_code import dce

SMALL = 1024
"""A result of up to this many elements is worth keeping, whatever it is made from."""

_COMPACT = (Constant, Broadcast, Window, Iota)
"""Ops that say it best as they are. Folding looks through them."""


def fold(function: Function, keeps_layouts: bool = False) -> Function:
    """Replace nodes of constants by their results, and drop the constants left unused.

    With `keeps_layouts`, large constants are not copied only to be transposed or reshaped.
    """
    plan = _Plan(function, keeps_layouts)
    return dce(_Folder(plan).function(function)) if plan.folded else function


class _Plan:
    """The arrays of a function that are known, and the nodes that are to go."""

    def __init__(self, function: Function, keeps_layouts: bool) -> None:
        self.layouts = (Reshape, Transpose) if keeps_layouts else ()
        self.arrays: dict[Value, Array] = {}
        self.stored: dict[Value, int] = {}
        """How many elements of real data lie behind each array."""
        self.folded: set[Node] = set()
        nodes = list(function.walk())
        regions = [function, *(region for node in nodes for region in node.op.regions)]
        self.needed = {value for region in regions for value in region.results}
        """The values that are read at run time."""
        fixed = []
        for node in nodes:
            if _is_candidate(node):
                fixed.append(node)
            else:
                self.needed.update(node.operands)
        self.shared = self._shared(fixed)
        for node in fixed:
            self._evaluate(node)
            if node not in self.folded:
                self.needed.update(node.operands)

    def _shared(self, fixed: Sequence[Node]) -> set[Value]:
        """The arrays of which folding would leave more than one copy, such as tied weights."""
        taken: Counter[Value] = Counter()
        for node in fixed:
            if (count := max(_count(result) for result in node.results)) > SMALL:
                taken.update({x: min(count, _count(x)) for x in node.operands})
        return self.needed | {x for x, count in taken.items() if count > _count(x)}

    def _evaluate(self, node: Node) -> None:
        if not all(value in self.arrays for value in node.uses):
            return
        stored = sum(self.stored[x] for x in set(node.operands))
        if not isinstance(node.op, Constant | Broadcast | Window):
            sized = [] if node.sizes else node.results
            made = max((static(evaluate_dim(x.type.count, self.arrays)) for x in sized), default=0)
            if max([made, *(self.arrays[x].size for x in node.operands)]) > max(SMALL, stored):
                return
            if made > SMALL and any(
                x in self.shared and self.stored[x] > SMALL for x in node.operands
            ):
                return
        try:
            with np.errstate(all="ignore"):
                execute(node, self.arrays)
        except (LookupError, ValueError):
            return  # A precondition fails, so a check raises before this node runs.
        for value in node.results + node.sizes:
            is_view = isinstance(node.op, Broadcast | Window)
            self.stored[value] = stored if is_view else self.arrays[value].size
        is_kept = isinstance(node.op, self.layouts) and stored > SMALL
        if not is_kept and not isinstance(node.op, _COMPACT):
            self.folded.add(node)


def _is_candidate(node: Node) -> bool:
    op = node.op
    is_plain = op.effect is Effect.NONE and not op.regions and not op.callee
    return is_plain and node.results[0].fixed


def _count(value: Value) -> int:
    return math.prod(n if isinstance(n, int) else 1 for n in value.shape)


class _Folder(Rebuilder):
    def __init__(self, plan: _Plan) -> None:
        super().__init__()
        self.plan = plan

    def visit(self, node: Node) -> Sequence[Value]:
        if node not in self.plan.folded:
            return super().visit(node)
        if not node.sizes and all(x.rank and x not in self.plan.needed for x in node.results):
            return ()
        return [self.constant(self.plan.arrays[result]) for result in node.results]

    def constant(self, array: Array) -> Value:
        if 1 < array.size <= SMALL and array.tobytes() == array.flat[0].tobytes() * array.size:
            return self.builder.emit(Broadcast(array.shape), self.builder.constant(array.flat[0]))
        # A small view must not keep a large array alive.
        return self.builder.constant(array.copy() if array.size <= SMALL else array)
