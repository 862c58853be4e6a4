"""`dataclasses` and `attrs` on stand-ins."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import attrs

from tracer.capture.attempt import context
from tracer.capture.calls import copying, dispatch, protocols
from tracer.capture.objects import owning, proxies
from tracer.capture.values.base import COMPARISONS


def replace(thing: Any, /, **changes: Any) -> Any:
    kept = {f.name: getattr(thing, f.name) for f in dataclasses.fields(thing.__class__) if f.init}
    return dispatch.call(thing.__class__, (), kept | changes)


def as_dict(thing: Any) -> Any:
    return _converted(owning.own, thing)


def as_tuple(thing: Any) -> Any:
    return _converted(lambda fields: tuple(fields.values()), thing)


def _converted(make: Callable[[dict[str, Any]], Any], thing: Any) -> Any:
    """A deep copy, with what `make` gives for the fields of each record in it."""
    inner, kind = functools.partial(_converted, make), thing.__class__
    if dataclasses.is_dataclass(kind):
        return make({f.name: inner(getattr(thing, f.name)) for f in dataclasses.fields(kind)})
    if issubclass(kind, list | tuple | dict):
        return copying.of_items(thing, inner)
    return copying.copied(thing, {})


def require_plain_field(thing: Any, name: str) -> None:
    """The `__setattr__` that a library has written for a class is taken to only store."""
    kind = thing.__class__
    field = attrs.fields_dict(kind).get(name) if attrs.has(kind) else None
    if field and any((field.converter, field.on_setattr)):
        context.refuse(f"attrs would convert {kind.__name__}.{name}", "assign it before the call")


def class_behind(thing: Any) -> Any:
    """The real class that `thing` is, or is an instance of."""
    return proxies.real_class(thing) if isinstance(thing, type) else thing.__class__


def is_generated_comparison(kind: type, name: str) -> bool:
    """Those that `dataclass` writes have no source, and so could not branch on data."""
    if name.strip("_") not in COMPARISONS or not dataclasses.is_dataclass(kind):
        return False
    code = getattr(getattr(kind, name), "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__")


def compare(thing: Any, name: str, other: Any) -> Any:
    if other.__class__ is not thing.__class__:
        return NotImplemented
    owner: Any = next(base for base in thing.__class__.__mro__ if name in vars(base))
    names = [field.name for field in dataclasses.fields(owner) if field.compare]
    sides = (tuple(getattr(side, field) for field in names) for side in (thing, other))
    return protocols.compare(getattr(operator, name), *sides)
