"""Arrays whose first values no one sees, as when a loop fills what `np.empty` gave."""

from __future__ import annotations

from ir import ops
from ir.dims import Dim
from ir.graph import Node, Value
from ir.ops import Span
from lowering.native.program.policy import Fused


def is_overwritten(node: Node, position: int, counted: dict[Dim, Dim] | None = None) -> bool:
    """Whether `node` replaces every element of an operand without reading any.

    `counted` gives the end of each counter around it that runs up from 0.
    """
    op, counted = node.op, dict(counted or {})
    if isinstance(op, ops.Call):
        kernel = Fused.of(node)
        base = kernel.params[position]
        if kernel.root.operands[:1] != (base,) or kernel.reads(base) > 1:
            return False
        op, position = kernel.root.op.map_dims(kernel.dim), 0
    if isinstance(op, ops.Update):
        lengths = (_covered(entry, counted) for entry in op.index)
        return position == 0 and tuple(lengths) == node.result.shape and not counted
    if not isinstance(op, ops.For) or op.stops_early or (op.start, op.step) != (0, 1):
        return False
    array, result = op.carried[position], op.body.results[position]
    if not _is_only_step(op, array, result) or not result.node:
        return False
    counted[op.body.params[0].dim] = op.stop
    return is_overwritten(result.node, result.node.operands.index(array), counted)


def _is_only_step(loop: ops.For, array: Value, result: Value) -> bool:
    step, body = result.node, loop.body
    if step is None or body.users(array) != [step] or body.users(result) or array in body.results:
        return False
    captured = any(array in region.captures for region in step.op.regions)
    if captured or not step.operands.count(array) == body.results.count(result) == 1:
        return False
    return isinstance(step.op, ops.Call) or step.operands.index(array) == step.results.index(result)


def _covered(entry: Dim | Span, counted: dict[Dim, Dim]) -> Dim | None:
    """How many positions from 0 on the entry takes in the end. A counter serves one axis only."""
    if isinstance(entry, Span):
        if entry.step != 1 or entry.start == 0:
            return entry.length if entry.step == 1 else None
        block = next((at for at in counted if entry.start == at * entry.length), None)
        is_even = isinstance(entry.length, int)
        return counted.pop(block) * entry.length if block is not None and is_even else None
    return counted.pop(entry, None)
