"""The state of one attempt at tracing a function."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import TYPE_CHECKING, Any

import attrs

from ir.builder import Scope
from ir.errors import Location, TraceError
from ir.graph import Function, Value
from tracer.capture.attempt.journal import Journal, Slot, Variable
from tracer.capture.attempt.plan import Plan, Site
from tracer.capture.runtime.guards import Guard
from tracer.capture.runtime.sources import Source

if TYPE_CHECKING:
    from tracer.capture.flow.blocks import Block, Frame
    from tracer.capture.flow.choices import Lost
    from tracer.capture.flow.handlers import HandlingBuilder, Try
    from tracer.capture.flow.loops import Loop
    from tracer.capture.flow.narrowing import Premise
    from tracer.capture.merging.forms import Leaf
    from tracer.capture.objects.functions import Globals
    from tracer.capture.objects.inputs import Captured, Input
    from tracer.capture.values.buffers import Doubt, Memory


@attrs.define(eq=False)
class Trace:
    plan: Plan
    live: bool
    """Whether captured values are read on each call (`jit`), or once and for all (`trace`)."""
    builder: HandlingBuilder
    journal: Journal = attrs.Factory(Journal)
    error: TraceError | None = None
    is_outdated: bool = False
    """Whether it wrote to an array that it took for a constant. It goes on to find all such."""

    # What it found outside.
    declaring: bool = False
    """Whether a snapshot is walking its arguments, whose arrays become parameters."""
    inputs: list[Input] = attrs.Factory(list)
    addresses: defaultdict[int, list[Captured]] = attrs.Factory(lambda: defaultdict(list))
    """The arrays among those, by where their data starts."""
    has_swapped_bytes: bool = False
    """Whether NumPy would hold some array in another byte order than we do."""
    numbers: dict[Value, Source] = attrs.Factory(dict)
    """The inputs that a new plan can make constants."""
    guards: list[Guard] = attrs.Factory(list)
    lengths: dict[Any, tuple[Value, Source, int]] = attrs.Factory(dict)
    """Symbolic sizes, by name or by example, with the array and axis that give them."""
    shadows: dict[int, tuple[Any, Any, Source]] = attrs.Factory(dict)
    """By `id`: an object, its stand-in, and where it was first found."""
    captured: dict[Slot, tuple[Source, Any]] = attrs.Factory(dict)
    """The places that outlive the call, each with its source and what it held at first."""
    memories: list[tuple[Source, Memory]] = attrs.Factory(list)
    """The objects that outlive the call."""
    scopes: dict[tuple[int, bool], Globals] = attrs.Factory(dict)
    """The globals of traced functions, by the `id` of the real ones and by whether hooked."""
    hooked: dict[int, Any] = attrs.Factory(dict)
    variables: dict[int, Variable] = attrs.Factory(dict)
    births: dict[int, tuple[Any, int]] = attrs.Factory(dict)
    """By `id`: the iterators that traced code made, and when."""
    remembered: dict[Any, tuple[Scope, Any]] = attrs.Factory(dict)
    """The results of the cached functions that traced code made, by function and arguments."""

    # Where it stands.
    blocks: list[Block] = attrs.Factory(list)
    frames: list[Frame] = attrs.Factory(list)
    loops: list[Loop] = attrs.Factory(list)
    tries: list[Try] = attrs.Factory(list)
    premises: defaultdict[Scope, list[Premise]] = attrs.Factory(lambda: defaultdict(list))
    protected: int = 0
    """How many `try` and `with` blocks are open."""
    suppressed: tuple[type, ...] = ()
    """The errors that the `with` block which is being entered ignores."""
    lost: dict[Doubt, Lost] = attrs.Factory(dict)
    carried: dict[Site, Mapping[Slot, Leaf]] = attrs.Factory(dict)
    """What each loop carried when it was last traced, but for array objects."""
    lines: dict[int, tuple[CodeType, list[Any]]] = attrs.Factory(dict)
    """By `id`: long code, and its `co_lines`."""
    sites: dict[Value, Site] = attrs.Factory(dict)
    """The loop that each counter, carried value and loop result belongs to."""
    origins: dict[Value, list[Value]] = attrs.Factory(dict)
    """What each of those is computed from, and each size of a composite's body."""
    bodies: dict[str, Function] = attrs.Factory(dict)
    """The bodies of composites, by their text."""
    names: defaultdict[Scope, Counter[str]] = attrs.Factory(lambda: defaultdict(Counter))
    """How often each name was asked for. A region that is traced again forgets its own."""

    # What it reports.
    generators: dict[Source, None] = attrs.Factory(dict)
    unrolled: dict[Site, tuple[int, TraceError]] = attrs.Factory(dict)

    def guard(self, test: str, source: Source, *operands: Any) -> None:
        self.guards.append(Guard(test, source, operands))

    def release(self) -> None:
        """Let go of the user's arrays now: a trace is full of cycles, and so is freed late."""
        self.shadows.clear()
        for given in self.inputs:
            given.example = None
            if given.view and given.view.buffer.captured:
                given.view.buffer.captured.array = None

    def stores(self) -> list[tuple[Source, Slot, Any]]:
        """The places outside that the function changes, each with what it held at first."""
        places = self.captured.items()
        return [
            (source, slot, first) for slot, (source, first) in places if slot.differs_from(first)
        ]

    def unrolled_loops(self) -> list[tuple[Location | None, int, TraceError]]:
        """The line of each, its number of steps, and the reason."""
        return [(at, steps, reason) for (_, at), (steps, reason) in self.unrolled.items()]

    def written_arrays(self) -> list[Captured]:
        arrays = (given.view.buffer.captured for given in self.inputs if given.view)
        return [x for x in arrays if x and x.written]

    def has_changed_outside(self) -> bool:
        return bool(self.stores() or self.written_arrays())

    @contextlib.contextmanager
    def at_top(self) -> Iterator[None]:
        """Emit ahead of all open regions, as for a value that was there before the call."""
        scopes = self.builder.scopes
        self.builder.scopes = scopes[:1]
        try:
            yield
        finally:
            self.builder.scopes = scopes
