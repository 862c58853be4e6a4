"""The stand-in for a list, a deque or a set."""

from __future__ import annotations

import collections
import copy
import functools
import operator
from collections.abc import Callable, Iterator, MutableSequence
from typing import Any

import numpy as np

from ir import functions as fn
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import BEFORE_TRACING, Slot
from tracer.capture.calls import dispatch, lists, protocols
from tracer.capture.flow import branches, choices
from tracer.capture.objects import inputs, owning, proxies, rows, shadows
from tracer.capture.prelude import sequences
from tracer.capture.runtime.sources import Source
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    BINARY_METHODS,
    ITEM_METHODS,
    Opens,
    forwards,
    is_plain,
)
from tracer.capture.values.buffers import Memory

LONG = 16
"""From this length, a captured list of numbers is one input rather than many."""

_BASES = (list, set, collections.deque)
_MUTATORS = frozenset({
    "extendleft", "remove", "rotate", "add", "discard", "update", "difference_update",
    "intersection_update", "symmetric_difference_update",
    "__imul__", "__ior__", "__iand__", "__isub__", "__ixor__",
})  # fmt: skip
"""Besides those that have methods here."""


class Contents(Slot):
    """Holds a real container of stand-ins, or `Rows` once data decides what is where."""

    def differs_from(self, first: Any) -> bool:
        if type(self.held) is not type(first) or type(first) is rows.Rows:
            return self.held is not first
        return len(self.held) != len(first) or any(map(operator.is_not, self.held, first))


def _by_real_container(self: Container, name: str, *args: Any, **kwargs: Any) -> Any:
    if not hasattr(self._kind, name):
        if name in BINARY_METHODS:
            return NotImplemented
        raise TypeError(f"'{self._kind.__name__}' object does not support {name}")
    items = self._edit() if name in _MUTATORS else self._items()
    if name in BINARY_METHODS:
        args = tuple(x._items() if type(x) is Container else x for x in args)
    result = getattr(items, name)(*args, **kwargs)
    return self if result is items else owning.own(result)


