"""The arguments of the cases. A case's parameter names say which it takes."""

import functools
import inspect
import linecache

import numpy as np

SHAPES = {
    "s": (), "e": (0,), "o": (1,), "p": (3,), "q": (3,), "w": (4,), "u": (6,), "v": (6,),
    "E": (0, 3), "M": (3, 3), "A": (3, 4), "B": (3, 4), "C": (4, 3), "T": (2, 3, 4), "U": (2, 4, 3),
}  # fmt: skip
"""Arrays that take the dtype under test. `M` is symmetric and positive definite."""

FIXED = {
    "k": 2,
    "m": -2,
    "t": 0.3,
    "i": np.array([2, 0, -1, 2]),
    "j": np.array([1, 0, 2], np.int32),
    "J": np.array([[1, 0, 2, 2], [0, 0, 1, 2], [2, 1, 0, 1]]),
    "c": np.array([3, 0, 1, 1, 0, 3]),
    "b": np.array([True, False, True, True, False, False]),
    "K": np.arange(12).reshape(3, 4) % 3 == 0,
    "r": np.array([-2.0, -0.5, 0.0, 1.0, 2.5, 4.0]),
    "n": np.array([1.5, np.nan, -np.inf, -0.0, np.inf, np.nan]),
    "N": np.array([[1, np.nan, 3, 2], [np.nan] * 4, [4, -1, np.nan, np.nan]], np.float32),
}
"""Python numbers, indices, counts, masks, rising points, and values that are not finite."""


@functools.cache
def _sample(name, dtype):
    rng, shape, kind = np.random.default_rng(ord(name)), SHAPES[name], np.dtype(dtype).kind
    x = rng.uniform(-4, 4, shape) + (1j * rng.uniform(-4, 4, shape) if kind == "c" else 0)
    if name == "M":
        x = (x + x.conj().T) / 4 + 5 * np.eye(3)
    return np.asarray(x > 0 if kind == "b" else abs(x) if kind == "u" else x).astype(dtype)


def parameters(case):
    return case.__code__.co_varnames[: case.__code__.co_argcount]


def arguments(case, dtype=np.float64):
    """Fresh arguments, which the case may write to."""
    given = (FIXED[name] if name in FIXED else _sample(name, dtype) for name in parameters(case))
    return [x.copy() if isinstance(x, np.ndarray) else x for x in given]


def describe(case):
    """The text of a case's first line."""
    line = linecache.getline(inspect.getfile(case), case.__code__.co_firstlineno)
    return line.partition(":")[2].strip(" ,\n")
