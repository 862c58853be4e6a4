"""The stand-in for a dict or any other mapping."""

from __future__ import annotations

import collections
import numbers
from collections.abc import (
    Callable,
    ItemsView,
    Iterator,
    KeysView,
    Mapping,
    MutableMapping,
    ValuesView,
)
from typing import Any

import attrs
import numpy as np

from ir import functions as fn
from tracer.capture.attempt import context, needs
from tracer.capture.calls import dispatch, numpy_calls, protocols
from tracer.capture.flow import choices, errors
from tracer.capture.merging import describing
from tracer.capture.objects import actuals, owning, proxies, shadows
from tracer.capture.objects.entries import Entries
from tracer.capture.runtime.missing import UNSET
from tracer.capture.runtime.sources import Source
from tracer.capture.values import placeholders
from tracer.capture.values.base import BINARY_METHODS, Opens, forwards
from tracer.capture.values.buffers import Doubt

_JOIN_AS_THEMSELVES = (collections.OrderedDict, collections.defaultdict)
"""On either side of `|`."""


def _key(key: Any) -> Any:
    key = key.number if type(key) is _NewKey else key
    return key if type(key) is str else actuals.as_key(key)


@attrs.frozen
class _NewKey:
    """A number from the data that equals none of the keys."""

    number: Any


class _Keys(KeysView[Any]):
    _mapping: TracedDict

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._mapping)


class _Values(ValuesView[Any]):
    _mapping: TracedDict

    def __reversed__(self) -> Iterator[Any]:
        return (self._mapping[key] for key in reversed(self._mapping))

    def __contains__(self, value: Any) -> Any:
        return protocols.contains(list(self), value)


class _Items(ItemsView[Any, Any]):
    _mapping: TracedDict

    def __reversed__(self) -> Iterator[Any]:
        return ((key, self._mapping[key]) for key in reversed(self._mapping))

    def __contains__(self, item: Any) -> Any:
        return protocols.contains(list(self), item)


VIEWS: dict[type, str] = {_Keys: "keys", _Values: "values", _Items: "items"}
"""With the method that gives each."""


def _not_of_dicts(self: TracedDict, name: str, *_: Any) -> Any:
    proxies.require_built_in(self, name)
    return NotImplemented