@forwards(_by_real_container, *BINARY_METHODS, *ITEM_METHODS, "__reversed__")
class Container(Opens):
    __slots__ = ("_contents", "_kind", "_memory", "_unread", "maxlen")

    def __init__(self, kind: type, contents: Any, born: int | None = None) -> None:
        self._kind, self._contents, self._memory = kind, Contents(contents, born), Memory(born=born)
        self.maxlen = contents.maxlen if type(contents) is collections.deque else None
        self._unread: tuple[Any, Source] | None = None
        """A captured container that has at most been appended to. Only those items are held."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    __hash__ = None  # type: ignore[assignment]

    def _like(self, contents: Any) -> Container:
        made = Container(self._kind, contents)
        made.maxlen = self.maxlen
        return made

    def _mapped(self, change: Callable[[Any], Any]) -> Container:
        items = map(change, self._items())
        base = _base(self._kind)
        return self._like(base(items, self.maxlen) if base is collections.deque else base(items))

    def _twin(self, contents: Any) -> Container:
        """The same items in another form. A write to it leaves this one unreadable."""
        (made := self._like(contents))._memory.may_share(self._memory)
        return made

    def _held(self) -> Any:
        self._memory.load()
        if self._unread:
            _read(self, *self._unread)
        return self._checked()

    def _checked(self) -> Any:
        if type(held := self._contents.held) not in (*_BASES, rows.Rows):
            message = f"what this {self._kind.__name__} holds depends on data"
            needs.needs_python(message, rows.ONE_TYPE, filter(None, [held._doubt.loop]))
        return held

    def _rows(self, index: Any = None, *added: Any) -> rows.Rows | None:
        """The contents, if they are rows or must be for this index."""
        context.locate()
        held = self._held()
        return held if type(held) is rows.Rows else rows.for_index(held, index, *added)

    def _items(self) -> Any:
        if type(held := self._held()) is not rows.Rows:
            return held
        items = held.expanded()
        return items if issubclass(self._kind, list) else collections.deque(items, self.maxlen)

    def _edit(self, items: Any = None) -> Any:
        items = self._items() if items is None else items
        if context.current().journal.is_untouched(self._contents):
            items = copy.copy(items)
        self._write(items)
        return items

    def _write(self, contents: Any) -> None:
        self._memory.spoil_others()
        self._contents.write(contents)

    def opened(self) -> Any:
        if (held := self._rows()) and (array := held.as_array()) is not None:
            return placeholders.new_array(array)
        return items if isinstance(items := self._items(), set) else list(items)

    def append(self, item: Any) -> None:
        held = self._checked() if self._kind is list else self._held()
        if type(held) is not rows.Rows:
            self._edit(held).append(item)
            return
        context.locate()
        self._write(held.replaced(held.length, item))
        if self.maxlen is not None:
            branches.branch(self.__len__() > self.maxlen, self.popleft, lambda: None)

    def insert(self, index: Any, item: Any) -> None:
        if self.maxlen is not None:
            room = fn.size(placeholders.as_dim(self.__len__())) < self.maxlen
            fn.require(room, "IndexError", "deque already at its maximum size")
        if held := self._rows(index, item):
            self._write(held.inserted(index, item))
        else:
            self._edit().insert(index, item)

    def appendleft(self, item: Any) -> None:
        if self.maxlen is not None:
            branches.branch(self.__len__() == self.maxlen, self.pop, lambda: None)
        self.insert(0, item)

    def pop(self, *index: Any) -> Any:
        if not (held := self._rows(*index)):
            return self._edit().pop(*index)
        position = rows.position(index[0] if index else -1, held.length, "pop index out of range")
        self._write(held.without(position))
        return held.at(position)

    def popleft(self) -> Any:
        return self.pop(0) if self._rows() else self._edit().popleft()

    def extend(self, items: Any) -> None:
        items = self.copy() if choices.narrowed(items) is self else items
        dispatch.call(sequences.extend, (self, items), {})

    def __iadd__(self, items: Any) -> Container:
        self.extend(items)
        return self

    def __add__(self, other: Any) -> Any:
        return self.copy().__iadd__(other) if isinstance(other, self._kind) else NotImplemented

    def copy(self) -> Container:
        return self._like(copy.copy(self._held()))

    def clear(self) -> None:
        if held := self._rows():
            self._write(held[:0])
        else:
            self._edit().clear()

    def reverse(self) -> None:
        if held := self._rows():
            self._write(held[::-1])
        else:
            self._edit().reverse()

    def sort(self, **options: Any) -> None:
        self._write(lists.sorted_(self, **options)._held())

    def __len__(self) -> Any:
        held = self._held()
        return held.count if type(held) is rows.Rows else len(held)

    def __bool__(self) -> bool:
        return bool(self.__len__() > 0)

    def __getitem__(self, index: Any) -> Any:
        item = protocols.item_of(self._held(), index)
        return Container(list, item) if type(index) is slice else item

    def __setitem__(self, index: Any, item: Any) -> None:
        if type(index) is not slice and (held := self._rows(index, item)):
            self._write(held.replaced(rows.position(index, held.length), item))
        elif (positions := choices.among(range(len(self._items())), index)) is not None:
            if not choices.is_same(item, self[index]):  # It is, at the end of `x[i] += y`.
                item = choices.merged(item)
                choices.split(positions, lambda position: self.__setitem__(position, item))
        else:
            self._edit()[index] = item

    def __delitem__(self, index: Any) -> None:
        if type(index) is not slice and self._rows(index):
            self.pop(index)
        else:
            del self._edit()[index]

    def __contains__(self, item: Any) -> Any:
        if self._rows():
            return dispatch.call(sequences.contains, (self, item), {})
        return protocols.contains(self._items(), item)

    def __iter__(self) -> Iterator[Any]:
        if self._kind is not list or self._rows():
            return iter(tuple(self._items()))
        return self._growing()

    def _growing(self) -> Iterator[Any]:
        index = 0
        while index < len(items := self._items()):
            yield items[index]
            index += 1

    def __getattr__(self, name: str) -> Any:
        if hasattr(_base(self._kind), name):
            proxies.require_built_in(self, name)
        if name in ("index", "remove", "count") and not issubclass(self._kind, set):
            return functools.partial(getattr(sequences, name), self)
        if not name.startswith("__") and hasattr(_base(self._kind), name):
            return functools.partial(_by_real_container, self, name)
        return proxies.of_subclass(self, name)

    def __array_ufunc__(self, *args: Any, **kwargs: Any) -> Any:
        return placeholders.Traced.__array_ufunc__(self, *args, **kwargs)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return repr(self._held())


MutableSequence.register(Container)


def _base(kind: type) -> type:
    return next(base for base in _BASES if issubclass(kind, base))


def captured(real: Any, source: Source) -> Container:
    trace, made = context.current(), Container(type(real), [], BEFORE_TRACING)
    proxies.require_built_in(made, *ITEM_METHODS)
    made._unread, made.maxlen = (real, source), getattr(real, "maxlen", None)
    trace.memories.append((source, made._memory))
    trace.captured[made._contents] = (source.then("appended", None), [])
    if trace.declaring or source.then("items", None) in trace.plan.pinned:
        made._held()
    return made


def _read(made: Container, real: Any, source: Source) -> None:
    trace, items = context.current(), source.then("items", None)
    touched = any(made._contents in log.before for log in trace.journal.logs)
    if touched or made._contents.held:
        trace.plan.pin({items})
    made._unread = None
    made._contents.held = _first_contents(real, source)
    trace.captured[made._contents] = (items, copy.copy(made._contents.held))


def _first_contents(real: Any, source: Source) -> Any:
    if isinstance(real, set):
        if not all(map(is_plain, real)):
            context.refuse(f"{source} is a set of objects", hint="use a list")
        context.guard("value", source, set(real))
        return set(real)
    trace, kinds = context.current(), set(map(type, real)) if type(real) is list else set()
    varies = source in trace.plan.symbolic and source not in trace.plan.pinned
    of_numbers = len(kinds) == 1 and (kinds <= {int, float} or isinstance(real[0], np.number))
    if not (of_numbers and varies):
        context.guard("length", source, len(real))
    if of_numbers and trace.live and (varies or len(real) >= LONG):
        kind = "number" if kinds <= {int, float} else "scalar"
        return rows.Rows.of_array(inputs.numbers(real, source, varies), kind)
    items = [shadows.shadow(x, source.then("index", index)) for index, x in enumerate(real)]
    if isinstance(real, list):
        return items
    context.guard("value", source.then("attribute", "maxlen"), real.maxlen)
    return collections.deque(items, real.maxlen)
