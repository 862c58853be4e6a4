"""Tracing a loop's body as one region.

What a step changes shows only once it is traced. So the body is traced again with those things
carried, and again if their forms have grown, until the forms settle.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

from ir import functions as fn
from ir.bounds import at_most
from ir.dims import UNKNOWN, Dim, sizes_in
from ir.graph import Region, Value
from ir.ops import For, Op, While
from ir.types import FLAG, TensorType
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import Slot
from tracer.capture.flow import blocks, branches, choices, steps, trees
from tracer.capture.merging import describing, forms, item_forms, joining, packing
from tracer.capture.objects import containers, rows
from tracer.capture.runtime.missing import ABSENT, UNSET
from tracer.capture.values import placeholders
from tracer.capture.values.base import Placeholder
from tracer.capture.values.buffers import Buffer, Links

if TYPE_CHECKING:
    from tracer.capture.flow.loops import Loop

MOST_DRAFTS = 12


@attrs.define(eq=False)
class Draft:
    """One tracing of the body."""

    arm: branches.Arm
    counter: Value | None
    params: list[Value] = attrs.Factory(list)
    sizes: list[Value] = attrs.Factory(list)
    ends: dict[Slot, forms.Form] = attrs.Factory(dict)
    added: dict[Slot, Dim] = attrs.Factory(dict)
    """How many items the step appends to each list."""
    tested: Any = True
    """What a `while` loop's test gives after a step."""
    go_on: Any = True

    def param(self, type_: TensorType) -> Value:
        def length(n: Dim) -> Dim:
            if n is UNKNOWN:
                self.sizes.append(Value.length())
            return self.sizes[-1].dim if n is UNKNOWN else n

        self.params.append(Value(type_.map_dims(length)))
        return self.params[-1]