@forwards(_not_of_dicts, *BINARY_METHODS)
class TracedDict(Opens, MutableMapping[Any, Any]):
    __slots__ = ("_entries", "_factory", "_kind")

    def __init__(self, kind: type, entries: Entries, factory: Any = None) -> None:
        for name, value in zip(self.__slots__, (entries, factory, kind)):
            object.__setattr__(self, name, value)

    _entries: Entries
    _factory: Any
    _kind: type

    @staticmethod
    def captured(mapping: Mapping[Any, Any], source: Source) -> TracedDict:
        factory = None
        if isinstance(mapping, collections.defaultdict):
            where = source.then("attribute", "default_factory")
            factory = shadows.shadow(mapping.default_factory, where)
        return TracedDict(type(mapping), Entries(mapping, source, "key"), factory)

    @staticmethod
    def of(mapping: Mapping[Any, Any]) -> TracedDict:
        made = TracedDict(type(mapping), Entries(), getattr(mapping, "default_factory", None))
        made.update(mapping)
        return made

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def opened(self) -> dict[Any, Any]:
        return {key: self[key] for key in self}

    def _chosen(self, key: Any) -> Any:
        """A number from the data as a choice: a new key, or one of the few that there are."""
        by_data = isinstance(key, placeholders.TracedValue) and needs.causes_of([key.value]).data
        if not by_data or len(self) > choices.MOST_OPTIONS:
            return key
        keys, tag = [x for x in self if isinstance(x, numbers.Number | np.bool_)], fn.size(0)
        for position, known in enumerate(keys, 1):
            tag = fn.where(numpy_calls.symbolic(key == known), position, tag)
        doubt = Doubt(context.locate().builder.location)
        return choices.Choice(tag.value, (_NewKey(key), *keys), doubt)

    def _value(self, key: Any) -> Any:
        return UNSET if type(key) is _NewKey else self._entries.get(_key(key))

    def __getitem__(self, key: Any) -> Any:
        merged = choices.split(key := self._chosen(key), self._item)
        return merged if (picked := self._picked(key)) is None else picked

    def _picked(self, key: Any) -> choices.Choice | None:
        """The items themselves, for `sums[label] += x`. A branch would give a copy."""
        if type(key := choices.narrowed(key)) is not choices.Choice:
            return None
        values = tuple(map(self._value, key._options))
        may_change = all(map(describing.memory_of, values))
        return choices.Choice(key._tag, values, key._doubt) if may_change else None

    def _item(self, key: Any) -> Any:
        value = choices.settled(self._value(key), lambda: self._missing(key))
        # Where the paths meet, the result and the entry become two objects.
        return value if self._factory is None else self._value(key)

    def _missing(self, key: Any) -> Any:
        if self._factory is not None:
            self._entries.set(_key(key), value := dispatch.call(self._factory, (), {}))
            return value
        key = key.number if type(key) is _NewKey else _key(key)
        if (missing := proxies.class_attribute(self._kind, "__missing__")) is UNSET:
            raise errors.new_error(KeyError, (key,), {})
        return dispatch.call(missing, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._entries.source:
            proxies.require_built_in(self, "__setitem__", "__getitem__")
        if not choices.is_same(value, self._picked(key := self._chosen(key))):
            choices.split(key, lambda option: self._entries.set(_key(option), value))

    def __delitem__(self, key: Any) -> None:
        proxies.require_built_in(self, "__delitem__")
        self.pop(key)

    def pop(self, key: Any, *default: Any) -> Any:
        def missing() -> Any:
            if not default:
                raise errors.new_error(KeyError, (key,), {})
            return default[0]

        def take(option: Any) -> Any:
            value = choices.settled(held := self._value(option), missing)
            if held is not UNSET:
                self._entries.set(_key(option), UNSET)
            return value

        return choices.split(self._chosen(key), take)

    def __contains__(self, key: Any) -> Any:
        return self._with_value(key, lambda value: value is not UNSET)

    def get(self, key: Any, default: Any = None) -> Any:
        return self._with_value(key, lambda value: default if value is UNSET else value)

    def _with_value(self, key: Any, use: Callable[[Any], Any]) -> Any:
        return choices.split(
            self._chosen(key), lambda option: choices.split(self._value(option), use, unset=True)
        )

    def setdefault(self, key: Any, default: Any = None) -> Any:
        self[key] = value = self.get(key, default)
        return value

    def __iter__(self) -> Iterator[Any]:
        keys = self._entries.keys()
        if any(choices.may_be_unset(slot.held) for slot in self._entries.slots.values()):
            needs.needs_python("which keys this dict has depends on data", "set them all at first")
        yield from keys

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(list(self))

    def keys(self) -> KeysView[Any]:
        return _Keys(self)

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def items(self) -> ItemsView[Any, Any]:
        return _Items(self)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        if not (keys := list(self)):
            raise KeyError("dictionary is empty")
        return (key := keys[-1 if last else 0]), self.pop(key)

    def move_to_end(self, key: Any, last: bool = True) -> None:
        for moved in [key] if last else [other for other in self if other != key]:
            self[moved] = self.pop(moved)

    def copy(self) -> TracedDict:
        made = TracedDict(self._kind, Entries(), self._factory)
        made.update(self)
        return made

    def __eq__(self, other: Any) -> bool:
        proxies.require_built_in(self, "__eq__")
        in_order = all(isinstance(x, collections.OrderedDict) for x in (self, other))
        return (not in_order or list(self) == list(other)) and super().__eq__(other)

    def __ne__(self, other: Any) -> bool:
        return not self == other

    def __or__(self, other: Any) -> Any:
        proxies.require_built_in(self, "__or__")
        if self._kind is dict and getattr(other, "_kind", None) in _JOIN_AS_THEMSELVES:
            return other.__ror__(self)
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> TracedDict:
        kind = self._kind if self._kind in _JOIN_AS_THEMSELVES else dict
        return TracedDict(kind, Entries(), self._factory).__ior__(other).__ior__(self)

    def __ior__(self, other: Any) -> TracedDict:
        proxies.require_built_in(self, "__ior__")
        self.update(other)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "files" and self._kind is np.lib.npyio.NpzFile:
            return owning.own(list(self))
        return proxies.of_subclass(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if (method := proxies.class_attribute(self._kind, "__setattr__")) is object.__setattr__:
            context.refuse(
                "the attributes of a mapping are not traced", "keep them among its items"
            )
        dispatch.call(method, (self, name, value), {})

    def __repr__(self) -> str:
        return repr(self.opened())
