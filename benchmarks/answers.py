"""Whether a contestant did what NumPy did."""

import jax
import numpy as np

# Loose enough for sums in another order, over thousands of steps; by bits of precision.
TOLERANCES = {32: 2e-4, 64: 1e-9}


class WrongAnswer(Exception):
    pass


def check(outcome, expected):
    """Compare results, arguments and generators' states."""
    for role, ours, theirs in zip(("result", "argument"), outcome, expected):
        ours, theirs = jax.tree.leaves(ours), jax.tree.leaves(theirs)
        if len(ours) != len(theirs):
            raise WrongAnswer(f"{len(ours)} {role}s, not {len(theirs)}")
        for i, pair in enumerate(zip(ours, theirs)):
            if difference := _difference(*pair):
                raise WrongAnswer(f"{role} {i} {difference}")


def _difference(actual, expected):
    if isinstance(expected, np.random.Generator):
        same = actual.bit_generator.state == expected.bit_generator.state
        return None if same else "is at another place in its random stream"
    actual, expected = np.asarray(actual), np.asarray(expected)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
    if np.array_equal(actual, expected):
        return None
    if not np.issubdtype(expected.dtype, np.inexact):
        return f"differs in {np.count_nonzero(actual != expected)} of {expected.size} places"
    # The mean magnitude stands in for elements that cancel to nearly nothing.
    error = np.max(abs(actual - expected) / (abs(expected) + abs(expected).mean()))
    if error <= TOLERANCES[np.finfo(expected.dtype).bits]:
        return None
    return f"has a relative error of {error:.1e}"
