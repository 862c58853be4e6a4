"""The arrays inside a library's object, such as a sparse matrix or an interpolator.

Compiled code keeps its own version of an array, which the object does not see. So where the two
share memory, a write to either makes the other unreadable.
"""

from __future__ import annotations

import gc
import pickle
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from ir.types import Array
from tracer.capture.attempt import context
from tracer.capture.attempt.journal import Slot
from tracer.capture.objects import libraries
from tracer.capture.values.buffers import Buffer, Doubt, Memory


class Holdings(Memory):
    """Those of one object, and of the objects that are views of it."""

    def __init__(self, born: int | None) -> None:
        super().__init__(born=born)
        self.owners: list[Any] = []
        """The objects from outside the trace among them."""
        self.scope = context.current().builder.scopes[-1 if born is None else 0]
        self.token = Slot(np.float64(0), born)
        """As that of each object, so that a change through one counts for the others."""
        self.has_changed = False
        self.is_needed = False
        """Whether the compiled code hands one of the objects to Python."""

    def tie(self, *memories: Memory) -> None:
        for buffer in (x for x in memories if isinstance(x, Buffer)):
            self.link(buffer, Doubt(context.current().builder.location))

    def joined_by(self, other: Holdings) -> Holdings:
        if other is not self:
            self.owners += other.owners
            self.tie(*other.linked())
        return self

    def change(self, in_arrays: bool) -> None:
        self.has_changed = True
        if in_arrays:
            self.spoil_others()

    def require_current(self, kind: type) -> None:
        """Before Python is to use the object."""
        self.is_needed = True
        written = [x.array for x in context.current().written_arrays()]
        if self.held or (written and share_memory(written, arrays_in(self.owners))):
            context.refuse(
                f"this {kind.__name__} is used after a write to an array that it holds",
                hint="make a new one after the write, or give it a copy of the array",
            )


@attrs.frozen
class Snapshot:
    """Tells what a call has done to a real object."""

    real: Any
    state: object
    arrays: list[tuple[Array, bytes]]

    @staticmethod
    def of(real: Any) -> Snapshot:
        return Snapshot(real, _state(real), [(x, x.tobytes()) for x in arrays_in(real)])

    @property
    def is_outdated(self) -> bool:
        return _state(self.real) != self.state or self.is_overwritten

    @property
    def is_overwritten(self) -> bool:
        return any(array.tobytes() != before for array, before in self.arrays)


def _state(real: Any) -> object:
    """All but the contents of its arrays."""
    try:
        rest = pickle.dumps(real, 5, buffer_callback=lambda _: None)
        return rest, list(map(id, arrays_in(real)))
    except (TypeError, AttributeError, pickle.PicklingError):
        return None


def is_numeric(kind: type) -> bool:
    return libraries.library_of(kind) in ("numpy", "scipy")


def arrays_in(thing: Any) -> list[Array]:
    """Those that it is or leads to, through containers and NumPy's and SciPy's objects."""
    found, seen, waiting = [], set(), [thing]
    while waiting:
        if id(thing := waiting.pop()) in seen:
            continue
        seen.add(id(thing))
        if issubclass(kind := type(thing), np.ndarray):
            found.append(thing)
        elif issubclass(kind, tuple | list | dict) or is_numeric(kind):
            waiting += gc.get_referents(thing)
    return found


def share_memory(some: Iterable[Array], others: list[Array]) -> bool:
    return any(np.may_share_memory(a, b) for a in some for b in others)
