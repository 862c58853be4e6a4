"""What a sample is, and the data that samples run on."""

import inspect
import zlib
from collections.abc import Callable
from functools import cached_property

import attrs
import numpy as np

from ir import functions as fn
from ir.builder import Builder
from ir.errors import Location
from ir.graph import Function, Value
from ir.interface import Interface, Output
from ir.symbolic import Sym
from ir.types import TensorType

LINE = Location("model.py", 7)
"""Where every node of a sample claims to come from."""


@attrs.frozen(slots=False, eq=False)
class Sample:
    name: str
    build: Callable[[], Function]
    calls: tuple[tuple[np.ndarray, ...], ...]
    """The arguments of each call. Some calls raise."""

    @cached_property
    def function(self):
        return self.build()

    def __str__(self):
        return self.name


SAMPLES: list[Sample] = []


def function_of(body, arrays, writes=(), shapes=None):
    """`body` on parameters like `arrays`. `shapes` gives some of them sizes: `{"x": "n 3"}`.

    The body returns the results, and then the new value of each parameter named in `writes`.
    """
    names, sizes = list(inspect.signature(body).parameters), {}

    def dim(word):
        return int(word) if word.isdigit() else sizes.setdefault(word, Value.length(word)).dim

    def parameter(name, array):
        symbolic = shapes and name in shapes
        shape = tuple(map(dim, shapes[name].split())) if symbolic else array.shape
        return Value(TensorType(array.dtype, shape), name)

    params = list(map(parameter, names, arrays))
    with Builder() as builder:
        builder.location = LINE
        results = [fn.lift(result).value for result in body(*map(Sym, params))]
        returns = tuple(map(Output, range(len(results) - len(writes))))
        paths = tuple((name,) for name in names)
        interface = Interface(paths, returns, tuple(map(names.index, writes)))
        return builder.function(body.__name__, params, results, interface)


def sample(*calls, variant=None, writes=(), **shapes):
    """Registers the decorated body. Each of `calls` is a tuple of arguments."""
    arrays = tuple(tuple(np.array(x, order="C") for x in call) for call in calls)

    def register(body):
        family = body.__module__.rpartition(".")[2]
        name = ".".join(filter(None, (family, body.__name__, variant)))
        SAMPLES.append(Sample(name, lambda: function_of(body, arrays[0], writes, shapes), arrays))
        return body

    return register


def data(*shape, dtype="f8", seed=0):
    """Ordinary values: finite, of moderate size and of both signs."""
    dtype = np.dtype(dtype)
    random = np.random.default_rng([seed, zlib.crc32(dtype.name.encode()), *shape])
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-9, 10), "u": (0, 19)}[dtype.kind]
        return np.asarray(random.integers(low, high, shape), dtype)
    real, imag = random.uniform(-2, 2, (2, *shape))
    return np.asarray(real + 1j * imag if dtype.kind == "c" else real, dtype)


def extremes(dtype):
    """The values of `dtype` on which code goes wrong, and a few plain ones."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True, True])
    if dtype.kind in "iu":
        limits, bits = np.iinfo(dtype), 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, bits - 1, bits, 100, limits.max - 1, limits.max, -1, -2, -7]
        return np.array(
            [v for v in [*values, limits.min + 1, limits.min] if v >= limits.min], dtype
        )
    if dtype.kind == "c":
        values = [0, 1, -1, 1j, 0.5 - 2j, -1.5 + 0.25j, 0.5 + 3j, -2 - 0.75j, 0.125 + 0.25j]
        return np.array(values, dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, 1e-3, 0.5, 1, 1.5, 2.5, 3, 20.3, 100, limits.max, np.inf]
    return np.array([*sizes, *(-np.array(sizes, "f8")), np.nan], dtype)