@attrs.define(eq=False)
class Roller:
    loop: Loop
    positions: steps.Steps | None
    holds: Callable[[], Any] = lambda: True
    first: Any = True
    """Whether a `while` loop takes a first step."""
    meeting: joining.Meeting = attrs.field(init=False)
    carried: dict[Slot, forms.Form] = attrs.Factory(dict)
    siblings: packing.Siblings = attrs.Factory(set)
    growth: dict[Slot, Dim | None] = attrs.Factory(dict)
    """For each list that grows: by how many items a step, if always by the same number."""
    origins: dict[Slot, list[tuple[Value, Value]]] = attrs.Factory(dict)
    """Of each value that is carried: its start, and its end in the draft before."""

    def roll(self, may_peel: bool) -> bool:
        """Emit the loop, unless it descends a tree, or `may_peel` a first step of another type."""
        if self.loop.descent:
            return False
        trace = context.current()
        self.meeting, location = joining.Meeting.here(self.loop.site), trace.builder.location
        self._recall()
        for _ in range(MOST_DRAFTS):
            draft = self._draft()
            trace.builder.location = location
            if self._grow_lists(draft):
                continue
            joined = {slot: self._join(slot, end) for slot, end in draft.ends.items()}
            if self._starts_descent(joined):
                return False
            if may_peel and any(self._changes_type(s, joined[s], draft.ends[s]) for s in joined):
                return False
            keys = [{slot: form.key() for slot, form in x.items()} for x in (joined, self.carried)]
            if keys[0] != keys[1]:
                self.carried, self.siblings = joined, set()
                self.origins = {slot: self._origins(slot, draft) for slot in joined}
            elif self._emit(draft):
                return True
        needs.needs_python(
            "the types of this loop's variables keep changing from step to step",
            hint="keep what it computes in arrays",
            sites=[self.loop.site],
        )

    def _recall(self) -> None:
        """Start from what this loop carried before, or nested loops take exponential time."""
        trace = context.current()
        for slot, form in trace.carried.get(self.loop.site, {}).items():
            outer = isinstance(slot, Buffer) and slot.scope in trace.builder.scopes
            if outer or slot in trace.frames[-1].variables:
                now = self._entry(slot)
                if isinstance(now, forms.Leaf) and now.kind != "array":
                    wide = self.meeting.join(now, form if not form.type.rank else now)
                    if isinstance(wide, forms.Leaf):
                        self.carried[slot] = self.meeting.general(wide)

    def _draft(self) -> Draft:
        trace, loop, positions = context.current(), self.loop, self.positions
        counter = (
            For.counter(positions.start, positions.stop, positions.step) if positions else None
        )
        draft = Draft(branches.Arm(self.meeting.start), counter)
        draft.arm.open(trace.frames[-1])
        unpacker = packing.Unpacker(self.meeting, draft.param)
        origins: dict[Value, tuple[Value, Value]] = {}
        for slot, form in self.carried.items():
            earlier, start = len(draft.params), unpacker.make(form)
            origins |= zip(draft.params[earlier:], self.origins.get(slot, ()))
            if not slot.exit_only:
                slot.write(self._counted(slot, start, self._steps_done(draft)))
        unpacker.link(self.siblings)
        bounds = sizes_in(positions.start, positions.stop) if positions else [_value(self.first)]
        for value in [*draft.params, *draft.sizes, *([counter] if counter else [])]:
            trace.sites[value], trace.origins[value] = loop.site, [*bounds, *origins.get(value, ())]
        lengths = {slot: _length(slot.held) for slot in self.growth}
        go_on = Slot(False)

        def body() -> None:
            loop.step(*([positions.item(counter.dim)] if positions and counter else []))
            draft.tested = self.holds()
            go_on.write(draft.tested)

        loop.rolling = True
        draft.arm.exits = blocks.run(body, loop.dead, in_region=True)
        loop.rolling = False
        draft.go_on = go_on.held
        before = trace.journal.logs[-1].before
        changed = [slot for slot, old in before.items() if slot.held is not old]
        for slot in dict.fromkeys([*self.carried, *(changed if draft.arm.exits else ())]):
            if not isinstance(slot, Links) and slot not in loop.dead and slot is not go_on:
                end = slot.read() if draft.arm.exits else ABSENT
                draft.ends[slot] = describing.describe(end, carried=True)
        for slot, length in lengths.items():
            draft.added[slot] = _length(slot.held) - length
        draft.arm.close()
        return draft

    def _origins(self, slot: Slot, draft: Draft) -> list[tuple[Value, Value]]:
        """They tell a value that data decides from one that unrolling would make known."""
        start, end = packing.Packer(self.meeting), packing.Packer(self.meeting)
        with branches.Arm(self.meeting.start).entered():  # It is thrown away.
            start.add(self.carried[slot], self._entry(slot))
            end.add(self.carried[slot], draft.ends[slot])
        return list(zip(start.values, end.values))

    def _steps_done(self, draft: Draft) -> Dim:
        if self.positions is None or draft.counter is None:
            return 0
        return self.positions.step * (draft.counter.dim - self.positions.start)

    def _counted(self, slot: Slot, contents: Any, done: Dim) -> Any:
        """A list that grows evenly has a length that follows from the counter."""
        if (each := self.growth.get(slot)) is None:
            return contents
        return attrs.evolve(contents, count=placeholders.number(_length(slot.held) + each * done))

    def _grow_lists(self, draft: Draft) -> bool:
        """Make rows of the lists that a step appends to. Tells whether anything changed."""
        changed = False
        for slot, end in draft.arm.changes.items():
            if not isinstance(slot, containers.Contents) or not draft.arm.exits:
                continue
            if rows.differ(slot.held, end):
                with draft.arm.entered():
                    items = rows.forms_of(end)
                items = [*rows.forms_of(slot.held), *items]
                item = item_forms.common_form(self.meeting, items, item_forms.data_chooses(items))
                if item is None:
                    needs.needs_python(
                        "this loop changes a list in a way that an array cannot follow",
                        hint=rows.ONE_TYPE,
                        sites=[self.loop.site],
                    )
                added = _length(end) - _length(slot.held)
                slot.write(rows.as_rows(slot.held, item))
            elif type(end) is rows.Rows:
                added = draft.added.get(slot, end.length - slot.held.length)
                if slot in self.growth and self.growth[slot] in (None, self._even(draft, added)):
                    continue
            else:
                continue
            again = slot in self.growth and self.growth[slot] != added
            self.growth[slot] = each = None if again else self._even(draft, added)
            if each is not None and self.positions:
                slot.write(slot.held.reserved(each * self.positions.count))
            self.carried.pop(slot, None)
            changed = True
        if changed:
            # The rows were made ahead of the loop, so the loop begins only now.
            self.meeting, self.siblings = joining.Meeting.here(self.loop.site), set()
        return changed

    def _even(self, draft: Draft, added: Dim) -> Dim | None:
        runs_through = self.positions and list(draft.arm.exits) == [blocks.FALL]
        return (
            added if runs_through and self.meeting.is_outer(added) and at_most(0, added) else None
        )

    def _join(self, slot: Slot, end: forms.Form) -> forms.Form:
        return packing.join_slot(
            self.meeting, slot, self.carried.get(slot) or self._entry(slot), end
        )

    def _entry(self, slot: Slot) -> forms.Form:
        return describing.describe(slot.read(), carried=True)

    def _starts_descent(self, joined: dict[Slot, forms.Form]) -> bool:
        loop = self.loop
        nodes = [x for x, form in joined.items() if _has_choice(form) and trees.is_fork(x.held)]
        if nodes and loop.site not in context.current().plan.wandering:
            loop.descent = trees.Descent.of(loop.site, nodes[0])
        return loop.descent is not None

    def _changes_type(self, slot: Slot, joined: forms.Form, end: forms.Form) -> bool:
        if slot.exit_only or slot.read() is UNSET or choices.may_be_unset(slot.read()):
            return False
        return _has_choice(joined) and not _has_choice(self.meeting.general(end))

    def _emit(self, draft: Draft) -> bool:
        trace, arm, builder = context.current(), draft.arm, context.current().builder
        starts, ends = packing.Packer(self.meeting), packing.Packer(self.meeting)
        for slot, form in self.carried.items():
            starts.add(form, self._entry(slot))
            with builder.inside(arm.scope):
                ends.add(form, draft.ends[slot])
        if not (siblings := starts.siblings() | ends.siblings()) <= self.siblings:
            self.siblings |= siblings
            return False
        jumps = [exit for exit in arm.exits if exit is not blocks.FALL]
        stoppable = bool(jumps) or self.positions is None
        if stoppable:
            draft.params.insert(0, Value(FLAG))
            starts.values.insert(0, _value(self.first))
            ends.values.insert(0, _value(draft.go_on))
        counter = [draft.counter] if draft.counter else []
        body = arm.scope.region([*counter, *draft.params], ends.values, draft.sizes)
        results = builder.emit_all(self._op(body, stoppable), *starts.values)
        self._record(draft, starts.values, ends.values, results)
        unpacker = packing.Unpacker.of(self.meeting, results[stoppable:])
        for slot, form in self.carried.items():
            final = self._counted(slot, unpacker.make(form), self._count())
            slot.write(self._narrowed(final, draft.ends[slot]))
        unpacker.link(self.siblings)
        for variable in filter(arm.changes.__contains__, self.loop.dead):
            variable.write(UNSET)
        # A buffer that stayed alive here would stay linked to the results of all later loops.
        trace.carried[self.loop.site] = weakref.WeakKeyDictionary(
            {s: x for s, x in self.carried.items() if type(x) is forms.Leaf and x.kind != "array"}
        )
        ends_by_itself = self.positions or self.first is not True or draft.tested is not True
        blocks.resume(dict.fromkeys([*([blocks.FALL] if ends_by_itself else []), *jumps]))
        return True

    def _count(self) -> Dim:
        return self.positions.count if self.positions else 0

    def _op(self, body: Region, stoppable: bool) -> Op:
        if (positions := self.positions) is None:
            return While(body)
        return For(body, positions.start, positions.stop, positions.step, stoppable)

    def _narrowed(self, final: Any, end: forms.Form) -> Any:
        """After one step at least, a variable has the type that a step leaves."""
        runs = at_most(1, self._count()) if self.positions else self.first is True
        if not runs or type(final) is not choices.Choice or isinstance(end, forms.OneOf):
            return final
        options = list(map(describing.describe, final._options))
        ((index, _),) = self.meeting.matches([self.meeting.general(x) for x in options], [end])
        return final._options[index] if index < len(options) else final

    def _record(
        self, draft: Draft, starts: list[Value], ends: list[Value], results: tuple[Value, ...]
    ) -> None:
        trace, positions = context.current(), self.positions
        steering = list(sizes_in(positions.start, positions.stop)) if positions else []
        steering += draft.params[:1] if len(draft.arm.exits) > 1 or not positions else []
        for param, start, end, result in zip(draft.params, starts, ends, results):
            for value in (param, result):
                value.name = value.name or end.name or start.name
                trace.sites[value], trace.origins[value] = self.loop.site, [start, end, *steering]


def _length(contents: Any) -> Dim:
    return contents.length if type(contents) is rows.Rows else len(contents)


def _value(flag: Any) -> Value:
    return (flag.sym if isinstance(flag, Placeholder) else fn.lift(flag)).value


def _has_choice(form: forms.Form) -> bool:
    if isinstance(form, forms.Group) and form.varies:
        return any(map(_has_choice, form.items))
    return isinstance(form, forms.OneOf) and form.varies


def roll_for(loop: Loop, positions: steps.Steps, may_peel: bool) -> bool:
    return Roller(loop, positions).roll(may_peel)


def roll_while(loop: Loop, first: Any, holds: Callable[[], Any], may_peel: bool) -> bool:
    return Roller(loop, None, holds, first).roll(may_peel)
