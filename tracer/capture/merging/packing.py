"""Between objects and the values that cross the edge of a region."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import attrs

from ir import functions as fn
from ir.dims import UNKNOWN
from ir.graph import Value
from ir.ops import Slice, Span
from ir.symbolic import Sym
from ir.types import FLAG, SIZE, TensorType
from tracer.capture.attempt import context
from tracer.capture.attempt.journal import Slot
from tracer.capture.flow import choices
from tracer.capture.merging import describing, joining
from tracer.capture.merging.forms import Form, Group, Leaf, OneOf, is_absent
from tracer.capture.values import layout, placeholders
from tracer.capture.values.buffers import Doubt, Memory
from tracer.capture.values.views import View

Siblings = set[tuple[int, int]]
"""Pairs of unpacked objects, by position, that may share memory."""


@attrs.define
class Packer:
    meeting: joining.Meeting
    values: list[Value] = attrs.Factory(list)
    described: list[Form | None] = attrs.Factory(list)

    def add(self, form: Form, given: Form | None) -> None:
        """Pack `given` by `form`; with nothing given, pack values that nothing will read."""
        if not form.varies:
            return
        given = None if given is None or is_absent(given) else given
        if isinstance(form, OneOf):
            self._add_choice(form, given)
            return
        if isinstance(form, Leaf) and form.part:
            zeros = (entry for entry in form.part.index if not isinstance(entry, Span))
            positions = given.positions if isinstance(given, Leaf) else zeros
            self.values += (fn.size(position).value for position in positions)
            return
        if isinstance(form, Leaf):
            value = given.value if isinstance(given, Leaf) else None
            self.values.append(filler(form.type) if value is None else _cast(value, given, form))
        elif isinstance(form, Group):
            items = given.items if isinstance(given, Group) else itertools.repeat(None)
            for item, given_item in zip(form.items, items):
                self.add(item, given_item)
        self.described.append(given)
        for memory, how in form.sharing.items():
            if how is None:
                flag = given.sharing.get(memory) if given else None
                self.values.append(flag if isinstance(flag, Value) else filler(FLAG))

    def _add_choice(self, form: OneOf, given: Form | None) -> None:
        options = joining.options_of(given) if given else ()
        places = [index for index, _ in self.meeting.matches(form.options, options)]
        tag = fn.lift(places[0] if places else 0)
        if isinstance(given, OneOf):
            assert given.tag
            tag = choices.renumbered(Sym(given.tag), places)
        self.values.append(tag.value)
        for index, option in enumerate(form.options):
            self.add(option, dict(zip(places, options)).get(index))

    def siblings(self) -> Siblings:
        owners: dict[Memory, list[int]] = {}
        for index, form in enumerate(self.described):
            if form and form.memory:
                owners.setdefault(form.memory, []).append(index)
        return {
            (min(index, other), max(index, other))
            for index, form in enumerate(self.described)
            for memory in (form.sharing if form else ())
            for other in owners.get(memory, ())
            if other != index
        }


def filler(type_: TensorType) -> Value:
    """Not `zeros`, which makes a new size of a length that it cannot prove to be one."""
    shape = tuple(0 if n is UNKNOWN else n for n in type_.shape)
    return fn.stretch(fn.zeros((), type_.dtype), shape).value


def _cast(value: Value, given: Any, form: Leaf) -> Value:
    return fn.cast(Sym(value, weak=given.kind == "number"), form.type.dtype).value


@attrs.define
class Unpacker:
    meeting: joining.Meeting
    take: Callable[[TensorType], Value]
    """Gives the next value, of about this type."""
    memories: list[Memory | None] = attrs.Factory(list)

    @staticmethod
    def of(meeting: joining.Meeting, values: Iterable[Value]) -> Unpacker:
        remaining: Iterator[Value] = iter(values)
        return Unpacker(meeting, lambda _: next(remaining))

    def make(self, form: Form) -> Any:
        if not form.varies:
            return form.thing
        if isinstance(form, OneOf):
            tag = self.take(SIZE)
            return choices.Choice(tag, tuple(map(self.make, form.options)), self.meeting.doubt)
        if isinstance(form, Leaf) and (part := form.part):
            index = tuple(x if isinstance(x, Span) else self.take(SIZE).dim for x in part.index)
            view = View(part.buffer, form.type, part.strides, (Slice(index),))
            return placeholders.TracedArray(view, form.writable)
        if isinstance(form, Group):
            made = form.make([self.make(item) for item in form.items])
        else:
            assert isinstance(form, Leaf)
            made = of_leaf(form, self.take(form.type))
        self.memories.append(memory := describing.memory_of(made))
        if memory:
            memory.held = form.doubt or memory.held
            for other, how in form.sharing.items():
                memory.link(other, how or self.take(FLAG))
        return made

    def link(self, siblings: Siblings) -> None:
        for first, second in sorted(siblings):
            a, b = self.memories[first], self.memories[second]
            if a and b:
                a.link(b, self.meeting.doubt)


def of_leaf(form: Leaf, value: Value) -> Any:
    if form.kind == "array":
        strides = layout.row_major(value.shape) if form.row_major else None
        return placeholders.TracedArray(View.of(value, strides), form.writable)
    return value if form.kind == "value" else placeholders.OF_KIND[form.kind](Sym(value))


def join_slot(meeting: joining.Meeting, slot: Slot, a: Form, b: Form) -> Form:
    """Like `Meeting.join`, but a memory that is unreadable on one path stays so."""
    if spoilt := [form for form in (a, b) if type(form.thing) is Doubt]:
        return spoilt[0]
    # What goes straight back to Python costs nothing to keep exact.
    trace = context.current()
    exact = trace.live and bool(trace.frames) and slot is trace.frames[0].returned.payload
    return (attrs.evolve(meeting, numbers="stay") if exact else meeting).join(a, b)
