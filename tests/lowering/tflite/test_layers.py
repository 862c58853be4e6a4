"""Networks come out as the builtins that XNNPACK takes."""

import numpy as np
import pytest

from ir import functions as fn
from lowering.tflite.conversion import convert
from passes import optimize
from tests.ir.samples.sample import data, function_of
from tests.lowering.tflite.checking import assert_matches
from tests.passes.layers import LAYERS, f, padded

pytestmark = pytest.mark.filterwarnings("ignore::lowering.export.diagnostics.ExportWarning")


def builtins(function):
    (entry,) = convert({"main": function})[0].signatures
    return [operator.builtin for operator in entry.operators]


def network(litert, body, shape):
    """The builtins of a network with a symbolic batch, which XNNPACK must take in one piece."""
    calls = [(data(batch, *shape, dtype="f4"),) for batch in (2, 1, 5)]
    sizes = {"x": " ".join(map(str, ("n", *shape)))}
    function = optimize(function_of(lambda x: [body(x)], calls[0], shapes=sizes))
    run = assert_matches(litert, function, *calls)
    assert (run.delegated, run.undelegated) == (1, [])
    return builtins(function)


def weights(*shape, seed=0):
    return data(*shape, dtype="f4", seed=seed) / 4


@pytest.mark.parametrize("name", [name for name, layer in LAYERS.items() if layer.composites])
def test_a_recognised_layer_is_one_builtin(litert, name):
    function = optimize(LAYERS[name].build())
    run = assert_matches(litert, function, *LAYERS[name].calls)
    assert (run.delegated, run.undelegated) == (1, [])
    wanted = [{"sigmoid": "LOGISTIC"}.get(key, key.upper()) for key in LAYERS[name].composites]
    assert [builtin for builtin in builtins(function) if builtin in wanted] == wanted


@pytest.mark.parametrize(
    "rectify",
    [
        lambda y: fn.apply("maximum", y, 0),
        lambda y: fn.where(y > 0, y, 0),
        lambda y: y * (y > 0),
        lambda y: fn.setitem(y, y < 0, 0),
        lambda y: f.clip(y * 9, 0, 6),
    ],
)
def test_a_dense_layer_takes_in_its_bias_scale_and_activation(litert, rectify):
    def body(x):
        y = rectify((x @ weights(7, 5) + weights(5)) * weights(5, seed=1) - 0.1)
        return f.softmax(y @ weights(3, 5).T + weights(3), -1)

    assert network(litert, body, (7,)) == ["FULLY_CONNECTED", "FULLY_CONNECTED", "SOFTMAX"]


def test_what_is_no_bias_or_is_used_twice_stays_outside_the_layer(litert):
    def body(x):
        y = x @ weights(4, 4)
        return (y + 1) * y + (x @ weights(4, 4, seed=1) + weights(4, 1)) + (2 - x @ weights(4, 1))

    assert network(litert, body, (4, 4)).count("ADD") == 4


def test_a_residual_network_stays_channels_last(litert):
    def convolve(x, w, stride=1):
        x = padded(x) if w.shape[-1] > 1 else x
        windows = f.sliding_window_view(x, w.shape[2:], (2, 3))[:, :, ::stride, ::stride]
        y = f.einsum("nchwij,fcij->nfhw", windows, w)
        mean, gain = weights(2, len(w), 1, 1)
        return (y - mean) / np.sqrt(abs(gain) + 1) * gain + mean

    def relu(x):
        return fn.apply("maximum", x, 0)

    def body(x):
        x = padded(relu(convolve(x, weights(4, 3, 3, 3))), -np.inf)
        x = fn.max(f.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, ::2], (4, 5))
        y = convolve(relu(convolve(x, weights(6, 4, 3, 3), 2)), weights(6, 6, 3, 3))
        x = relu(y + convolve(x, weights(6, 4, 1, 1), 2))
        return fn.mean(x, (2, 3)) @ weights(6, 2) + weights(2)

    found = network(litert, body, (3, 12, 12))
    assert [name for name in found if name not in ("PAD", "ADD")] == [
        *("TRANSPOSE", "CONV_2D", "MAX_POOL_2D", "CONV_2D", "CONV_2D", "CONV_2D"),
        *("MEAN", "FULLY_CONNECTED"),
    ]


def test_attention_at_several_batches_and_lengths(litert):
    def body(ids):
        x = fn.lift(weights(11, 8))[ids] + fn.lift(weights(16, 8))[: ids.shape[1]]
        q, k, v = (
            fn.transpose((x @ weights(8, 8, seed=n)).reshape(*ids.shape, 2, 4), (0, 2, 1, 3))
            for n in range(3)
        )
        return [fn.mean(f.softmax(q @ k.mT / 2, -1) @ v, 2)]

    calls = [(data(*shape, dtype="i8"),) for shape in ((2, 5), (1, 1), (3, 16))]
    function = optimize(function_of(body, calls[0], shapes={"ids": "batch tokens"}))
    run = assert_matches(litert, function, *calls)
    assert not {"FULLY_CONNECTED", "BATCH_MATMUL", "SOFTMAX", "PAD"} & set(run.undelegated)
    assert "PAD" not in builtins(function)
