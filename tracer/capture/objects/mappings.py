"""The stand-in for a dict or any other mapping."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from tracer.capture.attempt import context, needs
from tracer.capture.calls import dispatch
from tracer.capture.flow import choices
from tracer.capture.objects import actuals, owning, proxies, shadows
from tracer.capture.objects.entries import Entries
from tracer.capture.prelude import sequences
from tracer.capture.runtime.missing import UNSET
from tracer.capture.runtime.sources import Source
from tracer.capture.values.base import Opens, Placeholder


def _key(key: Any) -> Any:
    return key if type(key) is str else actuals.as_key(key)


def _for_each_key(method: Callable[..., Any]) -> Callable[..., Any]:
    """A key may be one of several, as the state of a machine is."""

    def branching(self: TracedDict, key: Any, *rest: Any, **named: Any) -> Any:
        return choices.split(key, lambda option: method(self, option, *rest, **named))

    return branching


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

    @_for_each_key
    def __getitem__(self, key: Any) -> Any:
        by_data = isinstance(key, Placeholder) and needs.causes_of([key.sym.value]).data
        if by_data and self._factory is None and len(self) <= choices.MOST_OPTIONS:
            return dispatch.call(sequences.look_up, (self, key), {})
        if (value := self._entries.get(key := _key(key))) is not UNSET:
            return value
        if self._factory is not None:
            self[key] = value = dispatch.call(self._factory, (), {})
            return value
        if (missing := proxies.class_attribute(self._kind, "__missing__")) is UNSET:
            raise KeyError(key)
        return dispatch.call(missing, (self, key), {})

    @_for_each_key
    def __setitem__(self, key: Any, value: Any) -> None:
        self._entries.set(_key(key), value)

    def __delitem__(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        self._entries.set(_key(key), UNSET)

    def __contains__(self, key: Any) -> Any:
        value = self._entries.get(_key(key))
        return choices.split(value, lambda option: option is not UNSET, unset=True)

    @_for_each_key
    def get(self, key: Any, default: Any = None) -> Any:
        value = self._entries.get(_key(key))
        return choices.split(value, lambda x: default if x is UNSET else x, unset=True)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        self[key] = value = self.get(key, default)
        return value

    def __iter__(self) -> Iterator[Any]:
        keys = self._entries.keys()
        if any(choices.may_be_unset(slot.held) for slot in self._entries.slots.values()):
            needs.needs_python("which keys this dict has depends on data", "set them all at first")
        yield from keys

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(self._entries.keys())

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

    def __or__(self, other: Any) -> TracedDict:
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> TracedDict:
        return TracedDict.of(other).__ior__(self)

    def __ior__(self, other: Any) -> TracedDict:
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
