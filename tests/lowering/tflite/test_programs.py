"""Plain NumPy, through the tracer, to a file that agrees with it."""

import inspect

import numpy as np
import pytest

import tracer
from tests.ir.samples.sample import data
from tests.lowering.tflite.checking import assert_matches, saved
from tests.programs import neural_networks
from tracer.program.arguments import find

CASES = [
    neural_networks.case_bfgs,
    neural_networks.case_lstm,
    neural_networks.case_transformer_cache,
]
W, BIAS = data(4, 3, 3, 3, dtype="f4"), data(4, dtype="f4")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_a_program_matches(litert, case):
    python, calls = case()
    arguments = calls[0]()
    function = tracer.trace(python, *arguments).optimize().function
    named, state = inspect.signature(python).bind(*arguments).arguments, function.interface.state
    arrays = [
        state[index] if index in state else np.asarray(find(named, path))
        for index, path in enumerate(function.interface.paths)
    ]
    assert_matches(litert, function, arrays, tolerance=1e-3)


def by_columns(x):
    return neural_networks.conv_block(x, W, BIAS)


def by_loops(x):
    padded = np.zeros((len(x), 3, 10, 10), x.dtype)
    padded[:, :, 1:-1, 1:-1] = x
    y = np.zeros((len(x), 4, 8, 8), x.dtype)
    for i in range(3):
        for j in range(3):
            y += np.einsum("nchw,fc->nfhw", padded[:, :, i : i + 8, j : j + 8], W[:, :, i, j])
    pooled = np.full((len(x), 4, 4, 4), -np.inf, x.dtype)
    for i in range(2):
        for j in range(2):
            pooled = np.maximum(pooled, y[:, :, i::2, j::2])
    return pooled


@pytest.mark.parametrize("batch", ["2", "n"])
@pytest.mark.parametrize("block", [by_columns, by_loops])
def test_xnnpack_takes_a_convolution_and_pooling_as_people_write_them(litert, block, batch):
    x = data(2, 3, 8, 8, dtype="f4")
    program = tracer.trace(block, tracer.spec(f"f32[{batch}, 3, 8, 8]")).optimize()
    run = litert.run(saved(program.function), [{"x": x}])
    np.testing.assert_allclose(run.outputs[0]["output_0"], block(x), atol=1e-4)
    assert (run.delegated, run.undelegated) == (1, [])
