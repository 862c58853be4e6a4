"""Stand-ins that leave the trace: the recipe that makes a real object of each at run time."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Container, Iterator
from operator import itemgetter, methodcaller
from types import FunctionType, MethodType
from typing import Any

import attrs
import numpy as np

from ir.dims import evaluate_dim
from ir.graph import Value
from ir.ops import ArgSort, Cast, Elementwise, Op, Reshape, Select, Slice, Sort, Transpose
from ir.ops.indexing import subscript
from ir.types import Array
from tracer.capture.attempt import context
from tracer.capture.flow import choices, errors, steps
from tracer.capture.merging import forms
from tracer.capture.objects import (
    containers,
    foreign,
    functions,
    hooked,
    libraries,
    mappings,
    proxies,
    rows,
)
from tracer.capture.runtime.missing import UNSET
from tracer.capture.runtime.recipes import Apply, Found, Once, Recipe, Result, Run, as_scalar, pack
from tracer.capture.runtime.sources import Source
from tracer.capture.values import layout, placeholders, text
from tracer.capture.values.base import StandIn
from tracer.capture.values.buffers import Buffer
from tracer.capture.values.views import View


@attrs.define
class Writer:
    """Writes recipes, and notes the values that they need."""

    copies: bool
    """Whether arrays are copies of their present contents, or else the views that NumPy has."""
    values: list[Value] = attrs.Factory(list)
    """What the recipes need, in the order of `Run.arrays`."""
    scalars: list[int] = attrs.Factory(list)
    """Those of the values that may as well be NumPy scalars."""
    known: dict[int, tuple[Any, Recipe]] = attrs.Factory(dict)
    of_buffer: Callable[[Buffer], Recipe] | None = None
    """In place of the usual recipe for the memory behind an array."""
    views: dict[Buffer, list[View]] = attrs.Factory(dict)
    """Those that leave, of each buffer."""
    detached: Container[Buffer] = ()
    """The buffers whose one view leaves as an array of its own."""

    def parts_of_sorts(self) -> set[Buffer]:
        """The sorted arrays of which only one slice leaves, so that the rest needs no order."""
        each = self.views.items()
        return {buffer for buffer, (view, *others) in each if not others and _is_part_of_sort(view)}

    def of(self, thing: Any) -> Recipe:
        kind = type(thing)
        if kind in _by_value():
            return _by_value()[kind](self, thing)
        if issubclass(kind, tuple):
            items = Apply(pack, list(map(self.of, thing)))
            return items if kind is tuple else Apply(tuple.__new__, [Found(kind), items])
        if kind not in _by_identity():
            return self._constant(thing)
        if id(thing) not in self.known:
            self.known[id(thing)] = (thing, once := Once(Found(None)))  # It may hold itself.
            once.recipe = _by_identity()[kind](self, thing, once)
        return self.known[id(thing)][1]

    def value(self, value: Value) -> Recipe:
        self.values.append(value)
        return Result(len(self.values) - 1)

    def _constant(self, thing: Any) -> Recipe:
        if errors.is_deferred(thing):
            return self.of(errors.when_needed(thing))
        if isinstance(thing, choices.Lost):
            choices.use_lost(thing)
        local = type(thing) is FunctionType and functions.is_traced(thing)
        if local or isinstance(thing, StandIn | MethodType | collections.abc.Iterator):
            context.refuse(
                f"a {thing.__class__.__name__} made while tracing cannot leave the function",
                hint="give arrays, numbers, or containers and objects that hold them",
            )
        return Apply(thing.copy, ()) if type(thing) is np.ndarray else Found(thing)

    def fetch(self, source: Source, now: Any) -> Recipe:
        """The user's own object."""
        return Found(source if context.current().live else now)

    def _scalar(self, thing: placeholders.TracedValue) -> Recipe:
        self.scalars.append(len(self.values))
        is_weak = type(thing) is placeholders.TracedNumber
        convert = type(thing.value.dtype.type().item()) if is_weak else as_scalar
        return Apply(convert, [self.value(thing.value)])

    def _array(self, thing: placeholders.TracedArray, _: Once) -> Recipe:
        view, captured = thing._view, thing._view.buffer.captured
        if self.copies or view.buffer in self.detached:
            return Apply(np.asarray, [self.value(thing.sym.value)])
        self.views.setdefault(view.buffer, []).append(view)
        if not (self.of_buffer or id(view.buffer) in self.known) and _is_turned(view):
            turned = Apply(np.ndarray.transpose, [self.value(view.read().T.value)])
            self.known[id(view.buffer)] = view.buffer, Once(turned)
        recipe = self.of(view.buffer)
        for op in view.ops:
            recipe = self._viewed(op, recipe)
        is_another_object = captured and not view.ops and captured.whole is not thing
        return Apply(itemgetter(...), [recipe]) if is_another_object else recipe

    def _buffer(self, buffer: Buffer, _: Once) -> Recipe:
        if buffer.captured:
            return self.fetch(buffer.captured.source, buffer.captured.array)
        if self.of_buffer:
            return self.of_buffer(buffer)
        recipe = self.value(buffer.load())
        for other, shared in reversed(buffer.linked().items()):
            if isinstance(shared, Value) and (other.captured or id(other) in self.known):
                recipe = Apply(_either, [self.value(shared), self.of(other), recipe])
        return buffer.original.recipe_in(self, recipe) if buffer.original else recipe

    def _viewed(self, op: Op, whole: Recipe) -> Recipe:
        def view(array: Array, *lengths: Array) -> Any:
            now = dict(zip(op.sizes, lengths))
            sized = op.map_dims(lambda dim: evaluate_dim(dim, now)) if now else op
            return np.asarray(sized.evaluate(array))

        if not op.sizes and (method := _as_method(op)):
            return Apply(np.asarray, [Apply(method, [whole])])
        return Apply(view, [whole, *map(self.value, op.sizes)])

    def _slice(self, thing: slice) -> Recipe:
        return Apply(slice, list(map(self.of, (thing.start, thing.stop, thing.step))))

    def _text(self, thing: text.Text) -> Recipe:
        function, args, kwargs = thing.function, self.of(thing.args), self.of(thing.kwargs)
        return lambda run: function(*args(run), **kwargs(run))

    def _dict_view(self, thing: Any) -> Recipe:
        return Apply(methodcaller(mappings.VIEWS[type(thing)]), [self.of(thing._mapping)])

    def _choice(self, thing: choices.Choice) -> Recipe:
        tag, options = self.value(thing._tag), list(map(self.of, thing._options))
        return lambda run: options[tag(run)](run)

    def _range(self, thing: steps.Range) -> Recipe:
        return Apply(range, list(map(self.of, (thing.start, thing.stop, thing.step))))

    def _foreign(self, thing: foreign.Foreign) -> Recipe:
        home, example = thing._home, thing._example
        if self.copies or not isinstance(home, Source):
            thing._holdings.require_current(thing.__class__)
        if isinstance(home, Source):
            is_data = libraries.library_of(type(example)) == "scipy" and not hasattr(example, "rvs")
            is_snapshot = is_data and not context.current().live
            return self.fetch(home, foreign.copied(example) if is_snapshot else example)
        return (lambda _: home.made) if home else lambda _: foreign.copied(example)

    def _real_container(self, thing: Any, _: Once) -> Recipe:
        items = self.of(tuple(thing.items() if type(thing) is dict else thing))
        limit = [Found(thing.maxlen)] if type(thing) is collections.deque else []
        return Apply(type(thing), [items, *limit])

    def _rows(self, thing: rows.Rows) -> Recipe:
        columns = (self.value(column.value) for column in thing.filled())
        return self._items(thing.item, columns, self.of(thing.count))

    def _items(self, form: forms.Form, columns: Iterator[Recipe], count: Recipe) -> Recipe:
        """The list that some rows make."""
        if not form.varies:
            return Apply(lambda item, count: [item] * count, [self.of(form.thing), count])
        if isinstance(form, forms.Group):
            parts = [self._items(item, columns, count) for item in form.items]
            return Apply(
                lambda n, *lists: [form.real(x) for _, *x in zip(range(n), *lists)], [count, *parts]
            )
        column = next(columns)
        if isinstance(form, forms.OneOf):
            options = [self._items(option, columns, count) for option in form.options]
            return Apply(lambda *lists: [x[tag] for tag, *x in zip(*lists)], [column, *options])
        assert isinstance(form, forms.Leaf)
        return Apply(
            np.ndarray.tolist if form.kind == "number" else list, [Apply(np.array, [column])]
        )

    def _captured(self, thing: Any) -> Recipe | None:
        """The user's object, where `thing` stands for one."""
        trace = context.current()
        for real, stand_in, source in trace.shadows.values():
            if stand_in is thing:
                if self.copies and type(thing) is proxies.Proxy and trace.has_changed_outside():
                    context.refuse(
                        f"{source} is handed to Python while the function's stores are pending",
                        hint="pass the arrays and numbers that it holds",
                    )
                return self.fetch(source, real)
        return None

    def _container(self, thing: containers.Container, _: Once) -> Recipe:
        if not self.copies and (captured := self._captured(thing)):
            return captured
        items = self.of(thing._held())
        if issubclass(thing.__class__, collections.deque):  # Its rows give a list.
            return Apply(collections.deque, [items, Found(thing.maxlen)])
        return items

    def _mapping(self, thing: mappings.TracedDict, _: Once) -> Recipe:
        if not self.copies and (captured := self._captured(thing)):
            return captured
        pairs, kind = self.of(tuple(thing._entries.items().items())), thing.__class__
        factory = [self.of(thing._factory)] if kind is collections.defaultdict else []
        kind = kind if kind.__module__ == "collections" else dict
        return Apply(kind, [*factory, Apply(_present, [pairs])])

    def _object(self, thing: proxies.Proxy, once: Once) -> Recipe:
        if captured := self._captured(thing):
            return captured
        kind, pairs = thing.__class__, self.of(tuple(proxies.attributes_of(thing).items()))

        def make(run: Run) -> Any:
            run.made[once] = made = kind.__new__(kind)  # Its attributes may lead back to it.
            return proxies.filled(made, _present(pairs(run)))

        return make


