"""The memory behind traced arrays and objects, and what is known of who shares it."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import attrs

from ir import functions as fn
from ir.errors import Location
from ir.graph import Value
from ir.symbolic import Sym
from tracer.capture.attempt import context, needs
from tracer.capture.attempt.journal import BEFORE_TRACING, Slot
from tracer.capture.attempt.plan import Site

if TYPE_CHECKING:
    from tracer.capture.objects.inputs import Captured
    from tracer.capture.objects.originals import Original


@attrs.frozen
class Doubt:
    """Where it became unknown what two memories share."""

    at: Location | None
    loop: Site | None = None


Sharing = Value | Doubt
"""A `bool[]` that says whether two buffers are one and the same, or a doubt."""


class Links(Slot):
    """The memories that may be shared with one, since a branch or a loop chose between them."""


class Memory(Slot):
    """Holds a `Doubt` once a write to another may have changed it, and is then unreadable."""

    def __init__(self, value: Any = None, born: int | None = None) -> None:
        super().__init__(value, born)
        self.links = Links((), self.born)

    @property
    def is_users(self) -> bool:
        return self.born == BEFORE_TRACING

    def linked(self) -> dict[Any, Sharing]:
        # A memory that no stand-in holds any more cannot be observed.
        return {other: how for ref, how in self.links.held if (other := ref()) is not None}

    def link(self, other: Memory, how: Sharing) -> None:
        for a, b in ((self, other), (other, self)):
            known = a.linked() | {b: how}
            a.links.write(tuple((weakref.ref(memory), how) for memory, how in known.items()))

    def may_share(self, other: Memory, loop: Site | None = None) -> None:
        for memory in (other, *other.linked()):
            self.link(memory, Doubt(context.current().builder.location, loop))

    def load(self) -> Any:
        if isinstance(doubt := self.held, Doubt):
            if not doubt.loop:
                context.current().plan.keep_apart(doubt.at)
            needs.needs_python(
                "this may share memory with something that was written to since, but whether it"
                f" does is known only at run time, after {doubt.at}",
                hint="make a copy there, so that the two are separate",
                sites=[doubt.loop] if doubt.loop else [],
            )
        return self.held

    def spoil_others(self) -> None:
        for memory, how in self.linked().items():
            if isinstance(how, Doubt):
                memory.write(how)


class Buffer(Memory):
    """Holds the value of an array, which each write replaces."""

    def __init__(self, value: Value, born: int | None = None) -> None:
        super().__init__(value, born)
        self.type = value.type
        self.scope = context.current().builder.scopes[-1 if born is None else 0]
        self.captured: Captured | None = None
        self.original: Original | None = None
        """If it is a copy of what is a view in NumPy."""

    def store(self, value: Value) -> None:
        if self.captured:
            self.captured.before_write(surely=True)
        if isinstance(self.held, Value) and value.node and not value.fixed:
            value.name = value.name or self.held.name
        self.write(value)
        self.spoil_others()
        for buffer, how in self.linked().items():
            if isinstance(how, Value) and isinstance(buffer.held, Value):
                if buffer.captured:
                    buffer.captured.before_write(surely=False)
                buffer.write(_either(how, value, buffer.held))


def _either(shared: Value, new: Value, old: Value) -> Value:
    (result,) = fn.cond(Sym(shared), lambda: [fn.reshaped(Sym(new), old.shape)], lambda: [Sym(old)])
    return result.value
