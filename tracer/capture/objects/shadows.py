"""The stand-in for an object from outside the trace, and the guards that go with it."""

from __future__ import annotations

import argparse
import collections
import enum
import functools
from collections.abc import Iterator, Mapping
from fractions import Fraction
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from ir.errors import Error
from ir.types import I64
from tracer.capture.attempt import context
from tracer.capture.attempt.journal import BEFORE_TRACING, Slot
from tracer.capture.attempt.plan import Late
from tracer.capture.calls import effects, protocols
from tracer.capture.flow import choices
from tracer.capture.objects import containers, foreign, inputs, libraries, mappings, proxies
from tracer.capture.runtime.missing import UNSET
from tracer.capture.runtime.sources import Source
from tracer.capture.values.base import PYTHON_NUMBERS, StandIn, is_plain
from tracer.capture.values.buffers import Doubt
from tracer.other_arrays import is_other_array, numpy_view
from tracer.specs import Spec

UNREAD = object()
NAMESPACES = (SimpleNamespace, argparse.Namespace)
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__")
_BUILT_IN_METHODS = (BuiltinMethodType, MethodWrapperType)
_MUTABLE = (list, dict, set, collections.deque, np.ndarray)
_DESCRIPTORS = (property, classmethod, staticmethod, functools.cached_property)


class Entry(Slot):
    """An attribute or item of a captured object. It is guarded only if something reads it."""

    def __init__(self, owner: Any, source: Source) -> None:
        super().__init__(UNREAD, BEFORE_TRACING)
        self.owner, self.source = owner, source
        self.seen_missing = False
        """Whether the user's code may have found `None` or nothing here."""
        self.is_set_anew = False
        """Whether it was deleted and set again, which moves it to the end."""
        context.current().captured[self] = (source, UNREAD)

    @functools.cached_property
    def initial(self) -> Any:
        return shadow(self.source.follow(self.owner), self.source)

    def read(self) -> Any:
        return self.initial if self.held is UNREAD else self.held

    @property
    def was_read(self) -> bool:
        return "initial" in vars(self)

    def differs_from(self, first: Any) -> bool:
        is_back = self.was_read and self.held is self.initial and not self.is_set_anew
        return self.held is not first and not is_back


def is_set_anew(slot: Slot) -> bool:
    return isinstance(slot, Entry) and slot.is_set_anew


def of_root(thing: Any, label: str = "") -> Any:
    """The stand-in for an object that is the same one on every call."""
    return shadow(thing, Source.root(thing, label))


def is_unchanging(thing: Any) -> bool:
    """Whether it is code, a class or a module of a library, or a constant such as an enum."""
    if isinstance(thing, enum.Enum | enum.EnumType | np.finfo | np.iinfo | np.ufunc):
        return True
    if isinstance(thing, type):
        return libraries.library_of(thing) is not None or issubclass(thing, tuple | BaseException)
    if isinstance(thing, ModuleType | FunctionType):
        return libraries.library_of(thing) is not None
    library = libraries.library_of(type(thing))
    if library in ("tracer", "typing", "operator") or isinstance(thing, _DESCRIPTORS):
        return True
    named = (callable(thing) or hasattr(type(thing), "__get__")) and hasattr(thing, "__name__")
    library = library or (libraries.library_of(thing) if named else None)
    return library is not None and (named or "_index_tricks" in str(type(thing).__module__))


def shadow(thing: Any, source: Source) -> Any:
    start = context.current().plan.starts.get(source, thing)
    return _late(start, source) if type(start) is Late else _stand_in(start, source)


def _late(late: Late, source: Source) -> Any:
    """A flag that is state too says whether it is there yet."""
    flag = inputs.number(False, source.then("attribute", "is_set"))
    with context.current().at_top():
        tag = flag.sym.astype(I64).value
    options = (late.missing, _stand_in(late.zeros, source))
    return choices.Choice(tag, options, Doubt(context.locate().builder.location))


