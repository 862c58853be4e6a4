"""Branches on data: each arm is traced in turn, and what they change becomes the results."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from ir import functions as fn
from ir.builder import Scope
from ir.errors import Location
from ir.graph import Value
from ir.ops import Check, If, constant_of
from ir.symbolic import Sym
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import Log, Slot
from tracer.capture.calls import protocols
from tracer.capture.flow import blocks, narrowing
from tracer.capture.merging import describing, item_forms, joining, packing
from tracer.capture.objects import containers, originals, rows
from tracer.capture.runtime.missing import ABSENT, UNSET
from tracer.capture.values.base import leaves
from tracer.capture.values.buffers import Buffer, Links


@attrs.define(eq=False)
class Arm:
    """A region under construction. While it is closed, its changes are undone."""

    start: int
    keeps_apart: bool = False
    scope: Scope = attrs.Factory(Scope)
    changes: dict[Slot, Any] = attrs.Factory(dict)
    exits: blocks.Exits = attrs.Factory(dict)

    def open(self, frame: blocks.Frame | None) -> None:
        trace = context.current()
        trace.builder.scopes.append(self.scope)
        trace.journal.logs.append(Log(self.start, self.scope, self.keeps_apart))
        for variable in frame.variables if frame else ():
            trace.journal.touch(variable)
        self.apply()

    def apply(self) -> None:
        for slot, value in self.changes.items():
            slot.write(value)

    def close(self) -> None:
        trace = context.current()
        trace.builder.scopes.pop()
        self.changes = trace.journal.undo()

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        self.open(None)
        yield
        self.close()


@attrs.define(eq=False)
class Fork:
    condition: Value
    frame: blocks.Frame | None
    location: Location | None
    meeting: joining.Meeting
    arms: tuple[Arm, Arm]
    going_on: Arm | None = None
    """The arm that stays open until the end of the block."""

    @staticmethod
    def on(condition: Value) -> Fork:
        trace, meeting = context.current(), joining.Meeting.here()
        apart = trace.builder.location in trace.plan.apart or trace.journal.keeps_apart
        frame, arms = trace.blocks[-1].frame, (Arm(meeting.start, apart), Arm(meeting.start, apart))
        for arm, holds in zip(arms, (True, False)):
            trace.premises[arm.scope].append(narrowing.Premise(condition, holds))
        return Fork(condition, frame, trace.builder.location, meeting, arms)

    def trace(self, arm: Arm, body: Callable[[], object], dead: blocks.Dead) -> None:
        arm.open(self.frame)
        arm.exits = blocks.run(body, dead, in_region=True)
        arm.close()

    def go_on_in(self, arm: Arm) -> None:
        self.going_on = arm
        arm.open(self.frame)
        context.current().blocks[-1].forks.append(self)

    def close(self, exits: blocks.Exits, dead: blocks.Dead) -> blocks.Exits:
        assert self.going_on
        self.going_on.exits = exits
        self.going_on.close()
        return self.join(dead)

    def join(self, dead: blocks.Dead) -> blocks.Exits:
        builder = context.current().builder
        builder.location = self.location
        for raising, other in (self.arms, self.arms[::-1]):
            if not raising.exits:
                self.emit_raising(raising)
                builder.scopes[-1].nodes += other.scope.nodes
                builder.scopes[-1].shared |= other.scope.shared
                other.apply()
                return other.exits
        for slot in self._changed(dead):
            for pair in self._lists_in(slot):
                self._as_rows(pair)
        self._merge(self._changed(dead))
        return self.arms[0].exits | self.arms[1].exits

    def emit_raising(self, arm: Arm) -> None:
        """An arm that always raises leaves nothing to merge."""
        builder, nodes = context.current().builder, arm.scope.nodes
        taken = Sym(self.condition)
        spared = fn.apply("logical_not", taken) if arm is self.arms[0] else taken
        if len(nodes) == 1 and isinstance(nodes[0].op, Check):
            builder.location = nodes[0].location
            builder.emit_unhandled(nodes[0].op, spared.value, *nodes[0].operands[1:])
        else:
            regions = [(x.scope if x is arm else Scope()).region((), ()) for x in self.arms]
            builder.emit_all(If(*regions), self.condition)
        premise = narrowing.Premise(self.condition, arm is self.arms[1])
        context.current().premises[builder.scopes[-1]].append(premise)

    def _ignores(self, arm: Arm, slot: Slot) -> bool:
        """Whether the arm returns, which ends the variable."""
        frame, trace = self.frame, context.current()
        returns = frame is not None and list(arm.exits) == [frame.returned]
        return returns and not trace.protected and frame is not None and slot in frame.private

    def _changed(self, dead: blocks.Dead) -> list[Slot]:
        changed = {
            slot: None
            for arm in self.arms
            for slot in arm.changes
            if not isinstance(slot, Links) and not self._ignores(arm, slot)
        }
        for variable in filter(changed.__contains__, dead):
            variable.write(UNSET)
        return [slot for slot in changed if slot not in dead]

    def _merge(self, slots: list[Slot]) -> None:
        builder, meeting = context.current().builder, self.meeting
        for slot in slots:
            if isinstance(slot, containers.Contents):
                self._as_rows((slot, slot))
        described = []
        for arm in self.arms:
            with arm.entered():
                held = (ABSENT if self._ignores(arm, slot) else slot.read() for slot in slots)
                described.append([describing.describe(thing) for thing in held])
        joined = [packing.join_slot(meeting, *sides) for sides in zip(slots, *described)]
        packers = [packing.Packer(meeting), packing.Packer(meeting)]
        for arm, packer, given in zip(self.arms, packers, described):
            with builder.inside(arm.scope):
                for form, description in zip(joined, given):
                    packer.add(form, description)
        views = self._pack_originals(packers)
        unpacker = packing.Unpacker.of(meeting, self._emit(*(packer.values for packer in packers)))
        for slot, form in zip(slots, joined):
            slot.write(unpacker.make(form))
        unpacker.link(packers[0].siblings() | packers[1].siblings())
        for index, pair in views.items():
            values = [unpacker.take(value.type) for x in pair if x for value in x.values]
            buffer = unpacker.memories[index]
            assert isinstance(buffer, Buffer)
            buffer.original = originals.either(self.condition, pair[0], pair[1], values)

    def _pack_originals(self, packers: list[packing.Packer]) -> dict[int, list[Any]]:
        """Add what finds the views among the results again. Gives each arm's, by position."""
        views: dict[int, list[Any]] = {}
        for index, forms in enumerate(zip(*(packer.described for packer in packers))):
            things = [form and form.thing for form in forms]
            if any(map(originals.is_partial, things)):
                pair = list(map(originals.of_view, things))
                views |= {index: pair} if any(pair) else {}
        for pair in views.values():
            for own, original in zip(packers, pair):
                for value in original.values if original else ():
                    for packer in packers:
                        packer.values.append(value if packer is own else packing.filler(value.type))
        return views

    def _lists_in(self, slot: Slot) -> Iterator[tuple[Slot, Slot]]:
        """The contents of the lists that meet there, one from each arm."""
        if isinstance(slot, containers.Contents) or any(self._ignores(x, slot) for x in self.arms):
            return
        for a, b in zip(*(leaves(arm.changes.get(slot, slot.held)) for arm in self.arms)):
            own = all(type(x) is containers.Container and not x._memory.is_users for x in (a, b))
            # Where no data decides, tracing again with known numbers keeps the lists as they are.
            if own and a is not b and needs.causes_of([self.condition]).data:
                yield a._contents, b._contents

    def _as_rows(self, contents: tuple[Slot, Slot]) -> None:
        sides = list(zip(self.arms, contents))
        if not rows.differ(*(arm.changes.get(slot, slot.held) for arm, slot in sides)):
            return
        items = []
        for arm, slot in sides:
            with arm.entered():
                items += rows.forms_of(slot.held)
        may_choose = item_forms.data_chooses(items) or needs.causes_of([self.condition]).data
        if item := item_forms.common_form(self.meeting, items, may_choose):
            for arm, slot in sides:
                with arm.entered():
                    slot.write(rows.as_rows(slot.held, item))

    def _emit(self, thens: list[Value], otherwises: list[Value]) -> list[Value]:
        """The `if`, with a result for each pair of values that needs one."""
        pairs = list(zip(thens, otherwises, strict=True))
        known = {pair: self._without_branch(*pair) for pair in pairs}
        wanted = [pair for pair, value in known.items() if value is None]
        if wanted or any(arm.scope.nodes for arm in self.arms):
            results = [[pair[side] for pair in wanted] for side in (0, 1)]
            regions = (arm.scope.region((), values) for arm, values in zip(self.arms, results))
            made = context.current().builder.emit_all(If(*regions), self.condition)
            for (a, b), result in zip(wanted, made):
                known[a, b], result.name = result, result.name or a.name or b.name
        return [value for pair in pairs if (value := known[pair])]

    def _without_branch(self, a: Value, b: Value) -> Value | None:
        if a is b:
            return a
        if a.type == self.condition.type and all(constant_of(x) is not None for x in (a, b)):
            holds = Sym(self.condition)
            return (holds if constant_of(a) else fn.apply("logical_not", holds)).value
        return None


