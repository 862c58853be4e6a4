"""Networks, their gradients and optimisers."""

import math
from dataclasses import dataclass, field

import numpy as np

from ._inputs import seeded


def softmax(x, axis=-1):
    e = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def layer_norm(x, eps=1e-5):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


class Transformer:
    def __init__(self, rng, vocab=20, dim=16, heads=2, layers=2, max_len=32):
        def init(*shape):
            return (0.2 * rng.normal(size=shape)).astype(np.float32)

        self.heads = heads
        self.embed, self.position = init(vocab, dim), init(max_len, dim)
        self.blocks = [
            {
                "qkv": init(dim, 3 * dim),
                "out": init(dim, dim),
                "up": init(dim, 2 * dim),
                "down": init(2 * dim, dim),
            }
            for _ in range(layers)
        ]
        self.keys = np.zeros((layers, heads, max_len, dim // heads), dtype=np.float32)
        self.values = np.zeros_like(self.keys)
        self.length = 0

    def forward(self, tokens):
        n = len(tokens)
        start, end = self.length, self.length + n
        assert end <= len(self.position), "context is full"
        x = self.embed[tokens] + self.position[start:end]
        mask = np.triu(np.full((n, end), -np.inf, dtype=x.dtype), k=start + 1)
        for i, block in enumerate(self.blocks):
            qkv = np.split(layer_norm(x) @ block["qkv"], 3, axis=-1)
            q, k, v = (a.reshape(n, self.heads, -1).transpose(1, 0, 2) for a in qkv)
            self.keys[i, :, start:end] = k
            self.values[i, :, start:end] = v
            scores = q @ self.keys[i, :, :end].swapaxes(-1, -2) / math.sqrt(q.shape[-1])
            attended = softmax(scores + mask) @ self.values[i, :, :end]
            x = x + attended.transpose(1, 0, 2).reshape(n, -1) @ block["out"]
            x = x + gelu(layer_norm(x) @ block["up"]) @ block["down"]
        self.length = end
        return softmax(layer_norm(x[-1]) @ self.embed.T)


def case_transformer_cache():
    """A float32 decoder whose preallocated key-value cache fills from call to call."""
    model = Transformer(np.random.default_rng(0))
    return model.forward, seeded(lambda rng, n=4: (rng.integers(0, 20, n),), n=1)


def rope(x, position):
    angle = position * 10000.0 ** (-np.arange(0, x.size, 2) / x.size)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([x[::2] * cos - x[1::2] * sin, x[::2] * sin + x[1::2] * cos], -1).ravel()


def generate(weights, prompt, max_new=8, eos=0):
    embed, wq, wk, wv, head = weights
    tokens = prompt.tolist()
    keys = values = None
    for position in range(len(prompt) + max_new - 1):
        x = embed[tokens[position]]
        x = x / np.sqrt(np.mean(x * x) + 1e-6)
        q, k, v = rope(x @ wq, position), rope(x @ wk, position), x @ wv
        keys = k[None] if keys is None else np.concatenate((keys, k[None]))
        values = v[None] if values is None else np.concatenate((values, v[None]))
        if position < len(prompt) - 1:
            continue
        logits = (x + softmax(keys @ q / len(q) ** 0.5) @ values) @ head
        logits[tokens[-2:]] -= 2.0  # discourage repeats
        tokens.append(int(logits.argmax()))
        if tokens[-1] == eos:
            break
    return tokens[len(prompt) :]


def case_generate():
    """Greedy decoding with rotary positions and a cache grown by concatenation."""

    def make(rng):
        shapes = [(10, 8), (8, 8), (8, 8), (8, 8), (8, 10)]
        return [rng.normal(0, 0.4, shape) for shape in shapes], rng.integers(1, 10, 3)

    return generate, seeded(make)


@dataclass
class Adam:
    lr: float = 0.01
    betas: tuple = (0.9, 0.999)
    eps: float = 1e-8
    max_norm: float = 4.0
    t: int = 0
    m: dict = field(default_factory=dict)
    v: dict = field(default_factory=dict)

    def step(self, params, grads):
        self.t += 1
        b1, b2 = self.betas
        total = math.sqrt(sum(np.sum(g**2) for g in grads.values()))
        scale = self.max_norm / total if total > self.max_norm else 1.0
        for name, p in params.items():
            if name not in self.m:
                self.m[name] = np.zeros_like(p)
                self.v[name] = np.zeros_like(p)
            g = scale * grads[name]
            self.m[name] = b1 * self.m[name] + (1 - b1) * g
            self.v[name] = b2 * self.v[name] + (1 - b2) * g * g
            m_hat = self.m[name] / (1 - b1**self.t)
            v_hat = self.v[name] / (1 - b2**self.t)
            p -= self.lr * m_hat / (np.sqrt(v_hat) + self.eps)
        return params, total


def case_adam():
    """Adam with gradient clipping, a step counter and moments created on first use."""

    def make(rng):
        return tuple({"W": rng.normal(size=(5, 3)), "b": rng.normal(size=3)} for _ in range(2))

    return Adam().step, seeded(make)


class Dense:
    def __init__(self, rng, n_in, n_out):
        self.W = rng.normal(0, np.sqrt(2 / n_in), (n_in, n_out))
        self.b = np.zeros(n_out)
        self.vW, self.vb = 0, 0

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, grad, lr=0.05, momentum=0.9):
        upstream = grad @ self.W.T
        self.vW = momentum * self.vW - lr * self.x.T @ grad
        self.vb = momentum * self.vb - lr * grad.sum(axis=0)
        self.W += self.vW
        self.b += self.vb
        return upstream


class ReLU:
    def forward(self, x):
        self.mask = x > 0
        return x * self.mask

    def backward(self, grad):
        return grad * self.mask


class Sequential:
    def __init__(self, *layers):
        self.layers = list(layers)

    def train_epoch(self, X, y, batch_size=8):
        losses = []
        for i in range(0, len(X), batch_size):
            out, target = X[i : i + batch_size], y[i : i + batch_size]
            for layer in self.layers:
                out = layer.forward(out)
            grad = softmax(out)
            rows = np.arange(len(target))
            losses.append(-np.log(grad[rows, target]).mean())
            grad[rows, target] -= 1
            grad /= len(target)
            for layer in reversed(self.layers):
                grad = layer.backward(grad)
        return np.mean(losses)


def case_train_epoch():
    """Layer objects trained with momentum, on minibatches of which the last is short."""
    rng = np.random.default_rng(0)
    net = Sequential(Dense(rng, 5, 12), ReLU(), Dense(rng, 12, 3))
    return net.train_epoch, seeded(lambda rng: (rng.normal(size=(28, 5)), rng.integers(0, 3, 28)))


def lstm(xs, lengths, W, U, b):
    batch, steps, _ = xs.shape
    H = U.shape[0]
    h = np.zeros((batch, H), dtype=xs.dtype)
    c = np.zeros_like(h)
    outputs = []
    for t in range(steps):
        i, f, o, g = np.hsplit(xs[:, t] @ W + h @ U + b, 4)
        c_new = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h_new = sigmoid(o) * np.tanh(c_new)
        alive = (t < lengths)[:, np.newaxis]
        h, c = np.where(alive, h_new, h), np.where(alive, c_new, c)
        outputs.append(h * alive)
    return np.stack(outputs, axis=1), (h, c)


def case_lstm():
    """A float32 LSTM over padded sequences."""

    def make(rng, steps=7):
        shapes = [(3, steps, 4), (4, 24), (6, 24), (24,)]
        xs, *weights = (rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes)
        return xs, rng.integers(1, steps + 1, 3), *weights

    return lstm, seeded(make, steps=4)


def conv_block(x, w, b, stride=1, pad=1):
    """Convolution by im2col, ReLU and 2x2 max pooling."""
    N, C, H, W = x.shape
    F, _, kh, kw = w.shape
    oh = (H + 2 * pad - kh) // stride + 1
    ow = (W + 2 * pad - kw) // stride + 1
    x = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)], "constant")
    cols = np.empty((N, oh, ow, C, kh, kw), dtype=x.dtype)
    for i, j in np.ndindex(kh, kw):
        patch = x[:, :, i : i + stride * oh : stride, j : j + stride * ow : stride]
        cols[..., i, j] = np.moveaxis(patch, 1, -1)
    out = cols.reshape(N * oh * ow, -1).dot(w.reshape(F, -1).T) + b
    out = out.reshape(N, oh, ow, F).transpose(0, 3, 1, 2)
    out[out < 0] = 0
    return out.reshape(N, F, oh // 2, 2, ow // 2, 2).max(axis=(3, 5))


def case_conv_block():
    """A float32 convolution layer with six-dimensional temporaries."""

    def make(rng):
        shapes = [(2, 3, 8, 8), (4, 3, 3, 3), (4,)]
        return tuple(rng.normal(0.1, 0.5, shape).astype(np.float32) for shape in shapes)

    return conv_block, seeded(make)


def bfgs(objective, x, tol=1e-3, max_iter=50):
    identity = np.eye(x.size)
    H = identity
    fx, g = objective(x)
    k = 0
    while np.linalg.norm(g) > tol and k < max_iter:
        direction = -H @ g
        step = 1.0
        while objective(x + step * direction)[0] > fx + 1e-4 * step * (g @ direction):
            step *= 0.5
        s = step * direction
        x = x + s
        fx, g_new = objective(x)
        y, g = g_new - g, g_new
        if (curvature := y @ s) > 1e-12:
            V = identity - np.outer(s, y) / curvature
            H = V @ H @ V.T + np.outer(s, s) / curvature
        k += 1
    return x, fx, k


def fit_neuron(X, y, decay=0.1):
    def objective(w):
        margin = y * (X @ w)
        loss = np.logaddexp(0, -margin).mean() + decay / 2 * w @ w
        return loss, decay * w - X.T @ (y * sigmoid(-margin)) / len(y)

    return bfgs(objective, np.zeros(X.shape[1]))


def case_bfgs():
    """BFGS on a closure, with a backtracking loop inside the main loop."""
    return fit_neuron, seeded(lambda rng: (rng.normal(0, 4, (25, 4)), rng.choice([-1, 1], 25)))
