"""A list whose length or order depends on data: a count, and an array for each leaf of an item."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

from ir import functions as fn
from ir.bounds import at_most
from ir.dims import Dim
from ir.functions import axes
from ir.functions.scalars import if_negative
from ir.known import known
from ir.ops import Pad, Span
from ir.symbolic import Sym, emit
from ir.types import TensorType
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.plan import Site
from tracer.capture.calls import numpy_calls
from tracer.capture.flow import choices
from tracer.capture.merging import describing, forms, item_forms, joining, packing
from tracer.capture.values import placeholders
from tracer.capture.values.base import Placeholder
from tracer.capture.values.buffers import Doubt, Memory

ONE_TYPE = "append items of one type and shape only, or write them into an array"


@attrs.frozen(eq=False)
class Rows:
    """Never changed: each method that changes a list gives new rows."""

    item: forms.Form
    count: Any
    columns: tuple[placeholders.TracedArray, ...]
    """There may be unused rows before and after those of the items."""
    first: Any = 0
    loop: Site | None = None
    """The loop that made it rows, to be unrolled if its items must be separate objects."""

    @staticmethod
    def of_array(array: Sym, kind: str) -> Rows:
        item = forms.Leaf(kind=kind, type=TensorType(array.dtype, array.shape[1:]))
        return Rows(item, placeholders.number(array.shape[0]), (placeholders.new_array(array),))

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.count, self.first, *self.columns

    def remade(self, parts: list[Any]) -> Rows:
        return Rows(self.item, parts[0], tuple(parts[2:]), parts[1], self.loop)

    @property
    def length(self) -> Dim:
        return placeholders.as_dim(self.count)

    @property
    def start(self) -> Dim:
        return placeholders.as_dim(self.first)

    @property
    def holds_leaves(self) -> bool:
        return isinstance(self.item, forms.Leaf)

    @property
    def is_optional(self) -> bool:
        """Whether an item has choices, each of them between `None` and something else."""
        each = [{id(x.thing) for x in form.options} for form in item_forms.choices_in(self.item)]
        return bool(each) and all(things == {id(None), id(forms.VARIES)} for things in each)

    def filled(self) -> list[Sym]:
        return [_rows(column.sym, Span(self.start, self.length)) for column in self.columns]

    def as_array(self) -> Sym | None:
        """What `np.array` makes of it, if its items are numbers, arrays, or records of those."""
        if self.holds_leaves:
            return self.filled()[0]
        return fn.stack(self.filled(), 1) if item_forms.is_record(self.item) else None

    def present(self) -> Rows:
        """Without `None` as an option, after a check that no item has one."""
        kept: list[Sym] = []

        def strip(form: forms.Form, columns: Iterator[Sym]) -> forms.Form:
            if isinstance(form, forms.Group):
                return attrs.evolve(form, items=tuple(strip(x, columns) for x in form.items))
            if isinstance(form, forms.OneOf):
                (index,) = (i for i, option in enumerate(form.options) if option.varies)
                choices.require_present((next(columns) == index).all())
                return strip(form.options[index], columns)
            kept.extend(next(columns) for _ in item_forms.columns_of(form))
            return form

        item = strip(self.item, iter(self.filled()))
        return attrs.evolve(self, item=item)._with(kept, self.length, 0)

    def at(self, position: Dim) -> Any:
        values = (_rows(column.sym, self.start + position).value for column in self.columns)
        unpacker = packing.Unpacker.of(joining.Meeting.here(), values)
        item = unpacker.make(self.item)
        for memory in filter(None, unpacker.memories):
            for column in self.columns:
                memory.may_share(column._view.buffer, self.loop)
        return item

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not slice:
            return self.at(position(index, self.length))
        picked = [column[numpy_calls.symbolic(index)] for column in self.filled()]
        return self._with(picked, picked[0].shape[0], 0)

    def expanded(self) -> list[Any]:
        return [self.at(position) for position in range(operator.index(self.count))]

    def _with(
        self, columns: Iterable[Sym], length: Dim, start: Dim, added: Iterable[Memory] = ()
    ) -> Rows:
        count, first = placeholders.number(length), placeholders.number(start)
        made = Rows(self.item, count, tuple(map(placeholders.new_array, columns)), first, self.loop)
        # Python's list would hold the arrays themselves, and see later writes to them.
        shared = [memory for old in self.columns for memory in old._view.buffer.linked()]
        doubt = Doubt(context.current().builder.location, self.loop)
        for column in made.columns:
            for memory in dict.fromkeys([*shared, *added]):
                column._view.buffer.link(memory, doubt)
        return made

    def reserved(self, more: Dim) -> Rows:
        """With room to append `more` items."""
        columns = (_grown(x.sym, self.start + self.length + more) for x in self.columns)
        return self._with(columns, self.length, self.start)

    def replaced(self, position: Dim, thing: Any) -> Rows:
        """With `thing` at a position, which may be the one after the last."""
        given = describing.describe(choices.split(thing, lambda option: option))  # Alike ones join.
        meeting = joining.Meeting.here()
        if (item := item_forms.common_form(meeting, [self.item, given], may_choose=True)) is None:
            needs.needs_python("a list that changes with the data gets items that differ", ONE_TYPE)
        rows, packer, row = as_rows(self, item), _packer(), self.start + position
        packer.add(item, given)
        grows = position == self.length
        columns = [
            axes.put(_with_room(x.sym, row) if grows else x.sym, 0, row, Sym(value))
            for x, value in zip(rows.columns, packer.values)
        ]
        return rows._with(columns, self.length + grows, self.start, _memories(packer))

    def inserted(self, index: Any, thing: Any) -> Rows:
        rows, position = self.replaced(self.length, thing), self[:index].length
        parts = (Span(0, position), Span(self.length, 1), Span(position, self.length - position))
        columns = (fn.concatenate([_rows(x, part) for part in parts]) for x in rows.filled())
        return rows._with(columns, rows.length, 0)

    def without(self, position: Dim) -> Rows:
        length, number = self.length - 1, placeholders.number
        if position in (0, length):
            return attrs.evolve(
                self, count=number(length), first=number(self.start + (position != length))
            )
        parts = (Span(0, position), Span(position + 1, length - position))
        return self._with(
            (fn.concatenate([_rows(x, part) for part in parts]) for x in self.filled()), length, 0
        )


def position(index: Any, length: Dim, message: str = "list index out of range") -> Dim:
    """An index as Python takes it, checked and counted from the start."""
    given = placeholders.as_dim(index)
    found = if_negative(given, given + length, given)
    fn.require((fn.size(found) >= 0) & (fn.size(found) < fn.size(length)), "IndexError", message)
    return found


def _memories(packer: packing.Packer) -> list[Memory]:
    return [memory for form in packer.described if form for memory in form.sharing]


def _rows(column: Sym, first: Dim | Span) -> Sym:
    whole = first == Span(0, column.shape[0])
    return column if whole else axes.at(column, 0, first)


def _grown(column: Sym, capacity: Dim) -> Sym:
    have, rest = column.shape[0], column.shape[1:]
    if at_most(capacity, have):
        return column
    if have == 0:
        return fn.zeros((capacity, *rest), column.dtype)
    more = fn.dim_of("maximum", capacity - have, 0)
    pad = Pad((0,) * column.ndim, (more, *(0 for _ in rest)))
    return emit(pad, column, fn.cast(0, column.dtype))


def _with_room(column: Sym, position: Dim) -> Sym:
    have = column.shape[0]
    if at_most(position + 1, have):
        return column
    # Doubling keeps the copying linear in the number of items.
    full = fn.size(position) >= fn.size(have)
    return fn.cond(full, lambda: [_grown(column, 2 * have + 1)], lambda: [column])[0]


def _packer() -> packing.Packer:
    return packing.Packer(attrs.evolve(joining.Meeting.here(), numbers="stack"))


def for_index(items: Any, index: Any, *added: Any) -> Rows | None:
    """A real list or tuple as rows, if the index is traced and that is the best way to use it."""
    if (
        type(items) is Rows
        or not isinstance(index, Placeholder)
        or known(index.sym.value) is not None
    ):
        return None
    context.locate()
    item = item_forms.common_form(joining.Meeting.here(), forms_of([*items, *added]))
    # Stacking would copy arrays and objects. A few are chosen among, or their loop is unrolled.
    worth_copying = len(items) > choices.MOST_OPTIONS and needs.causes_of([index.sym.value]).data
    return (
        as_rows(items, item) if item and (item_forms.is_immutable(item) or worth_copying) else None
    )


def forms_of(contents: Any) -> list[forms.Form]:
    return (
        [contents.item] if isinstance(contents, Rows) else list(map(describing.describe, contents))
    )


def as_rows(contents: Any, item: forms.Form, site: Site | None = None) -> Rows:
    """A list, or rows of a narrower form, as rows of the form `item`."""
    types, packer = [leaf.type for leaf in item_forms.columns_of(item)], _packer()
    if isinstance(contents, Rows):
        if contents.item.key() == item.key():
            return contents
        packer.add(
            item, item_forms.with_columns(contents.item, (x.sym.value for x in contents.columns))
        )
        room = contents.columns[0].sym.shape[0]
        wide = (fn.stretch(Sym(x), (room, *type_.shape)) for x, type_ in zip(packer.values, types))
        return attrs.evolve(contents, item=item)._with(wide, contents.length, contents.start)
    for thing in contents:
        packer.add(item, describing.describe(thing))
    columns = [
        fn.stack([Sym(value) for value in packer.values[index :: len(types)]])
        if contents
        else fn.zeros((0, *type_.shape), type_.dtype)
        for index, type_ in enumerate(types)
    ]
    loops = context.current().loops
    return Rows(item, 0, (), 0, site or (loops[-1].site if loops else None))._with(
        columns, len(contents), 0, _memories(packer)
    )


def differ(a: Any, b: Any) -> bool:
    """Whether two states of a list can meet only as rows of one form."""
    if not all(type(contents) in (list, collections.deque, Rows) for contents in (a, b)):
        return False
    if type(a) is type(b):
        return a.item.key() != b.item.key() if type(a) is Rows else len(a) != len(b)
    return True
