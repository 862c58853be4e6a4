"""A network in plain NumPy, trained here and then inside LiteRT, from the same step.

python examples/train_network.py
"""

import tempfile
from pathlib import Path

import numpy as np

import tracer

STEPS = 300


def logits(params, x):
    hidden = np.tanh(x @ params["w1"] + params["b1"])
    return hidden @ params["w2"] + params["b2"]


def loss(params, x, targets):
    z = logits(params, x)
    z -= z.max(axis=1, keepdims=True)
    log_p = z - np.log(np.exp(z).sum(axis=1, keepdims=True))
    return -np.mean(np.sum(targets * log_p, axis=1))


@tracer.jit
def step(params, x, targets):
    value, slopes = tracer.value_and_grad(loss)(params, x, targets)
    return {"loss": value} | {name: params[name] - 0.5 * slopes[name] for name in params}


def spirals(random, n=300):
    labels, radius = np.arange(n) % 3, random.uniform(0.2, 2, n)
    angle = 2 * radius + labels * 2 * np.pi / 3
    x = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return x.astype("f4"), np.eye(3, dtype="f4")[labels]


def train(where, step, params, x, targets):
    for _ in range(STEPS):
        params = step(params, x, targets)
        value = float(params.pop("loss"))
    accuracy = np.mean(logits(params, x).argmax(axis=1) == targets.argmax(axis=1))
    print(f"{where}: loss {value:.3f}, accuracy {accuracy:.0%}")


def main():
    random = np.random.default_rng(0)
    x, targets = spirals(random)
    shapes = {"w1": (2, 32), "b1": (32,), "w2": (32, 3), "b2": (3,)}
    params = {name: random.normal(0, 0.5, shape).astype("f4") for name, shape in shapes.items()}
    train("native code", step, params, x, targets)

    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError:
        print("install numpy-tracer[litert] to train inside LiteRT too")
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "step.tflite")
        step.trace(params, x, targets).save(path)
        run = Interpreter(model_content=path.read_bytes()).get_signature_runner()

    def litert_step(params, x, targets):
        return run(x=x, targets=targets, **{f"params.{name}": w for name, w in params.items()})

    train("LiteRT", litert_step, params, x, targets)


if __name__ == "__main__":
    main()
