"""What the buffer analysis tells a backend. The package's docstring says how to follow it."""

from __future__ import annotations

import enum
from collections import defaultdict

import attrs

from ir.graph import Node, Region, Value


class Kind(enum.Enum):
    BORROWED = enum.auto()
    """Only read: a constant, a parameter that is not written, or a view of a scalar."""
    ARGUMENT = enum.auto()
    """A written parameter."""
    NEW = enum.auto()
    """Allocated by the node of its origin: for a loop, that is the copy of an operand."""
    JOINED = enum.auto()
    """Whichever new buffer was passed to its origin: a carried value, or a result of control."""


@attrs.frozen(eq=False)
class Buffer:
    origin: Value
    """The first value that it holds, whose type gives its size."""
    kind: Kind


@attrs.frozen(eq=False)
class Plan:
    buffer: dict[Value, Buffer] = attrs.Factory(dict)
    """For every value that is no scalar."""
    detached: set[Value] = attrs.Factory(set)
    in_place: dict[Value, Value] = attrs.Factory(dict)
    copied: defaultdict[Node | Region, set[int]] = attrs.Factory(lambda: defaultdict(set))
    written_back: list[int] = attrs.Factory(list)
    released: defaultdict[Node, list[Buffer]] = attrs.Factory(lambda: defaultdict(list))
    released_on_entry: defaultdict[Region, list[Buffer]] = attrs.Factory(lambda: defaultdict(list))
    released_on_exit: defaultdict[Region, list[Buffer]] = attrs.Factory(lambda: defaultdict(list))
