"""Slices are written without the clamps that Python makes itself, and still pick the same."""

import itertools

import numpy as np
import pytest

from ir import functions as fn
from lowering.numpy_source import compile_function
from tests.ir.samples.sample import function_of
from tests.lowering.numpy_source.test_module import loaded


def ends(n, i):
    return [None, 0, 1, 3, -1, -3, i, i % 4, i % 4 + 2, n - 1, n // 2]


@pytest.mark.parametrize("step", [1, 2, -1, -3])
@pytest.mark.parametrize("length", ["n", "5"])
def test_every_kind_of_slice(step, length):
    def parts(x, i, n):
        return [x[start:stop:step] for start, stop in itertools.product(ends(n, i), repeat=2)]

    def body(x, i):
        return parts(x, i, fn.size(x.shape[0]))

    executable = compile_function(function_of(body, [np.arange(5), np.array(0)], (), {"x": length}))
    for n, i in itertools.product(range(7) if length == "n" else [5], range(-7, 8)):
        actual, expected = executable(np.arange(n), np.array(i)), parts(np.arange(n), i, n)
        assert [y.tolist() for y in actual] == [y.tolist() for y in expected]


PICKS = {
    "plain": lambda x, i, where: x[i],
    "shifted": lambda x, i, where: x[i % 5 - 1] + x[-3],
    "from the end": lambda x, i, where: x[-1 - i % 5],
    "indirect": lambda x, i, where: x[x[i] + 1],
    "by an array": lambda x, i, where: x[x + i],
    "not chosen": lambda x, i, where: where(i > 0, 0, x[i] * 2),
    "after a false flag": lambda x, i, where: (i > 0) & (x[i] > 0),
}


@pytest.mark.parametrize("name", PICKS)
def test_a_saved_module_raises_where_numpy_does(name):
    def body(x, i):
        return [PICKS[name](x, i, fn.where)]

    entry = loaded(function_of(body, [np.arange(5), np.array(0)], (), {"x": "n"}))
    for n, i in itertools.product(range(5), range(-6, 6)):
        try:
            expected = PICKS[name](np.arange(n), i, np.where)
        except IndexError:
            with pytest.raises(IndexError):
                entry(np.arange(n), i)
        else:
            assert np.array_equal(entry(np.arange(n), i)[0], expected)
