"""The user's special methods that no stand-in would call, as those of named tuples and enums."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from ir import functions as fn
from tracer.capture.calls import dispatch, operators
from tracer.capture.objects import libraries, proxies
from tracer.capture.values import placeholders
from tracer.capture.values.base import ARITHMETIC, REFLECTED


def _may_overload(thing: Any) -> bool:
    return type(thing) is not tuple and issubclass(type(thing), (tuple, enum.Enum))


def is_written(kind: type, name: str) -> bool:
    """Whether the user wrote this special method, which is named without its underscores."""
    found = getattr(kind, f"__{name}__", None)
    return type(found) is FunctionType and libraries.library_of(found) is None


def method(thing: Any, name: str) -> Callable[..., Any] | None:
    if not (_may_overload(thing) and is_written(type(thing), name)):
        return None
    return lambda *args: dispatch.call(getattr(type(thing), f"__{name}__"), (thing, *args), {})


def by_user(name: str, left: Any, *right: Any) -> Any:
    """What the user's methods make of an operator such as `add`, `iadd` or `neg`."""
    if not any(map(_may_overload, (left, *right))):
        return NotImplemented
    plain = name[1:] if name[0] == "i" and name[1:] in ARITHMETIC else name
    methods = [(method(left, x), right) for x in dict.fromkeys((name, plain))]
    if right and _leaves_it_to_the_other(left, plain):
        methods.append((method(right[0], REFLECTED[plain]), (left,)))
    for found, others in methods:
        if found and (result := found(*others)) is not NotImplemented:
            return result
    return NotImplemented


def _leaves_it_to_the_other(left: Any, name: str) -> bool:
    """NumPy takes a tuple for an array, and a named tuple inherits every comparison."""
    if _may_overload(left):
        return name in ARITHMETIC or not isinstance(left, tuple)
    return type(left) is tuple or operators.is_number(left)


def _are_of_two_classes(left: Any, right: Any) -> bool:
    return type(left) is type(right) is proxies.Proxy and left.__class__ is not right.__class__


def _between_objects(name: str, left: Any, right: Any) -> Any:
    """Python sees two stand-ins of one class, and so would never ask the right one."""
    plain = name if name in ARITHMETIC else name[1:]
    kinds, reflected = (left.__class__, right.__class__), f"__r{plain}__"
    turns = [(left, f"__{plain}__", right), (right, reflected, left)]
    inherited, own = (getattr(kind, reflected, None) for kind in kinds)
    if issubclass(kinds[1], kinds[0]) and own is not inherited:
        turns.reverse()
    for turn in [(left, f"__{name}__", right)] * (name != plain) + turns:
        if (result := proxies.special(*turn)) is not NotImplemented:
            return result
    raise TypeError(f"cannot {plain} a {kinds[0].__name__} and a {kinds[1].__name__}")


def operate(name: str, *operands: Any) -> Any:
    if len(operands) == 2 and _are_of_two_classes(*operands):
        return _between_objects(name, *operands)
    if issubclass(type(operands[0]), np.number) and type(operands[-1]) is proxies.Proxy:
        # NumPy itself would look into the stand-in.
        operands = (placeholders.TracedScalar(fn.lift(operands[0]).value), operands[-1])
    result = by_user(name, *operands)
    return getattr(operator, f"__{name}__")(*operands) if result is NotImplemented else result


def overloadable(name: str, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """A built-in function such as `abs`, which asks its first argument for a special method."""

    def call(*args: Any, **kwargs: Any) -> Any:
        found = method(args[0], name) if args else None
        return found(*args[1:], *kwargs.values()) if found else otherwise(*args, **kwargs)

    return call
