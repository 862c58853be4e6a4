"""Fewer copies for a backend whose arrays are garbage-collected and may have any strides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ir.graph import Function, Node, Region, Value
from ir.ops import If, Loop
from passes.buffers.plan import Buffer, Kind, Plan

Joint = tuple[Node | Region | None, Sequence[Value], Sequence[Value]]
"""A place where arrays are passed on, the arrays, and the values that they become."""


def share_unwritten(function: Function, plan: Plan) -> None:
    """Drop each copy into a branch's result or a loop where neither side is ever written.

    The plan's releases, and its promise of whole row-major buffers, no longer hold.
    """
    links: defaultdict[Buffer, list[Buffer]] = defaultdict(list)
    copies = []
    for site, sources, targets in _joints(function):
        for position, (source, target) in enumerate(zip(sources, targets)):
            if not source.rank:
                continue
            a, b = plan.buffer[source], plan.buffer[target]
            if site and position in plan.copied[site]:
                copies.append((site, position, a, b))
            else:
                links[a].append(b)
                links[b].append(a)

    def linked(buffers: Iterable[Buffer]) -> set[Buffer]:
        found, pending = set(), list(buffers)
        while pending:
            if (buffer := pending.pop()) not in found:
                found.add(buffer)
                pending += links[buffer]
        return found

    arguments = (buffer for buffer in plan.buffer.values() if buffer.kind is Kind.ARGUMENT)
    written = linked([*arguments, *(plan.buffer[result] for result in plan.in_place)])
    uncopied = (x for n, x in enumerate(function.results) if n not in plan.copied[function])
    returned = linked(plan.buffer[x] for x in uncopied if x.rank)
    for site, position, source_buffer, target_buffer in copies:
        if written.isdisjoint((source_buffer, target_buffer)) and target_buffer not in returned:
            plan.copied[site].remove(position)


def _joints(function: Function) -> Iterator[Joint]:
    for node in function.walk():
        op = node.op
        if isinstance(op, If):
            yield from ((arm, arm.results, node.results) for arm in op.regions)
        elif isinstance(op, Loop):
            yield node, node.operands, op.carried
            yield op.body, op.body.results, op.carried
            # The last step's values become the results, with no copy.
            yield None, op.carried, node.results
