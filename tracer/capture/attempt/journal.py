"""Everything that traced code can change, and the means to undo it.

A branch or a loop step runs once, under a log. The log then says what it changed.
"""

from __future__ import annotations

from types import CellType
from typing import Any

import attrs

from ir.builder import Scope
from ir.errors import Location
from tracer.capture.attempt import context
from tracer.capture.runtime.missing import ABSENT, contents, fill

BEFORE_TRACING = -1


class Slot:
    """A place that holds one object."""

    exit_only = False
    """Whether it is set only on the way out of a block, so that no later loop step reads it."""
    written_at: Location | None = None
    """The line that first changed it, if it is from outside the trace."""

    def __init__(self, value: Any = ABSENT, born: int | None = None) -> None:
        self.held = value
        self.born = context.current().journal.clock if born is None else born

    def read(self) -> Any:
        return self.held

    def write(self, value: Any) -> None:
        context.current().journal.touch(self)
        if self.born == BEFORE_TRACING:
            self.written_at = self.written_at or context.user_line()
        self.held = value

    def differs_from(self, first: Any) -> bool:
        return self.held is not first


class Variable(Slot):
    """A Python variable. Python writes it unseen, so it is touched before any code may."""

    def __init__(self, cell: CellType, born: int) -> None:
        self.cell, self.born = cell, born

    @property
    def held(self) -> Any:
        return contents(self.cell)

    @held.setter
    def held(self, value: Any) -> None:
        fill(self.cell, value)


@attrs.define(eq=False)
class Log:
    start: int
    scope: Scope
    keeps_apart: bool = False
    """Whether older objects stay themselves, in a choice, where paths meet."""
    before: dict[Slot, Any] = attrs.Factory(dict)


@attrs.define
class Journal:
    clock: int = 0
    logs: list[Log] = attrs.Factory(list)

    def tick(self) -> int:
        """A time after the birth of all that exists."""
        self.clock += 1
        return self.clock

    def is_older(self, born: int) -> bool:
        """Whether something was there before the innermost open log."""
        return bool(self.logs) and born < self.logs[-1].start

    @property
    def keeps_apart(self) -> bool:
        return bool(self.logs) and self.logs[-1].keeps_apart

    def is_untouched(self, slot: Slot) -> bool:
        return self.is_older(slot.born) and slot not in self.logs[-1].before

    def touch(self, slot: Slot) -> None:
        if self.is_untouched(slot):
            self.logs[-1].before[slot] = slot.held

    def undo(self) -> dict[Slot, Any]:
        """Close the innermost log and restore its slots. Gives what the changed ones held."""
        before = self.logs.pop().before
        changes = {slot: slot.held for slot, old in before.items() if slot.held is not old}
        for slot in changes:
            slot.held = before[slot]
        return changes
