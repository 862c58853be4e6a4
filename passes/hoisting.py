"""Moving what does not change from step to step out of its loop."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from ir.graph import Function, Node, Region, Value
from ir.ops import Broadcast, Iota, Loop, Reshape, Size, Slice, Transpose, Window
from ir.rebuilder import Rebuilder
from passes.dead_code import dce
from passes.ordering import is_total

_FREE = (Broadcast, Iota, Reshape, Size, Transpose, Window)
"""Ops that cost nothing beside their users, but might on their own. They only follow a user."""


def hoist(function: Function) -> Function:
    """Hoist the invariant ops that are safe anywhere. Only scalar work ever leaves a branch."""
    plan = _Plan()
    plan.region(function, is_loop=False)
    moves = plan.moves()
    return dce(_Hoister(moves).function(function)) if moves else function


@attrs.define
class _Plan:
    nest: list[tuple[Region, bool]] = attrs.Factory(list)
    """The enclosing regions, and whether each is a loop's."""
    depths: dict[Value, int] = attrs.Factory(dict)
    """The outermost depth at which each value could be defined."""
    movable: list[tuple[Node, int, list[Region]]] = attrs.Factory(list)

    def region(self, region: Region, is_loop: bool) -> None:
        here = len(self.nest)
        self.nest.append((region, is_loop))
        regions = [region for region, _ in self.nest]
        self.depths.update(dict.fromkeys(region.params + region.sizes, here))
        for node in region.nodes:
            for inner in node.op.regions:
                self.region(inner, isinstance(node.op, Loop))
            if here:
                depth = here if node.op.regions else self._outermost(node, here)
                self.depths.update(dict.fromkeys(node.results + node.sizes, depth))
                if depth < here:
                    self.movable.append((node, depth, regions))
        self.nest.pop()

    def _outermost(self, node: Node, here: int) -> int:
        depth = max((self.depths.get(value, 0) for value in node.uses), default=0)
        values = node.results if isinstance(node.op, Slice) else node.results + node.operands
        if depth < here and any(value.rank for value in values):
            depth = max(depth, *(d for d, (_, is_loop) in enumerate(self.nest) if not is_loop))
        while depth < here and not self.nest[depth + 1][1]:
            depth += 1  # Leaving a branch gains nothing unless a loop is left too.
        return depth if depth < here and is_total(node) else here

    def moves(self) -> dict[Node, Region]:
        moves = {}
        wanted: dict[Value, int] = {}
        for node, depth, regions in reversed(self.movable):
            here = len(regions) - 1
            if isinstance(node.op, _FREE):
                depth = wanted.get(node.result, here)
            if depth < here:
                moves[node] = regions[depth]
                wanted.update((value, min(depth, wanted.get(value, depth))) for value in node.uses)
        return moves


class _Hoister(Rebuilder):
    def __init__(self, moves: dict[Node, Region]) -> None:
        super().__init__()
        self.moves = moves
        self.open_scopes: dict[Region, int] = {}

    def inline(self, old: Region, arguments: Sequence[Value]) -> list[Value]:
        self.open_scopes[old] = len(self.builder.scopes)
        return super().inline(old, arguments)

    def visit(self, node: Node) -> Sequence[Value]:
        scopes = self.builder.scopes
        if node in self.moves:
            self.builder.scopes = scopes[: self.open_scopes[self.moves[node]]]
        try:
            return super().visit(node)
        finally:
            self.builder.scopes = scopes
