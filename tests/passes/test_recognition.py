import numpy as np
import pytest

from ir import functions as fn
from ir.interpreter import interpret
from ir.ops import Composite
from ir.verifier import verify
from passes import optimize
from passes.recognition import recognise
from tests.ir.samples.sample import data, function_of
from tests.passes.layers import LAYERS


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_found_and_keeps_its_values(name):
    layer = LAYERS[name]
    before = optimize(layer.build())
    verify(after := recognise(before))
    found = [node.op.name for node in after.walk() if isinstance(node.op, Composite)]
    assert found == layer.composites
    for call in layer.calls:
        (actual,), (expected,) = interpret(after, *call), interpret(before, *call)
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


def test_a_mask_that_removes_nan_stays_outside_a_network():
    x = np.array([np.nan, -1, 2], "f4")
    function = recognise(function_of(lambda x: [fn.where(x > 0, x, 0)], [x]))
    np.testing.assert_array_equal(interpret(function, x)[0], [0, 0, 2])


def test_two_rows_of_a_batch_are_not_taken_for_all_of_it():
    def body(x):
        return [fn.max(fn.reshape(x[np.array([0, 1])], (2, 2, 2, 2, 2)), (2, 4))]

    x = data(3, 4, 4, dtype="f4")
    function = function_of(body, [x], shapes={"x": "n 4 4"})
    np.testing.assert_array_equal(interpret(recognise(function), x), interpret(function, x))
