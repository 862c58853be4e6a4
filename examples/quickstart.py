"""One NumPy function as IR, as native code and as a .tflite file.

python examples/quickstart.py
"""

import inspect
import tempfile
import timeit
from pathlib import Path

import numpy as np

import tracer


def gated_softmax(x, gate):
    x = x * np.tanh(gate)
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def milliseconds(function, *args):
    return 1e3 * min(timeit.repeat(lambda: function(*args), number=1, repeat=10))


def run_in_litert(path, x):
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        return None
    return Interpreter(model_path=str(path)).get_signature_runner()(x=x)["output_0"]


def main():
    random = np.random.default_rng(0)
    x = random.standard_normal((4096, 512), dtype=np.float32)
    gate = random.standard_normal(512, dtype=np.float32)
    expected = gated_softmax(x, gate)
    print("1. A function in plain NumPy\n")
    print(inspect.getsource(gated_softmax))

    print("2. Its IR, for any batch size\n")
    program = tracer.trace(gated_softmax, tracer.spec("f32[batch, 512]"), gate)
    print(program)

    print("\n3. Native code, from tracer.jit\n")
    fast = tracer.jit(gated_softmax)
    np.testing.assert_allclose(fast(x, gate), expected, rtol=1e-5)
    before, after = milliseconds(gated_softmax, x, gate), milliseconds(fast, x, gate)
    print(f"NumPy {before:.1f} ms, compiled {after:.1f} ms: {before / after:.1f} times as fast")

    print("\n4. A .tflite file, with the gate inside\n")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "gated_softmax.tflite")
        program.bind(gate=gate).save(path)
        print(f"{path.name} has {path.stat().st_size:,} bytes")
        result = run_in_litert(path, x)
    if result is None:
        print('To check it in LiteRT, install the litert extra: pip install ".[litert]"')
    else:
        np.testing.assert_allclose(result, expected, rtol=1e-4)
        print(f"LiteRT agrees with NumPy to {np.abs(result - expected).max():.1e}")


if __name__ == "__main__":
    main()
