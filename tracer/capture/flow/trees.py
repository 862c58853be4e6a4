"""Walks down a tree of Python objects, traced with an arm for each node.

Merging the nodes of a level would mix the fields of leaves with those of forks, and take quadratic
time.
"""

from __future__ import annotations

import gc
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from tracer.capture.attempt import context
from tracer.capture.attempt.journal import Slot
from tracer.capture.attempt.plan import Site
from tracer.capture.flow import choices
from tracer.capture.merging import describing
from tracer.capture.objects import proxies

MOST_LEVELS = 100
MOST_NEAR = 100
"""How many of the objects that a node holds are searched for a child."""


def is_fork(thing: Any) -> bool:
    """Whether it holds others like itself. That only picks a way to trace, so it needs no guard."""
    root, *near = itertools.islice(_within(thing), MOST_NEAR)
    return any(_outline(x) == _outline(root) for x in near)


def _within(thing: Any) -> Iterator[Any]:
    """The real object, and then those that it holds, the nearest first."""
    entries = describing.entries_of(thing)
    found = [entries.owner if entries else thing]
    is_code = type(thing) is proxies.Proxy and proxies.is_definition(thing)
    may_be_node = isinstance(thing, tuple) or (entries and not is_code)
    opened, seen = (dict, list, tuple, type(found[0])) if may_be_node else (), set()
    for x in found:
        yield x
        if type(x) in opened and id(x) not in seen:
            seen.add(id(x))
            found += gc.get_referents(x)


def _outline(node: Any) -> object:
    kind = type(node)
    return kind, node.keys() if kind is dict else len(node) if kind is tuple else None


def at_each(variable: Slot, go_on: Callable[[], None]) -> None:
    """Go on once for each node that the variable may hold."""

    def at(node: Any) -> None:
        variable.write(node)
        go_on()

    choices.split(variable.held, at, unset=True)


@attrs.define(eq=False)
class Descent:
    """A loop, each of whose steps takes `variable` to a child."""

    site: Site
    variable: Slot
    steps_left: int
    """No tree needs more. A walk that goes back, or meets a node by two ways, soon does."""
    level: int = 0

    @staticmethod
    def of(site: Site, variable: Slot) -> Descent:
        return Descent(site, variable, sum(1 for _ in _within(variable.held)))

    def step(self, step: Callable[[], None], go_on: Callable[[], None]) -> None:
        if not self.steps_left or self.level == MOST_LEVELS:
            context.current().plan.never_descend(self.site)
        self.steps_left -= 1
        step()
        self.level += 1
        try:
            at_each(self.variable, go_on)
        finally:
            self.level -= 1
