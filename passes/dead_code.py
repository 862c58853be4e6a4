"""Removing what neither a result nor an effect needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress

import attrs

from ir.builder import Builder
from ir.graph import Function, Node, Region, Value, read_sizes
from ir.ops import Effect, For, If, Loop
from ir.rebuilder import Rebuilder

Live = set[Node | Value]


def dce(function: Function) -> Function:
    """Drop unused nodes, results of branches and carried values. A pure loop is taken to end."""
    live = _find_live(function)
    kept = tuple(node for node in function.nodes if node in live)
    if not all(_is_whole(node, live) for node in kept):
        return _Pruner(live).function(function)
    # Nodes never change, so those that stay need no copy.
    return function if len(kept) == len(function.nodes) else attrs.evolve(function, nodes=kept)


def _find_live(function: Function) -> Live:
    """One search from the results and effects, so a cycle of dead carried values is never met."""
    needs: defaultdict[Node | Value, list[Node | Value]] = defaultdict(list)
    pending: list[Node | Value] = [*function.results]
    for node in function.walk():
        if node.op.effect is not Effect.NONE:
            pending.append(node)
        if node.op.regions:
            for item, needed in _control_needs(node):
                needs[item] += needed
    live: Live = set()
    while pending:
        if (item := pending.pop()) in live:
            continue
        live.add(item)
        pending += needs.get(item, ())
        if isinstance(item, Value):
            pending += item.type.sizes
            if item.node:
                pending.append(item.node)
        elif not item.op.regions:
            pending += item.uses
    return live


def _control_needs(node: Node) -> list[tuple[Node | Value, Sequence[Value]]]:
    """What a branch or loop needs in order to run, and what each of its values needs besides."""
    op = node.op
    needs: list[tuple[Node | Value, Sequence[Value]]] = []
    if isinstance(op, If):
        needs += [(node, node.operands)]
        needs += zip(node.results, zip(op.then.results, op.otherwise.results))
    elif isinstance(op, Loop):
        needs += [(node, (*op.sizes, *op.carried[: op.stoppable]))]
        needs += zip(node.results, zip(op.carried))
        needs += zip(op.carried, zip(node.results, node.operands, op.body.results))
        needs += [(size, [op.carried[i]]) for size, i, _ in read_sizes(op.body.sizes, op.carried)]
    return needs + [(n, [node.results[i]]) for n, i, _ in read_sizes(node.sizes, node.results)]


def _is_whole(node: Node, live: Live) -> bool:
    regions = node.op.regions
    return not regions or (
        live.issuperset(node.results)
        and all(inner in live and _is_whole(inner, live) for r in regions for inner in r.nodes)
    )


def narrowed(node: Node, kept: Sequence[bool]) -> Node:
    """A branch or loop with only some of its results, for a `Rebuilder` to copy."""

    def only(values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(compress(values, kept))

    def narrow(region: Region, params: tuple[Value, ...] = ()) -> Region:
        sizes = tuple(size for size, _, _ in read_sizes(region.sizes, params))
        return Region(params, region.nodes, only(region.results), sizes)

    op, operands, results = node.op, node.operands, only(node.results)
    if isinstance(op, If):
        op = If(narrow(op.then), narrow(op.otherwise))
    elif isinstance(op, Loop):
        counter = op.body.params[:1] if isinstance(op, For) else ()
        op, operands = (
            attrs.evolve(op, body=narrow(op.body, counter + only(op.carried))),
            only(operands),
        )
    return Node(op, operands, results, node.sizes, node.location)


class _Pruner(Rebuilder):
    def __init__(self, live: Live) -> None:
        super().__init__(Builder(literal=True))  # One that folds could leave new dead nodes.
        self.live = live

    def copy(self, node: Node) -> None:
        if node in self.live:
            kept = [result in self.live for result in node.results]
            super().copy(narrowed(node, kept) if node.op.regions else node)
