"""Seeded arguments for the cases."""

from functools import partial

import numpy as np


def seeded(make, **other_sizes):
    """Return calls of `make(rng)`: two at its default sizes, and one at `other_sizes` if given."""

    def call(seed, **sizes):
        return make(np.random.default_rng(seed), **sizes)

    calls = [partial(call, 1), partial(call, 2)]
    if other_sizes:
        calls.append(partial(call, 3, **other_sizes))
    return calls