def _is_turned(view: View) -> bool:
    """Whether it is the column-major result of a ufunc, which is best computed as its transpose."""
    if view.ops or not _is_own_result_of(view.buffer, Elementwise, Cast, Select):
        return False
    shape = view.shape
    orders = (layout.column_major(shape), layout.row_major(shape))
    by_columns, by_rows = (layout.is_like(shape, view.strides, order) for order in orders)
    return by_columns and not by_rows


def _is_part_of_sort(view: View) -> bool:
    is_sliced = bool(view.ops) and all(isinstance(op, Slice) for op in view.ops)
    return is_sliced and _is_own_result_of(view.buffer, Sort, ArgSort)


def _is_own_result_of(buffer: Buffer, *kinds: type[Op]) -> bool:
    is_shared = buffer.captured or buffer.original or buffer.linked()
    return not is_shared and isinstance(buffer.load().op, kinds)


def _as_method(op: Op) -> Callable[[Array], Any] | None:
    """What takes a view of fixed lengths with no frame of Python's."""
    match op:
        case Slice(index):
            return itemgetter((*subscript(index), ...))
        case Reshape(shape):
            return methodcaller("reshape", shape)
        case Transpose(perm):
            return methodcaller("transpose", perm)
    return None


def _either(condition: Array, then: Any, otherwise: Any) -> Any:
    return then if condition else otherwise


def _present(pairs: Any) -> dict[Any, Any]:
    return {key: value for key, value in pairs if value is not UNSET}


@functools.cache
def _by_value() -> dict[type, Callable[[Writer, Any], Recipe]]:
    return {
        placeholders.TracedScalar: Writer._scalar,
        placeholders.TracedNumber: Writer._scalar,
        slice: Writer._slice,
        **dict.fromkeys(mappings.VIEWS, Writer._dict_view),
        text.Text: Writer._text,
        choices.Choice: Writer._choice,
        steps.Range: Writer._range,
        foreign.Foreign: Writer._foreign,
        rows.Rows: Writer._rows,
        hooked.Hooked: lambda writer, thing: writer.of(hooked.unhooked(thing)),
    }


@functools.cache
def _by_identity() -> dict[type, Callable[[Writer, Any, Once], Recipe]]:
    return {
        placeholders.TracedArray: Writer._array,
        Buffer: Writer._buffer,
        containers.Container: Writer._container,
        mappings.TracedDict: Writer._mapping,
        proxies.Proxy: Writer._object,
        **dict.fromkeys((list, dict, set, collections.deque), Writer._real_container),
    }
