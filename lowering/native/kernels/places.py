"""A point among a kernel's loops, and the loops that can be opened there."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import attrs

from ir.dims import Dim
from ir.graph import Value
from lowering.native.kernels.sweeps import Run, Sweep
from lowering.native.loops.statements import Code, Loop, Parallel
from lowering.native.loops.terms import Counter


@attrs.frozen
class Place:
    code: Code
    bound: frozenset[Counter] = frozenset()
    done: set[Value] = attrs.Factory(set)
    """The terms that are computed by now."""
    lanes: int = 1
    threaded: bool = False

    def inner(self, *counters: Counter, lanes: int = 1, threaded: bool = False) -> Place:
        lanes, threaded = max(lanes, self.lanes), threaded or self.threaded
        return Place(self.code, self.bound.union(counters), set(self.done), lanes, threaded)

    @contextlib.contextmanager
    def loop(self, sweep: Sweep, run: Run) -> Iterator[Place]:
        with self.code.inside() as body:
            if sweep.polls:
                self.code.call("poll")
            yield self.inner(sweep.counter, lanes=run.lanes)
        self.code.add(Loop(sweep.counter, run.start, run.stop, body, 1, run.lanes, run.masked))

    def each(self, sweep: Sweep, body: Callable[[Place], None]) -> None:
        """`body` for the whole of `sweep`: once for its main loop and once for its tail."""
        for run in sweep.runs():
            with self.loop(sweep, run) as inside:
                body(inside)

    @contextlib.contextmanager
    def repeat(self, count: Dim) -> Iterator[tuple[Place, Dim]]:
        number = Counter.below(count)
        with self.code.inside() as body:
            yield self.inner(), number.dim
        self.code.add(Loop(number, 0, count, body))

    def takes_threads(self, sweep: Sweep) -> bool:
        return not self.threaded and self.lanes == 1 and sweep.deserves_threads

    @contextlib.contextmanager
    def tasks(self, count: Dim) -> Iterator[tuple[Place, Dim]]:
        chunk = Counter.below(count)
        with self.code.inside() as body:
            self.code.call("poll")
            yield self.inner(threaded=True), chunk.dim
        self.code.add(Parallel(chunk, count, body))
