"""The source reads as a person would write it."""

import inspect
import re

import numpy as np
import pytest

from ir import functions as fn
from ir.functions.indexing import setitem
from ir.ops import Concatenate
from ir.symbolic import emit
from lowering.numpy_source import to_source
from tests.ir.samples.layout import reshaped
from tests.ir.samples.sample import data, function_of


def assert_body(body, arguments, expected, writes=(), **shapes):
    """Compares what follows the checks of the arguments."""
    source = to_source(function_of(body, list(map(np.asarray, arguments)), writes, shapes))
    lines = source.partition(f"def {body.__name__}(")[2].splitlines()[1:]
    kept = [line[4:] for line in lines if not re.search(r"_argument|_require_apart", line)]
    assert "\n".join(kept) == inspect.cleandoc(expected)


def test_a_layer():
    def layer(x, w, b):
        y = x @ w.T + b
        e = fn.apply("exp", y - y.max(axis=-1, keepdims=True))
        e.value.name = "e"
        return [0.5 * e / e.sum(axis=-1, keepdims=True)]

    arguments = [data(*shape, dtype="f4") for shape in [(2, 3), (4, 3), (4,)]]
    expected = """
        t = x @ w.T + b
        e = np.exp(t - t.max(axis=-1, keepdims=True))
        return (0.5 * e / e.sum(axis=-1, keepdims=True),)
    """
    assert_body(layer, arguments, expected, x="batch 3")


def test_a_stencil_of_any_length():
    def smooth(u):
        def step(_, u):
            change = (u[2:] - 2 * u[1:-1] + u[:-2]) * 0.1
            return [setitem(u, np.s_[1:-1], u[1:-1] + change)]

        return fn.for_loop(0, 100, step, u)

    expected = """
        for _ in range(100):
            u[1:-1] += (u[2:] - 2.0 * u[1:-1] + u[:-2]) * 0.1
        return ()
    """
    assert_body(smooth, [data(9)], expected, writes=["u"], u="n")


def test_new_axes_masks_and_promotion():
    def mixed(x, k):
        return [x[:, None] - x, x[x > 0], k * 0.5, (x > 1).sum()]

    expected = "return x[:, None] - x, x[x > 0.0], k * 0.5, np.array((x > 1.0).sum())"
    assert_body(mixed, [data(5), data(5, dtype="i4")], expected)


def test_a_vector_of_scalars():
    def direction(angle):
        sine = fn.apply("sin", angle)
        parts = [reshaped(x, 1) for x in (sine, -angle, sine)]
        return [emit(Concatenate(0), *parts, fn.lift(np.array([0.0, 1.0])))]

    expected = """
        t = np.sin(angle)
        return (np.array([t, -angle, t, 0.0, 1.0]),)
    """
    assert_body(direction, [0.5], expected)


def test_a_while_loop_has_its_test_in_the_header():
    def halve(x):
        return fn.while_loop(lambda x: abs(x).max() > 1, lambda x: [x.T / 2], x)

    expected = """
        x2 = x.copy()
        while np.abs(x2).max() > 1.0:
            x2 = x2.T / 2.0
        return (x2,)
    """
    assert_body(halve, [data(3, 3)], expected)


def test_a_loop_that_always_starts_ends_with_break():
    def count(x):
        return fn.while_loop(lambda i: i < 9, lambda i: [i + x], 0)

    expected = """
        t = np.int64(0)
        while True:
            t += x
            if t >= 9:
                break
        return (np.array(t),)
    """
    assert_body(count, [2], expected)


def test_an_array_that_nobody_writes_is_not_copied_into_a_branch():
    def pick(x, y, flag):
        (chosen,) = fn.cond(flag, lambda: [x], lambda: [y[::-1]])
        return [-chosen]

    expected = """
        if not flag:
            x = y[::-1]
        return (-x,)
    """
    assert_body(pick, [data(3), data(3), True], expected)


def test_numpy_checks_an_index_by_itself():
    def lookup(table, ids, i):
        return [table[ids], setitem(table, i, table[i] * 2)]

    expected = """
        t = table[ids]
        table[i] *= 2.0
        return (t,)
    """
    assert_body(lookup, [data(9), [1, 2], 3], expected, writes=["table"])


@pytest.mark.parametrize("limit", [5, 9])
def test_a_stricter_check_stays(limit):
    def lookup(table, i):
        fn.require(i < limit, "IndexError", "too far")
        return [table[i]]

    assert ("too far" in to_source(function_of(lookup, [data(9), np.array(0)]))) == (limit < 9)
