"""One walk in program order, in which each write claims its operand's buffer or goes without."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ir.graph import Function, Node, Region, Value
from ir.ops import Absent, Broadcast, Constant, If, Loop, Op, Reshape, Transpose, Window
from passes.buffers.aliases import Aliases
from passes.buffers.goals import find_goals, written_pairs
from passes.buffers.lifetimes import plan_releases
from passes.buffers.plan import Buffer, Kind, Plan
from passes.buffers.policy import Overwrite, Policy

Order = tuple[int, ...] | None
"""How a value's axes permute those of a row-major buffer; None unless it is the whole buffer."""


def plan_buffers(function: Function, policy: Policy) -> Plan:
    plan = _Analysis(function, policy).run()
    plan_releases(function, plan)
    return plan


class _Analysis:
    def __init__(self, function: Function, policy: Policy) -> None:
        self.function, self.policy, self.plan = function, policy, Plan()
        self.aliases = Aliases(function, policy)
        self.goals = find_goals(function, policy)
        self.orders: dict[Value, Order] = {}
        self.loop: Loop | None = None
        self.writable_in: dict[Buffer, Loop | None] = {}
        """A buffer from outside a loop is read again by the next step, so no step may write it."""
        self.merged: dict[Buffer, Buffer] = {}
        """For a carried array that stays in one buffer, which buffer that turned out to be."""

    def run(self) -> Plan:
        function, plan = self.function, self.plan
        writes = dict(written_pairs(function))
        written = set(writes.values())
        for param in function.params:
            self.create(param, Kind.ARGUMENT if param in written else Kind.BORROWED)
        returned = function.results[: len(function.results) - len(writes)]
        self.copy_arguments(function, self.region(function, returned))
        self.resolve()
        self.write_back(writes)
        return plan

    def create(self, value: Value, kind: Kind) -> None:
        if value.rank:
            self.share(value, buffer := Buffer(value, kind))
            if kind is not Kind.BORROWED:
                self.writable_in[buffer] = self.loop

    def share(self, value: Value, buffer: Buffer) -> None:
        self.plan.buffer[value], self.orders[value] = buffer, _row_major(value)

    def buffer(self, value: Value) -> Buffer | None:
        """Nothing for a scalar, nor, until the walk ends, for a slice that is not detached."""
        return self.plan.buffer.get(self.aliases.anchor(value))

    def claim(
        self, value: Value, read_now: Collection[Value], detach: bool = True, strided: bool = False
    ) -> bool:
        """Make the buffer of `value` free to change from here on, if that takes no copy of it."""
        buffer, anchor = self.buffer(value), self.aliases.anchor(value)
        if buffer not in self.writable_in or self.writable_in[buffer] is not self.loop:
            return False
        order = self.orders[value]
        if not (order if strided else order == _row_major(value)):
            return False
        if self.aliases.is_needed(anchor, read_now):
            return False
        slices = self.aliases.needed_slices(anchor, read_now, self.plan.detached)
        if slices and not detach:
            return False
        for part in slices:
            self.plan.detached.add(part)
            self.create(part, Kind.NEW)
        return True

    def hand_over(
        self, site: Node | Region, values: Sequence[Value], also_read: Sequence[Value] = ()
    ) -> list[Buffer | None]:
        """The buffer that each value passes on: nothing for a scalar, or where it takes a copy."""
        taken = set(map(self.aliases.anchor, also_read))
        passed: list[Buffer | None] = []
        for position, value in enumerate(values):
            if claimed := self.claim(value, taken):
                taken.add(self.aliases.anchor(value))
            elif value.rank:
                self.plan.copied[site].add(position)
            passed.append(self.buffer(value) if claimed else None)
        return passed

    def copy_arguments(self, site: Node | Region, passed: Sequence[Buffer | None]) -> None:
        """The caller's memory must not go where it might be released or returned."""
        arguments = (n for n, b in enumerate(passed) if b and b.kind is Kind.ARGUMENT)
        self.plan.copied[site].update(arguments)

    def region(self, region: Region, results: Sequence[Value]) -> list[Buffer | None]:
        with self.aliases.walking(region) as cursor:
            for node in region.nodes:
                self.node(node)
                cursor.position += 1
            return self.hand_over(region, results)

    def node(self, node: Node) -> None:
        op = node.op
        if isinstance(op, If):
            self.branch(node, op)
        elif isinstance(op, Loop):
            self.repeat(node, op)
        elif node.results and (view := node.results[0]) in self.aliases.bases:
            self.aliases.meet(view)
            self.orders[view] = _order_of_view(op, view, self.orders[node.operands[0]])
        elif isinstance(op, Constant | Absent) or self.policy.views(node):
            self.create(node.result, Kind.BORROWED)
        elif any(result.rank for result in node.results):
            self.compute(node)

    def compute(self, node: Node) -> None:
        taken: set[Value] = set()
        offers = [o for o in self.policy.overwrites(node) if self.is_useful(node, o)]
        for offer in sorted(offers, key=lambda offer: self.rank_of(node, offer)):
            result, operand = node.results[offer.result], node.operands[offer.operand]
            if result in self.plan.in_place:
                continue
            safe = {offer.operand, *offer.tolerates}
            read = {self.aliases.anchor(x) for n, x in enumerate(node.operands) if n not in safe}
            if self.claim(operand, read | taken, offer.partial, self.policy.strided):
                taken.add(anchor := self.aliases.anchor(operand))
                self.plan.in_place[result] = operand
                self.plan.buffer[result] = self.plan.buffer[anchor]
                self.orders[result] = self.orders[operand]
        for result in node.results:
            if result not in self.plan.in_place:
                self.create(result, Kind.NEW)

    def is_useful(self, node: Node, offer: Overwrite) -> bool:
        """A parameter's buffer is kept for the value that is to go back to that parameter."""
        result, operand = node.results[offer.result], node.operands[offer.operand]
        buffer = self.buffer(operand)
        if buffer is None or result.type != operand.type:
            return False
        is_parameter = buffer.origin.node is None
        return offer.partial or not is_parameter or self.goals.get(result) is buffer.origin

    def rank_of(self, node: Node, offer: Overwrite) -> tuple[bool, bool]:
        buffer = self.plan.buffer[self.aliases.anchor(node.operands[offer.operand])]
        return not offer.partial, self.goals.get(node.results[offer.result]) is not buffer.origin

    def branch(self, node: Node, op: If) -> None:
        arms = [self.region(arm, arm.results) for arm in op.regions]
        for position, (result, first, second) in enumerate(zip(node.results, *arms)):
            if first and first is second:
                self.share(result, first)
                arms[0][position] = arms[1][position] = None
            else:
                self.create(result, Kind.JOINED)
        for arm, joining in zip(op.regions, arms):
            self.copy_arguments(arm, joining)

    def repeat(self, node: Node, op: Loop) -> None:
        entering = self.hand_over(node, node.operands, op.body.captures)
        outer, self.loop = self.loop, op
        for param in op.carried:
            self.create(param, Kind.JOINED)
        returning = self.region(op.body, op.body.results)
        self.loop = outer
        for position, (result, param) in enumerate(zip(node.results, op.carried)):
            if not param.rank or returning[position] is not self.plan.buffer[param]:
                self.create(result, Kind.JOINED)
                continue
            if buffer := entering[position]:
                self.share(result, buffer)
            else:
                self.create(result, Kind.NEW)
            self.merged[self.plan.buffer[param]] = self.plan.buffer[result]
            entering[position] = None
        self.copy_arguments(node, entering)

    def resolve(self) -> None:
        buffers = self.plan.buffer
        for inner, outer in reversed(self.merged.items()):
            self.merged[inner] = self.merged.get(outer, outer)
        for value, buffer in buffers.items():
            buffers[value] = self.merged.get(buffer, buffer)
        for view, base in self.aliases.bases.items():
            buffers.setdefault(view, buffers[base])

    def write_back(self, writes: dict[int, Value]) -> None:
        plan, results = self.plan, self.function.results

        def is_home(result: Value, param: Value) -> bool:
            whole = self.aliases.anchor(result) not in self.aliases.bases
            same = plan.buffer[result] is plan.buffer[param]
            return whole and same and self.orders[result] == _row_major(result)

        away = {n: p for n, p in writes.items() if not (p.rank and is_home(results[n], p))}
        changing = {plan.buffer[param] for param in away.values() if param.rank}
        plan.written_back.extend(away)
        plan.copied[self.function].update(
            n for n in away if plan.buffer.get(results[n]) in changing
        )


def _row_major(value: Value) -> tuple[int, ...]:
    return tuple(range(value.rank))


def _order_of_view(op: Op, view: Value, base: Order) -> Order:
    """Relative to the view's anchor, so that it still holds once a slice is detached."""
    if isinstance(op, Transpose):
        return base and tuple(base[axis] for axis in op.perm)
    if isinstance(op, Reshape):
        return _row_major(view) if base and list(base) == sorted(base) else None
    return None if isinstance(op, Broadcast | Window) else _row_major(view)
