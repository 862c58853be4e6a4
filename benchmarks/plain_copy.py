"""The limit for a memory-bound kernel: a copy that reads and writes as many bytes in all."""

import jax
import numba
import numpy as np


def copy_ports(args, results):
    moved = sum(np.asarray(array).nbytes for array in jax.tree.leaves((args, results)))
    # The target is made once, or page faults would be timed in place of the memory.
    source, target = np.ones((2, moved // 2 // 8))
    return [
        lambda *args: lambda *args: np.copyto(target, source),
        lambda *args: lambda *args: _threaded_copy(target, source),
    ]


@numba.njit(parallel=True)
def _threaded_copy(target, source):
    for i in numba.prange(len(source)):
        target[i] = source[i]
