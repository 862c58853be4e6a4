"""The error and speed of the vector maths, as a table: `python -m benchmarks.maths`.

True values come from `np.longdouble`, which must be wider than a double, and from mpmath.
"""

import timeit

import mpmath
import numpy as np
import scipy.special

from lowering.native.maths import NAMES, Kernel
from lowering.native.runtime import host
from tests.lowering.native.maths.harness import BLOCK, apply, compiled, samples, ulps


def true_values(name, operands):
    if operands[0].dtype == np.float32:
        function = getattr(np, name, None) or getattr(scipy.special, name)
        return function(*(x.astype(np.float64) for x in operands))
    if hasattr(np, name):
        return getattr(np, name)(*(x.astype(np.longdouble) for x in operands))
    with mpmath.workdps(25):
        values = [getattr(mpmath, name)(x) if x == x else x for x in operands[0].clip(-30, 30)]
        return np.array([str(value) for value in values]).astype(np.longdouble)


def nanoseconds(function, operands):
    """An element, with the data in cache. The first operand is restored for each run."""
    first = operands[0].copy()

    def best(step):
        return min(timeit.repeat(step, lambda: np.copyto(first, operands[0]), number=1, repeat=200))

    return best(lambda: function(first, *operands[1:])) / len(first) * 1e9


def measure(name, dtype):
    lanes = 2 * host().lanes(dtype)
    theirs = getattr(np, name, None) or getattr(scipy.special, name)
    slow_truth = dtype == np.float64 and not hasattr(np, name)
    operands = samples(name, dtype, 10_000 if slow_truth else 300_000)
    got, truth = apply(name, lanes, *operands), true_values(name, operands)
    # SciPy's erfc is itself hundreds of ULP out, so these two are held against the true value.
    expected = theirs(*operands) if hasattr(np, name) else truth.astype(dtype)
    usual = [np.random.default_rng(k).uniform(0, 1, 200 * BLOCK).astype(dtype) for k in (0, 1)]
    usual = usual[: len(operands)]
    return [
        ulps(got, truth).max(),
        ulps(got, expected).max(),
        nanoseconds(compiled(Kernel(name, dtype, lanes)), usual),
        nanoseconds(lambda *xs: theirs(*xs, out=xs[0]), usual),
    ]


def main():
    columns = ["ULP", "ULP from NumPy", "ns", "NumPy's ns"]
    print("| |", " | ".join(f"{d} {column}" for d in ("f32", "f64") for column in columns), "|")
    print("|---" * 9 + "|")
    for name in sorted(NAMES):
        with np.errstate(all="ignore"):
            figures = [measure(name, np.dtype(dtype)) for dtype in (np.float32, np.float64)]
        cells = [f"{a:.1f} | {b:.0f} | {c:.2f} | {d:.1f}" for a, b, c, d in figures]
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
