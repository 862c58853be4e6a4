"""Branches and loops, in the forms on which LiteRT is known to trip."""

import numpy as np

from ir import functions as fn
from tests.ir.samples.sample import data, function_of
from tests.lowering.tflite.checking import assert_matches
from tests.passes.layers import f


def test_a_body_that_permutes_its_state(litert):
    def body(a, b, c, steps):
        return fn.for_loop(0, steps.value.dim, lambda i, a, b, c: (b, c, a), a, b, c)

    calls = [[*data(3, 4), np.array(steps)] for steps in range(5)]
    assert_matches(litert, function_of(body, calls[0]), *calls)


def test_branches_that_give_constants_and_sizes(litert):
    def body(x, flag):
        ones = np.ones(2, "u2")
        return fn.cond(flag, lambda: [1.0, x.shape[0] + 1, ones], lambda: [x[0], 7, ones + 1])

    calls = [(data(3), np.array(flag)) for flag in (True, False)]
    assert_matches(litert, function_of(body, calls[0], shapes={"x": "n"}), *calls)


def test_products_that_start_empty(litert):
    def substitute(a, x):
        def step(counter, x):
            i = counter.value.dim
            return [fn.setitem(x, i, x[i] - a[i, :i] @ x[:i])]

        return fn.for_loop(0, 4, step, x)

    call = data(4, 4), data(4)
    assert_matches(litert, function_of(substitute, call), call)


def test_a_branch_that_guards_against_an_empty_selection(litert):
    def body(x):
        rows = x[x[:, 0] > 0]
        found = fn.size(rows.shape[0]) > 0
        best = fn.cond(found, lambda: [rows[0], f.argmax(rows[:, 0])], lambda: [x[0], -1])
        return [rows, rows.T @ rows, *best]

    calls = [(x,) for x in (abs(data(4, 3)), -abs(data(4, 3)), data(4, 3))]
    assert_matches(litert, function_of(body, calls[0]), *calls)
