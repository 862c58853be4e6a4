"""The stand-in for a library's object, such as a random generator or a sparse matrix."""

from __future__ import annotations

import copy
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from tracer.capture.attempt import context
from tracer.capture.attempt.journal import BEFORE_TRACING, Slot
from tracer.capture.calls import callouts, probing
from tracer.capture.objects import shadows
from tracer.capture.objects.holdings import Holdings, Snapshot, is_numeric
from tracer.capture.runtime.sources import Source
from tracer.capture.values import placeholders
from tracer.capture.values.base import (
    BINARY_METHODS,
    ITEM_METHODS,
    OPERATOR_METHODS,
    StandIn,
    forwards,
)
from tracer.capture.values.buffers import Memory

_FIXED = ("shape", "ndim", "dtype")
"""The attributes that a write to an object's items leaves as they are."""


class Handle(threading.local):
    """Where a call out leaves an object that it made, for the later ones of the same call."""

    made: Any = None


def holds_numbers(thing: Any) -> bool:
    """Whether it stands for an object such as a spline or a sparse matrix."""
    if type(thing) is not Foreign or issubclass(thing.__class__, probing.GENERATORS):
        return False
    return is_numeric(thing.__class__)


def copied(real: Any) -> Any:
    """A test's result or a sparse factorisation never changes, and cannot be copied."""
    is_fixed = isinstance(real, tuple) or type(real).__name__ == "SuperLU"
    return real if is_fixed else copy.deepcopy(real)


def _special(self: Foreign, name: str, *args: Any, **kwargs: Any) -> Any:
    if getattr(type(self._example), name, None) in (object.__eq__, object.__ne__):
        return NotImplemented
    if name == "__len__" and isinstance(self._example, tuple):
        return len(self._example)
    if hasattr(self._example, name):
        return callouts.method(self, name, *args, **kwargs)
    if name in BINARY_METHODS:
        return NotImplemented
    raise TypeError(f"'{self.__class__.__name__}' object does not support {name}")


@forwards(_special, *OPERATOR_METHODS, *ITEM_METHODS, "__call__", "__enter__", "__exit__")
class Foreign(StandIn):
    """Its methods are calls out. With no home, it is a constant that tracing computed."""

    __slots__ = ("_example", "_holdings", "_home", "_token")
    _example: Any
    _holdings: Holdings
    _home: Source | Handle | None
    _token: Slot
    """Holds a float from each call that put traced floats in it, which later calls then take.

    So a derivative sees what depends on what.
    """

    def __init__(self, example: Any, home: Source | Handle | None = None) -> None:
        object.__setattr__(self, "_example", example)
        object.__setattr__(self, "_home", home)
        born = None if isinstance(home, Handle) else BEFORE_TRACING
        object.__setattr__(self, "_token", Slot(np.float64(0), born))
        object.__setattr__(self, "_holdings", Holdings(born))
        if isinstance(home, Source) and isinstance(example, probing.GENERATORS):
            context.current().generators[home] = None
        elif isinstance(home, Source):
            self._holdings.owners.append(example)

    def _tokens(self) -> list[Slot]:
        is_in_scope = self._holdings.scope in context.current().builder.scopes
        return [self._token, self._holdings.token] if is_in_scope else [self._token]

    def _with_token(self, parts: list[Any]) -> Foreign:
        """The same object where paths meet, since its token is a value of the path that made it."""
        twin = Foreign(self._example, self._home)
        object.__setattr__(twin, "_holdings", self._holdings)
        (twin._token.held,) = parts
        return twin

    def _changed_to(self, snapshot: Snapshot) -> None:
        self._holdings.change(snapshot.is_overwritten)
        if isinstance(self._home, Handle):
            object.__setattr__(self, "_example", snapshot.real)

    def _keeps(self, argument: Any) -> None:
        """Note that it holds memory of an array or an object from which it was made."""
        if type(argument) is Foreign:
            object.__setattr__(self, "_holdings", argument._holdings.joined_by(self._holdings))
        elif placeholders.is_array(argument):
            self._holdings.tie(argument._view.buffer, *argument._view.buffer.linked())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._example)

    __hash__ = object.__hash__

    def __iter__(self) -> Iterator[Any]:
        if not isinstance(self._example, tuple):
            context.refuse(
                f"cannot loop over a {self.__class__.__name__}", "convert it to an array"
            )
        return (_special(self, "__getitem__", index) for index in range(len(self._example)))

    def __bool__(self) -> bool:
        by_default = not any(hasattr(self._example, name) for name in ("__bool__", "__len__"))
        return by_default or bool(callouts.call(bool, (self,), {}))

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._example, name)
        if callable(value) and hasattr(value, "__self__"):
            return functools.partial(callouts.method, self, name)
        if isinstance(self._home, Source) and (name in _FIXED or not self._holdings.has_changed):
            part = shadows.shadow(value, self._home.then("attribute", name))
        elif placeholders.is_array(part := callouts.call(getattr, (self, name), {})):
            # A write to this copy would be lost.
            context.current().memories.append((Source.root(self), whole := Memory()))
            part._view.buffer.may_share(whole)
        if placeholders.is_array(part):
            self._holdings.tie(part._view.buffer)
        return part

    def __setattr__(self, name: str, value: Any) -> None:
        context.refuse(
            f"cannot set an attribute of a {self.__class__.__name__} while tracing",
            hint="set it before the call",
        )
