"""Where the runtimes' kernels mean something else than NumPy, a file still gives NumPy's result."""

import io

import numpy as np
import pytest

import tracer
from lowering import onnx, tflite
from lowering.export.checking.written import DEFAULT_SIGNATURE
from tests.lowering.tflite.checking import differences

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::tracer.ExportWarning")]

INF, NAN, INT_MIN = np.inf, np.nan, np.iinfo("i4").min
X = np.arange(-5, 7, dtype="f4").reshape(3, 4) / 2
WITH_NAN = np.where(np.eye(3, 4), NAN, X).astype("f4")


def floats(*items):
    return np.array(items, "f4")


def integers(*items):
    return np.array(items, "i4")


def scatters(x, index):
    assigned, added = x.copy(), x.copy()
    assigned[index] = np.arange(len(index), dtype="f4")[:, None]
    np.add.at(added, index, 1)
    x = x.copy()
    x[index[0]] = 9
    return assigned, added, x


def finer_scatter(x, index):
    total = x[:, 0].copy()
    np.add.at(total, index, x[1].astype("f8"))
    return [total]


def masked_softmax(x):
    e = np.exp(np.where(x > 2, -INF, x) - 2)
    return [e / e.sum(-1, keepdims=True)]


PITFALLS = {
    "infinity": (lambda x: [1 / x, x + 1, np.isinf(x * 2), 1 / x == INF], floats(0, INF, -INF, 2)),
    "a mask of infinity": (masked_softmax, X),
    "exp and roots": (lambda x: [np.exp(x), 1 / np.sqrt(x), np.log(x)], floats(NAN, 0, 4, -1)),
    "floor division": (
        lambda a, b: [a // b, a % b],
        floats(1, -7, 7, 3, 0),
        floats(0.1, 2, -2, 0, 0),
    ),
    "integer divisors": (
        lambda a, b: [a // b, a % b, np.fmod(a, b), a * a, a - 1],
        integers(-7, 7, 5, INT_MIN, 6),
        integers(2, -2, 0, -1, 3),
    ),
    "rounding and signs": (
        lambda x: [np.rint(x), np.sign(x), x**3, np.cumsum(x > 0), np.cumsum(x)],
        floats(0.5, 1.5, 2.5, -2.5, 0, NAN),
    ),
    "NaN in either operand": (
        lambda a, b: [np.maximum(a, b), np.maximum(b, a), np.minimum(a, b), np.maximum(a + b, 0)],
        WITH_NAN,
        X,
    ),
    "NaN in any position": (lambda x: [x.max(1), x.min(0), x.argmax(1), x.argmin(0)], WITH_NAN),
    "ties": (lambda x: [x.argmax(1), x.max(1)], floats([1, 3, 3], [-INF, -INF, -INF])),
    "negative indices": (lambda x, i: [x[i], x[i, i], x[i[0]]], X, integers(-1, 0, -3)),
    "repeated indices": (scatters, X, integers(-1, 0, 2, 0)),
    "values of more precision": (finer_scatter, X, integers(-1, 0, 2, 0)),
    "casts": (
        lambda x: [x.astype("i4"), x.astype("i1"), x.astype("i4").astype("u1"), x.astype(bool)],
        floats(-1.7, 300, 0.5, 0),
    ),
    "totals of integers": (lambda x: [x.mean(), (x > 1).sum(), x.sum(())], integers(1, 2, 2, 5)),
    "long sums": (lambda x: [x.sum()], np.full(2**20, 0.1, "f4")),
    "empty arrays": (lambda x: [x[:, :0] @ x.T[:0], np.vstack([x[:0] + 1, x]), x[:0].sum()], X),
    "slices": (lambda x: [x[::-1, 9:0:-2], x[None, -9:2], x[::-1, None, ::-1], x[1, 2::-1]], X),
    "sorting": (
        lambda x: [np.sort(x), np.argsort(x, stable=True)],
        floats(2, NAN, -1, 2, INF, -1, -INF),
    ),
    "transforms": (lambda x: [abs(np.fft.rfft(x, 7)), np.fft.irfft(np.fft.fft(x))], X),
    "broadcasts": (
        lambda x: [np.arctan2(x[:1], x[:, :1]), np.where(x[0, :3] > -2, x[:, :3], 0)],
        X,
    ),
    "bits": (
        lambda a, b: [a & b[:1], a | b, a ^ b, a << b, a >> b],
        integers(-7, 12, INT_MIN),
        integers(5, 31, 1),
    ),
}


def in_litert(request, function, inputs, xnnpack=False):
    tflite.save(function, file := io.BytesIO())
    runner = request.getfixturevalue("litert")
    return runner.run(file.getvalue(), [inputs], xnnpack=xnnpack).outputs[0]


def in_xnnpack(request, function, inputs):
    return in_litert(request, function, inputs, xnnpack=True)


def in_micro(request, function, inputs):
    written = tflite.save(function, file := io.BytesIO(), target="micro")
    written.child = request.getfixturevalue("micro")
    return written.run(file.getvalue(), DEFAULT_SIGNATURE, [inputs])[0]


def in_onnx_runtime(request, function, inputs):
    runner = request.getfixturevalue("onnx_runtime")
    onnx.save(function, file := io.BytesIO())
    return runner.run(file.getvalue(), [inputs])[0]


@pytest.mark.parametrize("run", [in_litert, in_xnnpack, in_micro, in_onnx_runtime])
@pytest.mark.parametrize("name", PITFALLS)
def test_a_file_gives_what_numpy_does(request, name, run):
    python, *arguments = PITFALLS[name]
    program = tracer.trace(python, *arguments).optimize()
    outputs = run(request, program.function, dict(zip(program.inputs, arguments)))
    with np.errstate(all="ignore"):
        results = list(map(np.asarray, python(*arguments)))
    for output, expected in zip(program.outputs, results, strict=True):
        actual = outputs[output]
        assert actual.shape == expected.shape, output
        assert not differences(actual, expected, 2e-5).any(), (output, actual, expected)
