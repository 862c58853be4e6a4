"""What is known of a condition where it is used: in its branches, its loop, and past its check."""

from __future__ import annotations

from collections.abc import Sequence

from ir.builder import Builder
from ir.graph import Node, Region, Value
from ir.ops import Check, Elementwise, If, Loop
from ir.rebuilder import Rebuilder
from passes.simplification.logic import AND, NOT, OR

# (function, its result) -> what each of its boolean operands must then be
_IMPLIED = {
    **{(name, True): True for name in AND},
    **{(name, False): False for name in OR},
    **{(name, holds): not holds for name in NOT for holds in (False, True)},
}


class ConditionTracker(Rebuilder):
    """Copies a function, with a constant for each condition that is settled."""

    def __init__(self, builder: Builder) -> None:
        super().__init__(builder)
        self.settled: dict[Value, bool] = {}
        self.on_entry: dict[Region, tuple[Value, bool]] = {}

    def value(self, old: Value) -> Value:
        new = super().value(old)
        return self.builder.constant(self.settled[new]) if new in self.settled else new

    def visit(self, node: Node) -> Sequence[Value]:
        op = node.op
        if isinstance(op, If):
            self.on_entry[op.then] = node.operands[0], True
            self.on_entry[op.otherwise] = node.operands[0], False
        elif isinstance(op, Loop) and op.stoppable:
            self.on_entry[op.body] = op.carried[0], True
        results = super().visit(node)
        if isinstance(op, Check):
            self.settle(self.value(node.operands[0]), True)
        return results

    def inline(self, old: Region, arguments: Sequence[Value]) -> list[Value]:
        count = len(self.settled)
        if old in self.on_entry:
            condition, holds = self.on_entry[old]
            self.settle(self.value(condition), holds)
        results = super().inline(old, arguments)
        while len(self.settled) > count:
            self.settled.popitem()
        return results

    def settle(self, condition: Value, holds: bool) -> None:
        pending = [(condition, holds)]
        while pending:
            value, holds = pending.pop()
            if value in self.settled or value.fixed or value.dtype.kind != "b":
                continue
            self.settled[value] = holds
            if (
                value.node
                and isinstance(op := value.op, Elementwise)
                and (op.name, holds) in _IMPLIED
            ):
                pending += ((x, _IMPLIED[op.name, holds]) for x in value.node.operands)
