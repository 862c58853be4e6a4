"""Races run in a child process, so that a crash in compiled code costs one row, not the run."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from benchmarks.kernels import KERNELS
from benchmarks.race import Score, race


def race_all(cases, contestants):
    """Yield the scores of each (kernel name, size) in turn."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRACER_CACHE_DIR"] = cache  # Every first call compiles, as the peers' do.
        worker = _start()
        try:
            for name, size in cases:
                try:
                    yield worker.submit(_race, name, size, contestants).result()
                except Exception as error:
                    problem = f"failed: the race itself: {type(error).__name__}: {error}"
                    entered = [c for c in contestants if c in KERNELS[name].ports]
                    yield dict.fromkeys(entered, Score(problem=problem))
                    if isinstance(error, BrokenProcessPool):
                        worker = _start()
        finally:
            worker.shutdown()


def _start():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _race(name, size, contestants):
    return race(KERNELS[name], size, contestants)
