import numpy as np
import pytest

from ir import functions as fn
from ir.interpreter import interpret
from ir.ops import Composite
from ir.verifier import verify
from passes import optimize
from passes.recognition import recognise
from tests.ir.samples.sample import function_of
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
