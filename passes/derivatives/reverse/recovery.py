"""How the way back through a region gets the values of the way there: saved, or computed again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

import attrs

from ir import ops
from ir.graph import Node, Region, Value
from ir.symbolic import Sym
from passes.closures import Copier
from passes.derivatives.rules.transposes import covers

_VIEWS = (ops.Slice, ops.Reshape, ops.Transpose, ops.Window, ops.Broadcast)
_CHEAP_OPS = (*_VIEWS, ops.Size, ops.Iota, ops.Cast, ops.Select, ops.Gather)
_CHEAP_NAMES = """
    add subtract multiply negative positive square absolute maximum minimum real imag conjugate
    equal not_equal less less_equal greater greater_equal logical_and logical_or logical_not
    bitwise_and bitwise_or invert
"""
_CHEAP_FUNCTIONS = frozenset(_CHEAP_NAMES.split())


def changing_in_place(region: Region, known: Collection[Value]) -> Iterable[Value]:
    """The arrays of a region that may be a loop's carried ones: far larger than a step's work."""
    found = {param for param in region.params if param.rank}
    for node in region.nodes:
        passes_on = node.op.regions or isinstance(node.op, (*_VIEWS, ops.Update, ops.Scatter))
        if passes_on and any(x in found or x in known for x in node.uses):
            found.update(result for result in node.results if result.rank)
    return found


@attrs.frozen
class Recovery:
    region: Region
    saved: dict[Value, None]
    """In the order of their definitions, so that a size comes before its array."""
    recomputed: set[Node]

    @staticmethod
    def plan(
        region: Region, needed: Iterable[Value], free: Iterable[Value], changing: Collection[Value]
    ) -> Recovery:
        """Recompute a value if that is cheap, and what it takes is no larger than the value."""
        known = {*free, *(x for x in region.captures if x not in changing)}
        for node in region.nodes:
            if _is_cheap(node) and known.issuperset(node.uses):
                known.update(node.results)
        wanted, recomputed = set(needed), set()
        for node in reversed(region.nodes):
            if wanted.isdisjoint(node.results):
                continue
            missing = [x for x in node.uses if x not in wanted and x not in known]
            if _is_cheap(node) and _is_no_larger(node, missing):
                recomputed.add(node)
                wanted.update(node.uses)
            wanted.update(size for result in node.results for size in result.type.sizes)
        wanted.update(size for x in region.params if x in wanted for size in x.type.sizes)
        stored = (x for n in region.nodes if n not in recomputed for x in n.sizes + n.results)
        candidates = (*region.sizes, *region.params, *stored)
        saved = dict.fromkeys(x for x in candidates if x in wanted and x not in free)
        return Recovery(region, saved, recomputed)

    def restore(self, copier: Copier, load: Callable[[Value], Sym]) -> None:
        """Bind each needed value in `copier`."""

        def loaded(values: Iterable[Value]) -> None:
            for value in filter(self.saved.__contains__, values):
                copier.bind([value], [load(value).value])

        loaded(self.region.sizes + self.region.params)
        for node in self.region.nodes:
            if node in self.recomputed:
                copier.copy(node)
            else:
                loaded(node.sizes + node.results)


def _is_cheap(node: Node) -> bool:
    op = node.op
    if isinstance(op, ops.Elementwise):
        return op.name in _CHEAP_FUNCTIONS or node.results[0].dtype.kind == "i"
    return isinstance(op, _CHEAP_OPS)


def _is_no_larger(node: Node, missing: list[Value]) -> bool:
    result = node.results[0]
    if isinstance(node.op, ops.Size):
        return True
    # Beside an array, scalars weigh nothing.
    heavy = [x for x in missing if x.rank or not result.rank]
    if len(heavy) != 1:
        return not heavy
    if isinstance(node.op, ops.Slice | ops.Gather):
        return covers(result, heavy[0])  # The whole then serves a stencil's other slices too.
    return heavy[0].dtype.itemsize <= result.dtype.itemsize
