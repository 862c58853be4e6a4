"""Which loops over columns run on a few rows at a time."""

import numpy as np
import pytest

from ir.interpreter import interpret
from ir.ops import For, Span
from ir.verifier import verify
from passes.fusion.blocking import block_rows
from tests.ir.samples.layout import get, put
from tests.ir.samples.sample import data, function_of
from tests.passes.fusion.test_widening import loop


def column(x, i):
    return get(x, Span(0, x.shape[0]), i)


def filtering(extra):
    def body(x, gain):
        def step(i, x, level):
            level = level * gain + column(x, i - 1) + extra(x, gain, i)
            return [put(x, level, Span(0, x.shape[0]), i), level]

        return loop(1, 32, step, x, gain)

    return body


BLOCKED = {
    "an element of another array": (lambda x, gain, i: get(gain, i), True),
    "an element of the written array": (lambda x, gain, i: get(x, 0, i - 1), False),
    "a column's sum": (lambda x, gain, i: column(x, i - 1).sum(), False),
    "the rows reversed": (lambda x, gain, i: column(x, i - 1)[::-1], False),
}


@pytest.mark.parametrize("rows", [512, 515])
@pytest.mark.parametrize("name", BLOCKED)
def test_only_independent_rows_are_blocked(name, rows):
    (extra, expected), arguments = (
        BLOCKED[name],
        [data(rows, 32, dtype="i8"), data(rows, dtype="i8")],
    )
    function = function_of(filtering(extra), arguments)
    verify(blocked := block_rows(function))
    assert sum(isinstance(node.op, For) for node in blocked.walk()) == 1 + expected
    for new, old in zip(interpret(blocked, *arguments), interpret(function, *arguments)):
        np.testing.assert_array_equal(new, old)
