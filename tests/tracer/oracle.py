"""Holding a jitted function to what plain NumPy does."""

import copy
import warnings

import numpy as np
import pytest

import tracer
from ir.ops import Loop
from tracer.comparison import compare

BACKENDS = ("numpy", "native")


def ramp(*shape, dtype=float):
    """1, 2, 3, ... in this shape."""
    return np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def _sharing(result, arguments):
    things = [*(result if isinstance(result, tuple | list) else [result]), *arguments]
    arrays = [(i, x) for i, x in enumerate(things) if isinstance(x, np.ndarray)]
    return [(i, j) for i, a in arrays for j, b in arrays if i < j and np.shares_memory(a, b)]


def observe(function, calls):
    """For each call: its error, or its result, its arguments after it, and what they share."""
    np.random.seed(0)
    seen = []
    for make in calls:
        arguments = make() if callable(make) else copy.deepcopy(make)
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                result = function(*arguments)
        except tracer.Error:
            raise
        except Exception as error:
            seen.append(error)
        else:
            seen.append(copy.deepcopy((result, arguments, _sharing(result, arguments))))
    return seen


def assert_same(build, backend):
    """`build()` gives a function and its calls afresh. Gives the jitted function."""
    wanted = observe(*build())
    function, calls = build()
    jitted = tracer.jit(function, backend=backend)
    for number, (got, want) in enumerate(zip(observe(jitted, calls), wanted), 1):
        if isinstance(got, Exception) and not isinstance(got, type(want)):
            raise got
        if isinstance(want, Exception):
            assert isinstance(got, type(want)), f"call {number} does not raise {want!r}"
        else:
            comparison = compare(got, want, inputs=want[1])
            assert comparison.same, f"call {number}: {comparison}"
    return jitted


def same_as_numpy(*calls, rolled=True):
    """Make a test of a function, called on each of these tuples of arguments on both backends."""

    def decorate(function):
        @pytest.mark.parametrize("backend", BACKENDS)
        def test(backend):
            jitted = assert_same(lambda: (function, calls), backend)
            assert not (rolled and (unrolled := unrolled_ranges(jitted))), unrolled

        return test

    return decorate


def scenario(build):
    """Make a test of a function that gives a function and its calls afresh."""

    @pytest.mark.parametrize("backend", BACKENDS)
    def test(backend):
        assert_same(build, backend)

    return test


def unrolled_ranges(jitted):
    """The loops that were unrolled although they run over numbers or arrays."""
    loops = (loop for entry in jitted._cache.entries for loop in entry.unrolled)
    return [str(loop) for loop in loops if not loop.reason.startswith(("it runs over", "it is"))]


def traces(jitted):
    return len(jitted._cache.entries)


def count_loops(program):
    return sum(isinstance(node.op, Loop) for node in program.function.walk())


def refusal(function, *args):
    """The message with which tracing fails. It must quote the line that says `# here`."""
    with pytest.raises(tracer.TraceError) as caught:
        tracer.jit(function, backend="numpy")(*args)
    assert "# here" in str(caught.value)
    assert caught.value.hint
    return str(caught.value)
