"""Ways to cut one loop's range: into vectors and a tail, into blocks, and into chunks for threads.

No cut depends on the number of threads, so neither do the bits of a sum.
"""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from ir.dims import Dim
from lowering.native.kernels.costs import MOST_CHUNKS, WORK_OF_A_CHUNK, most
from lowering.native.loops.terms import Counter, greatest, least, quotient

ENOUGH_CHUNKS = 8
LONG_WORK, POLLED_STEP = 2**24, 1000


@attrs.frozen
class Sweep:
    """A counter's range, or a part of it that starts at a multiple of `lanes`."""

    counter: Counter
    extent: Dim
    work: Dim
    lanes: int = 1
    tail_lanes: int = 1
    start: Dim = 0
    stop: Dim = attrs.Factory(lambda self: self.extent, takes_self=True)

    @property
    def polls(self) -> bool:
        """Whether it may run for long, in steps that are worth a look at Ctrl-C."""
        return most(self.work) >= max(LONG_WORK, POLLED_STEP * most(self.extent))

    @property
    def deserves_threads(self) -> bool:
        """A loop of a few heavy steps leaves them to a loop inside it."""
        steps, work = most(self.extent) // self.lanes, most(self.work)
        few_and_heavy = steps < ENOUGH_CHUNKS and work > steps * ENOUGH_CHUNKS * WORK_OF_A_CHUNK
        return steps > 1 and work >= 2 * WORK_OF_A_CHUNK and (self.lanes > 1 or not few_and_heavy)

    def chunk_length(self) -> Dim:
        chunks = least(greatest(quotient(self.work, WORK_OF_A_CHUNK), 1), MOST_CHUNKS)
        return greatest(_ceiling(self.extent, chunks * self.lanes), 1) * self.lanes

    def count(self, length: Dim) -> Dim:
        return _ceiling(self.stop - self.start, length)

    def part(self, number: Dim, length: Dim) -> Sweep:
        start = self.start + number * length
        lengths = (self.stop - self.start, length)
        is_even = all(isinstance(n, int) for n in lengths) and lengths[0] % lengths[1] == 0  # type: ignore[operator]
        stop = start + length if is_even else least(start + length, self.stop)
        return attrs.evolve(self, start=start, stop=stop)

    def runs(self) -> Iterator[tuple[Dim, Dim, int, bool]]:
        """The start, the stop and the lanes of each loop, and whether it needs a mask."""
        rest = self.extent % self.lanes if isinstance(self.extent, int) else None
        if self.lanes == 1 or rest == 0:
            yield self.start, self.stop, self.lanes, False
            return
        middle = self.start + quotient(self.stop - self.start, self.lanes) * self.lanes
        if most(self.extent) >= self.lanes:
            yield self.start, middle, self.lanes, False
        else:
            middle = self.start
        yield middle, self.stop, self.tail_lanes, rest is None or rest % self.tail_lanes != 0


def _ceiling(a: Dim, b: Dim) -> Dim:
    return quotient(a + b - 1, b)
