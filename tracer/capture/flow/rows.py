"""A list that grows in a loop or under a branch: a count, and an array for each leaf of its items."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from ir import functions as fn
from ir.bounds import at_most
from ir.dims import UNKNOWN, Dim
from ir.ops import Pad, Slice, Span, Update
from ir.symbolic import Sym, emit
from ir.types import TensorType
from tracer.capture import context, needs
from tracer.capture.flow import describing, forms, joining, packing
from tracer.capture.values import placeholders
from tracer.capture.values.base import Placeholder
from tracer.capture.values.buffers import Doubt, Memory

_ONE_TYPE = "append items of one type and shape only, or write them into an array"


@attrs.frozen(eq=False)
class Rows:
    item: forms.Form
    count: Any
    columns: tuple[placeholders.TracedArray, ...]
    """Longer than `count`, where there is room for more."""

    @staticmethod
    def of_array(array: Sym, kind: str) -> Rows:
        item = forms.Leaf(kind=kind, type=TensorType(array.dtype, array.shape[1:]))
        return Rows(item, placeholders.number(array.shape[0]), (placeholders.new_array(array),))

    def remade(self, parts: list[Any]) -> Rows:
        return Rows(self.item, parts[0], tuple(parts[1:]))

    @property
    def length(self) -> Dim:
        return fn.as_dim(self.count.sym if isinstance(self.count, Placeholder) else self.count)

    @property
    def holds_leaves(self) -> bool:
        return isinstance(self.item, forms.Leaf)

    def _filled(self) -> list[Sym]:
        return [_rows(column.sym, Span(0, self.length)) for column in self.columns]

    def as_array(self) -> placeholders.TracedArray:
        return placeholders.new_array(self._filled()[0])

    def at(self, position: Dim) -> Any:
        return self._item([_rows(column.sym, position) for column in self.columns])

    def _item(self, values: list[Sym]) -> Any:
        unpacker = packing.Unpacker.of(joining.Meeting.here(), (x.value for x in values))
        item = unpacker.make(self.item)
        for memory in filter(None, unpacker.memories):
            for column in self.columns:
                memory.may_share(column.view.buffer)
        return item

    def __getitem__(self, index: Any) -> Any:
        picked = [placeholders.new_array(column)[index] for column in self._filled()]
        values = [x.sym if isinstance(x, Placeholder) else fn.lift(x) for x in picked]
        if type(index) is not slice:
            return self._item(values)
        count = placeholders.number(values[0].shape[0])
        return self._with(count, values, ())

    def expanded(self) -> list[Any]:
        return [self.at(position) for position in range(operator.index(self.count))]

    def _with(self, count: Any, columns: Iterable[Sym], added: Iterable[Memory]) -> Rows:
        made = Rows(self.item, count, tuple(map(placeholders.new_array, columns)))
        # Python's list would hold the arrays themselves, and see later writes to them.
        shared = {memory: None for old in self.columns for memory in old.view.buffer.linked()}
        doubt = Doubt(context.current().builder.location, _innermost_loop())
        for column in made.columns:
            for memory in {**shared, **dict.fromkeys(added)}:
                column.view.buffer.link(memory, doubt)
        return made

    def reserved(self, capacity: Dim) -> Rows:
        """With room for `capacity` items in all."""
        return self._with(self.count, (_grown(x.sym, capacity) for x in self.columns), ())

    def appended(self, thing: Any) -> Rows:
        meeting, given = joining.Meeting.here(), describing.describe(thing)
        if (item := item_form(meeting, [self.item, given])) is None:
            needs.needs_python("a list that grows on data gets items that differ", _ONE_TYPE)
        rows, packer, length = as_rows(self, item), packing.Packer(meeting), self.length
        packer.add(item, given)
        columns = [
            emit(Update(_index(column.sym, length)), _with_room(column.sym, length), Sym(value))
            for column, value in zip(rows.columns, packer.values)
        ]
        return rows._with(placeholders.number(length + 1), columns, _memories(packer))


def _innermost_loop() -> Any:
    return next((loop.site for loop in reversed(context.current().loops) if loop.rolling), None)


def _memories(packer: packing.Packer) -> list[Memory]:
    return [memory for form in packer.described if form for memory in form.sharing]


def _index(column: Sym, first: Dim | Span) -> tuple[Dim | Span, ...]:
    return (first, *(Span(0, n) for n in column.shape[1:]))


def _rows(column: Sym, first: Dim | Span) -> Sym:
    whole = first == Span(0, column.shape[0])
    return column if whole else emit(Slice(_index(column, first)), column)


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


def item_form(meeting: joining.Meeting, items: Sequence[forms.Form]) -> forms.Form | None:
    """The one form of all these items, if they have one of fixed shapes."""
    joined = items[0]
    for item in items:
        joined = meeting.join(meeting.general(joined), item)
    return _bare(joined) if joined.varies else None


def _bare(form: forms.Form) -> forms.Form | None:
    if isinstance(form, forms.Group):
        items = [item for item in map(_bare, form.items) if item]
        whole = len(items) == len(form.items) and not form.doubt
        return attrs.evolve(form, items=tuple(items), sharing={}) if whole else None
    if isinstance(form, forms.Leaf):
        fixed = not any(n is UNKNOWN for n in form.type.shape) and not form.doubt
        return attrs.evolve(form, sharing={}) if fixed else None
    return None if form.varies else form


def _leaves(form: forms.Form) -> list[forms.Leaf]:
    if isinstance(form, forms.Group):
        return [leaf for item in form.items for leaf in _leaves(item)]
    return [form] if isinstance(form, forms.Leaf) else []


def is_small(item: forms.Form) -> bool:
    return not any(leaf.type.rank for leaf in _leaves(item))


def item_forms(contents: Any) -> list[forms.Form]:
    return (
        [contents.item] if isinstance(contents, Rows) else list(map(describing.describe, contents))
    )


def as_rows(contents: Any, item: forms.Form) -> Rows:
    """A list, or rows of a narrower form, as rows of the form `item`."""
    types = [leaf.type for leaf in _leaves(item)]
    if isinstance(contents, Rows):
        if contents.item.key() == item.key():
            return contents
        cast = (column.sym.astype(type_.dtype) for column, type_ in zip(contents.columns, types))
        return attrs.evolve(contents, item=item)._with(contents.count, cast, ())
    packer = packing.Packer(joining.Meeting.here())
    for thing in contents:
        packer.add(item, describing.describe(thing))
    columns = [
        fn.stack([Sym(value) for value in packer.values[index :: len(types)]])
        if contents
        else fn.zeros((0, *type_.shape), type_.dtype)
        for index, type_ in enumerate(types)
    ]
    return Rows(item, 0, ())._with(len(contents), columns, _memories(packer))


def differ(a: Any, b: Any) -> bool:
    """Whether two states of a list can meet only as rows of one form."""
    if not all(type(contents) in (list, Rows) for contents in (a, b)):
        return False
    if type(a) is type(b):
        return len(a) != len(b) if type(a) is list else a.item.key() != b.item.key()
    return True
