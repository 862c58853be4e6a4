"""Windows, convolutions and spectra, as people write them, become few and fast builtins."""

import numpy as np
import pytest

import tracer
from lowering.tflite.conversion import convert
from tests.ir.samples.sample import data
from tests.lowering.tflite.checking import assert_matches, saved
from tests.programs import neural_networks

pytestmark = pytest.mark.filterwarnings("ignore:a model file cannot raise")

W, BIAS = data(4, 3, 3, 3, dtype="f4"), data(4, dtype="f4")


def test_only_the_windows_that_are_taken_are_gathered(litert):
    def patches(x):
        return np.lib.stride_tricks.sliding_window_view(x, (8, 6), (1, 2))[-1, 1::8, ::-5, 1:]

    x = data(2, 40, 30, dtype="f4")
    function = tracer.trace(patches, x).optimize().function
    assert_matches(litert, function, [x])
    (entry,) = convert({"main": function})[0].signatures
    assert max(tensor.type.count for tensor in entry.tensors()) == x.size
    any_size = tracer.trace(patches, tracer.spec("f32[n, h, w]")).optimize().function
    assert_matches(litert, any_size, [x], [x[:, :17, :11]])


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


def by_pixels(x):
    y = np.zeros((len(x), 4, 6, 6), x.dtype)
    for n, f, i, j in np.ndindex(y.shape):
        y[n, f, i, j] = np.sum(x[n, :, i : i + 3, j : j + 3] * W[f]) + BIAS[f]
    pooled = np.empty((len(x), 4, 3, 3), x.dtype)
    for i in range(0, 6, 2):
        for j in range(0, 6, 2):
            pooled[:, :, i // 2, j // 2] = y[:, :, i : i + 2, j : j + 2].max(axis=(2, 3))
    return pooled


def by_strides(x):
    shape, strides = (len(x), 3, 6, 6, 3, 3), x.strides + x.strides[2:]
    windows = np.lib.stride_tricks.as_strided(x, shape, strides)
    return (windows[:, None] * W[:, :, None, None]).sum(axis=(2, 5, 6)) + BIAS[:, None, None]


@pytest.mark.parametrize("batch", ["1", "n"])
@pytest.mark.parametrize("block", [by_columns, by_loops, by_pixels, by_strides])
def test_xnnpack_takes_a_convolution_and_pooling_as_people_write_them(litert, block, batch):
    x = data(1 if batch == "1" else 3, 3, 8, 8, dtype="f4")
    program = tracer.trace(block, tracer.spec(f"f32[{batch}, 3, 8, 8]")).optimize()
    run = litert.run(saved(program.function), [{"x": x}])
    np.testing.assert_allclose(run.outputs[0]["output_0"], block(x), atol=1e-4)
    assert (run.delegated, run.undelegated) == (1, [])
    builtins = [x.builtin for x in convert({"main": program.function})[0].operators()]
    assert (builtins.count("CONV_2D"), builtins.count("TRANSPOSE")) == (1, 2)
    assert not {"ADD", "MAXIMUM"} & {*builtins}


def test_a_loop_over_pixels_that_is_no_layer_stays_a_loop(litert):
    def spread(x):
        y = np.zeros((2, 6, 6), x.dtype)
        for i, j in np.ndindex(6, 6):
            y[:, i, j] = np.tanh(x[:, i : i + 3, j : j + 3]).std(axis=(1, 2))
        return y

    x = data(2, 8, 8, dtype="f4")
    function = tracer.trace(spread, x).optimize().function
    assert_matches(litert, function, [x])
    assert len(convert({"main": function})[0].operators()) < 40


@pytest.mark.slow
def test_a_convolution_is_found_in_a_large_image():
    def convolve(x):
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
        return np.tensordot(windows, np.ones((96, 3, 3, 2), "f4"), 3)

    function = tracer.trace(convolve, tracer.spec("f32[1, 300, 300, 96]")).optimize().function
    assert [x.builtin for x in convert({"main": function})[0].operators()] == ["CONV_2D"]


@pytest.mark.parametrize("exponent", [1, 2])
def test_xnnpack_takes_a_spectrum(litert, exponent):
    x = data(3, 32, dtype="f4")
    function = tracer.trace(lambda x: abs(np.fft.rfft(x)) ** exponent, x).optimize().function
    assert assert_matches(litert, function, [x], tolerance=1e-4).undelegated == []
    builtins = {x.builtin for x in convert({"main": function})[0].operators()}
    assert ("SQRT" in builtins) == (exponent == 1)


@pytest.mark.parametrize(
    "total",
    [
        lambda x: x[1::2] + x[::2],
        lambda x: np.lib.stride_tricks.sliding_window_view(x.ravel(), 4).mean(-1),
    ],
)
def test_a_moving_sum_keeps_its_nan_with_xnnpack(litert, total):
    x = data(4, 4, 4, dtype="f4")
    x[1, 1, 2] = np.nan
    (outputs,) = litert.run(saved(tracer.trace(total, x).optimize().function), [{"x": x}]).outputs
    np.testing.assert_allclose(outputs["output_0"], total(x), atol=1e-5)