def _stand_in(thing: Any, source: Source) -> Any:
    trace, kind = context.current(), type(thing)
    if issubclass(kind, StandIn):
        return thing
    if kind is Spec:
        return inputs.specified(thing, source)
    is_state = kind is bool and not trace.live and source.is_within(trace.plan.stored)
    if thing is None or thing is UNSET or (kind is bool and not is_state):
        trace.guard("identity", source, thing)
        return thing
    if kind in PYTHON_NUMBERS or issubclass(kind, np.number | np.bool_):
        # An integer among a module's globals is mostly a size, which is worth knowing.
        return inputs.number(thing, source, constant=source.is_global and issubclass(kind, int))
    if (is_plain(thing) and not issubclass(kind, enum.Enum)) or kind is Fraction:
        trace.guard("type", source, kind)
        trace.guard("value", source, thing)
        return thing
    if issubclass(kind, tuple):
        trace.guard("type", source, kind)
        return _tuple(thing, source)
    if kind in (MethodType, functools.partial):
        trace.guard("type", source, kind)
        return _bound(thing, source)
    if kind in _BUILT_IN_METHODS and isinstance(thing.__self__, _MUTABLE):
        trace.guard("type", source, kind)
        trace.guard("value", source.then("attribute", "__name__"), thing.__name__)
        owner = shadow(thing.__self__, source.then("attribute", "__self__", "self"))
        return protocols.attribute(owner, thing.__name__)
    if is_unchanging(thing):
        trace.guard("identity" if not hasattr(thing, "__self__") else "value", source, thing)
        return thing
    if (seen := trace.shadows.get(id(thing))) and not trace.declaring:
        if seen[2] != source:
            trace.guard("identity", source, seen[2])
        return seen[1]
    stand_in = _mutable(thing, source)
    trace.shadows[id(thing)] = (thing, stand_in, source)
    return stand_in


def _tuple(thing: Any, source: Source) -> Any:
    context.guard("length", source, len(thing))
    steps = [("attribute", name) for name in getattr(type(thing), "_fields", ())]
    steps = steps or [("index", index) for index in range(len(thing))]
    items = (shadow(x, source.then(*step)) for x, step in zip(thing, steps))
    made = tuple.__new__(type(thing), items)
    for name, value in getattr(thing, "__dict__", {}).items():
        vars(made)[name] = shadow(value, source.then("entry", name))
    return made


def _bound(thing: Any, source: Source) -> Any:
    def part(name: str, label: str = "") -> Any:
        return shadow(getattr(thing, name), source.then("attribute", name, label))

    if isinstance(thing, MethodType):
        return MethodType(part("__func__"), part("__self__", "self"))
    return functools.partial(part("func"), *part("args"), **part("keywords"))


def _viewed(thing: Any, source: Source) -> Any:
    try:
        array = numpy_view(thing)
    except Error as error:
        context.refuse(f"{source}: {error.message}", error.hint)
    return inputs.array(array, source.then("array", None))


def _mutable(thing: Any, source: Source) -> Any:
    kind = type(thing)
    if kind in (np.ndarray, np.memmap):
        return inputs.array(thing, source)
    context.guard("type", source, kind)
    if is_other_array(thing):
        return _viewed(thing, source)
    library = libraries.library_of(kind)
    if issubclass(kind, np.ndarray) or (
        library != "numpy" and any(hasattr(kind, name) for name in _ARRAY_PROTOCOLS)
    ):
        context.refuse(
            f"{source} is a {libraries.public_name(kind)}, which does not behave as an ndarray",
            hint="convert it with np.asarray before the call, if you mean its plain numbers",
        )
    if issubclass(kind, list | set | collections.deque):
        return containers.captured(thing, source)
    if issubclass(kind, dict) or (
        issubclass(kind, Mapping) and (library or not context.current().live)
    ):
        return mappings.TracedDict.captured(thing, source)
    if library is None or kind in NAMESPACES or isinstance(thing, type | ModuleType | FunctionType):
        return proxies.captured(thing, source)
    if isinstance(thing, Iterator) and library != "io":
        context.refuse(
            f"{source} is an iterator, which tracing would use up",
            hint="pass its items, as a list or an array",
        )
    if any(map(effects.is_users_function, getattr(thing, "__dict__", {}).values())):
        context.refuse(
            f"{source} holds a function of yours, which it would call untraced",
            hint="call that function directly",
        )
    for name in ("shape", "dtype") if library == "scipy" else ():
        if hasattr(thing, name):  # They decide the types that its methods give.
            context.guard("value", source.then("attribute", name), getattr(thing, name))
    return foreign.Foreign(thing, source)
