"""The compiled forms of one jitted function, and what it has learned from their number."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from ir.errors import TraceError
from ir.graph import Function
from ir.ops import CallOut
from lowering.executable import Executable
from passes import optimize
from tracer import capture
from tracer.backends import backend_named
from tracer.capture.guards import Guard
from tracer.capture.plan import Plan
from tracer.capture.recipes import ARGUMENTS
from tracer.capture.sources import Source
from tracer.explanation import LONG_UNROLLING, Unrolled, UnrollWarning

MOST_ENTRIES = 64
PATIENCE = 2
"""How many values a length or a number may take before it becomes a run-time input."""


@attrs.frozen(eq=False)
class Entry:
    keywords: tuple[str, ...]
    count: int
    enter: Callable[[Any], Guard | tuple[Any, ...]]
    run: Callable[[Any, tuple[Any, ...]], Any]
    """From the call's arguments and the function's to the result."""
    function: Function
    unrolled: list[Unrolled]
    changed: Sequence[Source]


def reported(unrolled: Sequence[tuple[Any, int, TraceError]]) -> list[Unrolled]:
    loops = [Unrolled.of(*loop) for loop in unrolled]
    for loop in loops:
        if loop.steps >= LONG_UNROLLING and (at := loop.cause or loop.at):
            warnings.warn_explicit(str(loop), UnrollWarning, at.file, at.line)
    return loops


class Cache:
    def __init__(self, function: Callable[..., Any], backend: str) -> None:
        self.function, self.backend = function, backend
        self.entries: tuple[Entry, ...] = ()
        """The most recently used first. Replaced whole, so that calls read it without the lock."""
        self.retraced: list[str] = []
        self._lock = threading.RLock()
        self._shapes: dict[Source, set[tuple[int, ...]]] = {}
        self._numbers: dict[Source, set[str]] = {}

    def find(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> tuple[Entry, Any, Any]:
        """A call's entry, compiled if need be, with the call's and the function's arguments."""
        arguments, keywords = (*args, *kwargs.values()), tuple(kwargs)
        with self._lock:
            misses = []
            for entry in self.entries:
                if (entry.count, entry.keywords) == (len(arguments), keywords):
                    if type(inputs := entry.enter(arguments)) is tuple:
                        break
                    misses.append(str(inputs))
            else:
                reason = misses[0] if misses else "it was called with other parameters"
                self.retraced = [*self.retraced, reason][-MOST_ENTRIES:] if self.entries else []
                entry = self._compile(args, kwargs, arguments)
                if type(inputs := entry.enter(arguments)) is not tuple:
                    raise TraceError(f"{inputs} while the function was being compiled")
            others = (other for other in self.entries if other is not entry)
            self.entries = (entry, *others)[:MOST_ENTRIES]
        return entry, arguments, inputs

    def _compile(self, args: Any, kwargs: Any, arguments: Any) -> Entry:
        made = self._specialise(args, kwargs, arguments)
        for source, shape in made.shapes.items():
            self._shapes.setdefault(source, set()).add(shape)
        for source in made.numbers:
            self._numbers.setdefault(source, set()).add(_now(source, arguments, repr))
        function = optimize(made.function)
        executable = backend_named(self.backend)(function)
        run = _runner(executable, made.leave, function)
        return Entry(
            tuple(kwargs),
            len(arguments),
            made.enter,
            run,
            function,
            reported(made.unrolled),
            made.changed,
        )

    def _specialise(self, args: Any, kwargs: Any, arguments: Any) -> capture.Specialisation:
        varying = frozenset(
            source
            for source, seen in self._numbers.items()
            if len(seen | {_now(source, arguments, repr)}) > (1 if source.is_global else PATIENCE)
        )
        symbolic = {
            source: axes
            for source in self._shapes
            if (axes := self._changing_axes(source, arguments))
        }
        if symbolic or varying:
            try:
                return capture.specialise(self.function, args, kwargs, Plan(varying, symbolic))
            except TraceError:
                pass  # Only exact sizes will do. If those fail too, theirs is the error to show.
        return capture.specialise(self.function, args, kwargs, Plan())

    def _changing_axes(self, source: Source, arguments: Any) -> frozenset[int]:
        shape = _now(source, arguments, lambda array: array.shape)
        shapes = {seen for seen in self._shapes[source] if len(seen) == len(shape or ())} | {
            shape or ()
        }
        lengths = list(map(set, zip(*shapes))) if len(shapes) > PATIENCE else []
        return frozenset(axis for axis, seen in enumerate(lengths) if len(seen) > 1)


def _now(source: Source, arguments: Any, read: Callable[[Any], Any]) -> Any:
    """Something about the object that `source` leads to on this call, if it still leads to one."""
    try:
        return read(source.fetch(arguments))
    except (AttributeError, LookupError, TypeError):
        return None


def _runner(executable: Executable, leave: Any, function: Function) -> Callable[[Any, Any], Any]:
    def run(arguments: Any, inputs: Any) -> Any:
        results = executable(*inputs)
        return leave(results, arguments, inputs) if leave else results[0]

    def run_with_calls_out(arguments: Any, inputs: Any) -> Any:
        token = ARGUMENTS.set(arguments)
        try:
            return run(arguments, inputs)
        finally:
            ARGUMENTS.reset(token)

    return run_with_calls_out if any(isinstance(n.op, CallOut) for n in function.walk()) else run
