"""One kernel at one size: compile, check, then time the contestants in interleaved rounds."""

import gc
import math
import statistics
import time
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.answers import WrongAnswer, check
from benchmarks.plain_copy import copy_ports
from benchmarks.runners import JaxRunner, Runner

PEERS = ("numba", "jax")
LIMITS = ("copy", "blas")
CONTESTANTS = ("tracer", "numpy", *PEERS, "onnxruntime", *LIMITS)

ROUNDS = 5
TURN_SECONDS = 0.03


@dataclass
class Score:
    seconds: float = math.inf
    first_call: float = math.inf
    problem: str | None = None


def race(kernel, size, contestants):
    """A score for each contestant that has a port of the kernel."""
    args = kernel.arguments(size)
    reference = Runner(kernel.function, args, kernel.written)
    results, _ = expected = reference.outcome(reference.call())
    ports = kernel.ports | ({"copy": copy_ports(args, results)} if kernel.memory_bound else {})
    entries = [
        Entry(name, port, args, kernel.written, expected)
        for name in contestants
        for port in ports.get(name, ())
    ]
    for _ in range(ROUNDS):
        for entry in entries:
            entry.take_turn()
    for entry in entries:
        entry.check_again()

    scores = {}
    # A fault in any of a contestant's ports outranks the speed of the others.
    for entry in sorted(entries, key=lambda entry: (not entry.score.problem, entry.score.seconds)):
        scores.setdefault(entry.contestant, entry.score)
    return scores


class Entry:
    """One port in a race. It drops out at its first fault."""

    def __init__(self, contestant, port, args, written, expected):
        self.contestant = contestant
        self.expected = expected
        self.score = Score()
        with self._noting_faults():
            settle()
            start = time.perf_counter()
            function = port(*args)
            building = time.perf_counter() - start
            self.runner = (JaxRunner if contestant == "jax" else Runner)(function, args, written)
            self.score.first_call = building + self._checked_call()

    def take_turn(self):
        if self.score.problem:
            return
        with self._noting_faults(), _without_collector():
            settle()
            times = []
            deadline = time.perf_counter() + TURN_SECONDS
            while not times or time.perf_counter() < deadline:
                times.append(self._timed_call()[0])
            # The median leaves out the first call, which wakes threads and fills caches.
            self.score.seconds = min(self.score.seconds, statistics.median_low(times))

    def check_again(self):
        """A warm call may take another path than the first, or find stale buffers."""
        if not self.score.problem:
            with self._noting_faults():
                self._checked_call()

    def _timed_call(self):
        self.runner.reset()
        start = time.perf_counter()
        result = self.runner.call()
        return time.perf_counter() - start, result

    def _checked_call(self):
        seconds, result = self._timed_call()
        if self.contestant not in LIMITS:
            check(self.runner.outcome(result), self.expected)
        return seconds

    @contextmanager
    def _noting_faults(self):
        try:
            yield
        except WrongAnswer as error:
            self.score.problem = f"wrong: {error}"
        except Exception as error:
            self.score.problem = f"failed: {type(error).__name__}: {error}"


def settle(nap=0.01, patience=100):
    """Wait for the last contestant's workers to stop spinning, or they would steal a core."""
    for _ in range(patience):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


@contextmanager
def _without_collector():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
