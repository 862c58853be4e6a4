"""What all stand-ins have in common.

Each reports the `__class__` of what it stands for, so `isinstance` in the user's code is right.
Ours must therefore ask for a stand-in's class first, or use `type`. Fields that could hide an
attribute of the real object start with an underscore, although other modules read them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import EllipsisType, NotImplementedType
from typing import Any, TypeVar

import numpy as np

from ir.symbolic import Sym

ARITHMETIC = {
    "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide",
    "floordiv": "floor_divide", "mod": "remainder", "pow": "power", "matmul": "matmul",
    "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
    "lshift": "left_shift", "rshift": "right_shift", "divmod": "divmod",
}  # fmt: skip
COMPARISONS = {
    "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal",
    "eq": "equal", "ne": "not_equal",
}  # fmt: skip
UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
"""Python's operators, with the ufunc of each."""

REFLECTED = {
    **{name: f"r{name}" for name in ARITHMETIC},
    **{"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"},
}
BINARY_METHODS = (
    *(f"__{side}{name}__" for name in ARITHMETIC for side in ("", "r", "i")),
    *(f"__{name}__" for name in COMPARISONS),
)
OPERATOR_METHODS = (*BINARY_METHODS, *(f"__{name}__" for name in UNARY))
ITEM_METHODS = ("__getitem__", "__setitem__", "__delitem__", "__len__", "__contains__", "__iter__")
PYTHON_NUMBERS = (bool, int, float, complex)

Class = TypeVar("Class", bound=type)


class StandIn:
    __slots__ = ()


class Opens(StandIn):
    """Stands for a container."""

    __slots__ = ()

    def opened(self) -> Any:
        """Its items in a real container, or as one array."""
        raise NotImplementedError


class Placeholder(StandIn):
    """Stands for numbers that exist only at run time."""

    __slots__ = ()

    @property
    def sym(self) -> Sym:
        raise NotImplementedError


def is_plain(thing: Any) -> bool:
    """Whether it never changes, so that its value says all."""
    kinds = (str, bytes, int, float, complex, range, slice, frozenset, np.dtype, np.generic)
    return thing is None or issubclass(type(thing), (*kinds, EllipsisType, NotImplementedType))


def forwards(handler: Callable[..., Any], *names: str) -> Callable[[Class], Class]:
    """Give a class the special methods `names`, each of which calls `handler(self, name, ...)`."""

    def method(name: str) -> Callable[..., Any]:
        return lambda self, /, *args, **kwargs: handler(self, name, *args, **kwargs)

    def install(cls: Class) -> Class:
        for name in names:
            if name not in vars(cls):
                setattr(cls, name, method(name))
        return cls

    return install


def is_tuple(thing: Any) -> bool:
    """Whether it is a real tuple, named or not, that holds nothing but its items."""
    kind = type(thing)
    named = (
        issubclass(kind, tuple) and hasattr(kind, "_make") and not getattr(thing, "__dict__", None)
    )
    return kind is tuple or named


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with everything changed that is not a real tuple, list, dict or slice."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind(map_leaves(change, item) for item in tree)
    if kind is dict:
        return {key: map_leaves(change, item) for key, item in tree.items()}
    if kind is slice:
        return slice(*map_leaves(change, (tree.start, tree.stop, tree.step)))
    if is_tuple(tree):
        return kind._make(map_leaves(change, item) for item in tree)
    return change(tree)


def leaves(tree: Any) -> Iterator[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return iter(found)
