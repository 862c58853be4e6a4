"""The thread pool.

Each thread starts on its own share of the chunks, so that the steps of a time loop find their data
in the same cache, and then helps with the other shares. The caller waits only for workers that have
joined in: one that is asleep, or has lost its core to BLAS, delays nothing.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any

from lowering.native.runtime.host import thread_count
from lowering.native.runtime.subset.loader import in_python
from lowering.native.runtime.subset.words import (
    CACHE_LINE,
    Function,
    IntFunction,
    Pointer,
    Record,
    address,
    atomic_load,
    atomic_min,
    atomic_store,
    exchange,
    fetch_add,
    local,
)
from lowering.native.runtime.support.capi import (
    acquire_lock,
    free_lock,
    new_lock,
    release_lock,
    start_thread,
)
from lowering.native.runtime.support.memory import pause
from lowering.native.runtime.support.records import Context
from lowering.native.runtime.support.signals import TICK_MICROSECONDS, attend

MOST_THREADS = 256
SPINS = 4096
"""About 0.1 ms: long enough to bridge the gap between two kernels."""
FOREVER = -1


class Job(Record):
    task: IntFunction
    closure: int
    shares: int
    stop: int
    """The first chunk that has failed, or else their number. Later ones are skipped."""


class Worker(Record):
    """The caller is worker 0."""

    next: int
    end: int
    asleep: int
    bell: int


class Pool(Record):
    job: Job
    generation: int
    inside: int
    """The number of workers that may be looking at the job."""
    busy: int
    started: int


class Settings(Record):
    threads: int


POOL, SETTINGS = Pool.static(Pool.size()), Settings.static(Settings.size())
WORKER_BYTES = 2 * CACHE_LINE
WORKERS = Pointer.static(MOST_THREADS * WORKER_BYTES)


@in_python
def start(code: dict[str, Function]) -> None:
    set_threads(thread_count())
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: ctypes.memset(POOL, 0, Pool.size()))


@in_python
def set_threads(count: int) -> None:
    """Only while no compiled code runs."""
    SETTINGS.fill(threads=min(count, MOST_THREADS))


def threads() -> int:
    return SETTINGS.threads


def parallel_for(context: Context, task: Any, closure: int, chunks: int) -> int:
    shares = min(chunks, SETTINGS.threads)
    # A worker may need the GIL, if only because `tracemalloc` is watching.
    if shares < 2 or context.program.keeps_gil or exchange(address(POOL.busy), 1):
        for chunk in range(chunks):
            if IntFunction(task)(closure, chunk, 0):
                return 1
        return 0

    _start_workers(shares)
    job = local(Job)
    job.task, job.closure, job.shares, job.stop = task, closure, shares, chunks
    for index in range(shares):
        _worker(index).next = chunks * index // shares
        _worker(index).end = chunks * (index + 1) // shares
    atomic_store(address(POOL.job), job)
    fetch_add(address(POOL.generation), 1)
    for index in range(1, min(shares, POOL.started)):
        _wake(_worker(index))

    _work(job, 0)
    exchange(address(POOL.job), 0)
    inside = atomic_load(address(POOL.inside))
    while inside:
        _wait(_worker(0), address(POOL.inside), inside, TICK_MICROSECONDS)
        if atomic_load(context.attention):
            attend(context)
        inside = atomic_load(address(POOL.inside))
    atomic_store(address(POOL.busy), 0)
    return job.stop < chunks or context.error_type


def _worker(index: int) -> Worker:
    return Worker(WORKERS + index * WORKER_BYTES)


def _start_workers(count: int) -> None:
    """If the system has no more threads to give, the others take their shares."""
    while POOL.started < count:
        worker = _worker(POOL.started)
        worker.asleep, worker.bell = 0, new_lock()
        acquire_lock(worker.bell, FOREVER, 0)
        if POOL.started and start_thread(_serve, POOL.started) == -1:
            free_lock(worker.bell)
            return
        POOL.started += 1


def _serve(index: int) -> None:
    while True:
        generation = atomic_load(address(POOL.generation))
        fetch_add(address(POOL.inside), 1)
        job = Job(atomic_load(address(POOL.job)))
        if job and index < job.shares:
            _work(job, index)
        if fetch_add(address(POOL.inside), -1) == 1:
            _wake(_worker(0))
        _wait(_worker(index), address(POOL.generation), generation, FOREVER)


def _work(job: Job, index: int) -> None:
    for turn in range(job.shares):
        share = _worker((index + turn) % job.shares)
        while atomic_load(address(share.next)) < share.end:
            chunk = fetch_add(address(share.next), 1)
            if chunk >= min(share.end, atomic_load(address(job.stop))):
                break
            if job.task(job.closure, chunk, index):
                atomic_min(address(job.stop), chunk)


def _wait(worker: Worker, word: int, old: int, microseconds: int) -> None:
    """Until the word changes. Whoever clears `asleep` from outside rings the bell, once."""
    for _ in range(SPINS):
        if atomic_load(word) != old:
            return
        pause()
    exchange(address(worker.asleep), 1)
    if atomic_load(word) == old and acquire_lock(worker.bell, microseconds, 0):
        return
    if not exchange(address(worker.asleep), 0):
        acquire_lock(worker.bell, FOREVER, 0)


def _wake(worker: Worker) -> None:
    if atomic_load(address(worker.asleep)) and exchange(address(worker.asleep), 0):
        release_lock(worker.bell)
