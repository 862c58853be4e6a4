"""Where each array would best end up: in the written or carried parameter that it leads to."""

from __future__ import annotations

from collections.abc import Iterable

from ir.graph import Function, Region, Value
from ir.ops import If, Loop
from passes.buffers.policy import Policy


def written_pairs(function: Function) -> list[tuple[int, Value]]:
    """The position of each result that is a write, with its parameter."""
    writes = function.interface.writes if function.interface else ()
    first = len(function.results) - len(writes)
    return [(first + n, function.params[index]) for n, index in enumerate(writes)]


def find_goals(function: Function, policy: Policy) -> dict[Value, Value]:
    goals = {function.results[position]: param for position, param in written_pairs(function)}

    def inherit(pairs: Iterable[tuple[Value, Value]]) -> None:
        for result, source in pairs:
            if result in goals:
                goals.setdefault(source, goals[result])

    def visit(region: Region) -> None:
        for node in reversed(region.nodes):
            op, results, operands = node.op, node.results, node.operands
            if isinstance(op, If):
                inherit(pair for arm in op.regions for pair in zip(results, arm.results))
            elif isinstance(op, Loop):
                inherit(zip(results, operands))
                for result, param in zip(op.body.results, op.carried):
                    goals.setdefault(result, param)
            elif policy.views(node):
                inherit(zip(results, operands))
            else:
                inherit((results[o.result], operands[o.operand]) for o in policy.overwrites(node))
            for inner in op.regions:
                visit(inner)

    visit(function)
    return goals