def branch(
    test: Any, then: Callable[[], object], otherwise: Callable[[], object], dead: Any = None
) -> None:
    condition = protocols.truth(test)
    if type(condition) is bool:
        (then if condition else otherwise)()
        return
    context.locate()
    fork, unread = Fork.on(condition.value), blocks.variables(dead)
    first, second = fork.arms
    fork.trace(first, then, unread)
    if not first.exits:
        context.current().builder.location = fork.location
        fork.emit_raising(first)
        otherwise()
        return
    fork.trace(second, otherwise, unread)
    for arm, other in (fork.arms, fork.arms[::-1]):
        if list(arm.exits) == [blocks.FALL] and other.exits and blocks.FALL not in other.exits:
            fork.go_on_in(arm)
            return
    blocks.resume(fork.join(unread))


def choose(test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if test else otherwise()`"""
    result = Slot()
    branch(test, lambda: result.write(then()), lambda: result.write(otherwise()))
    return result.held


def any_taken(exits: list[blocks.Exit]) -> Any:
    return functools.reduce(operator.or_, (exit.flag.held for exit in exits))


def skip_if_taken(exits: list[blocks.Exit]) -> None:
    """Trace the rest of the block for the paths that took none of `exits`."""
    taken = any_taken(exits)
    if type(taken) is bool:
        if taken:
            raise blocks.Jump(dict.fromkeys(exits))
        return
    fork = Fork.on(taken.value)
    jumped, rest = fork.arms
    jumped.exits = dict.fromkeys(exits)
    jumped.changes = {exits[0].flag: True} if len(exits) == 1 else {}
    fork.go_on_in(rest)
    for exit in exits:
        exit.reset()
