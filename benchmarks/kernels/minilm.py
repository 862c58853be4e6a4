"""The example's sentence encoder, with its pretrained weights. Each contestant may prepare them."""

import math

import numba
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numba import float32

import tracer
from benchmarks.kernel import Kernel, njit
from benchmarks.kernels.reductions import layer_norm_row, softmax_row
from examples.sentence_embeddings import HEADS, LAYERS, embed, load_weights

DENSE = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "intermediate.dense",
    "output.dense",
)
NORMS = ("attention.output.LayerNorm", "output.LayerNorm")


def sentences(rng, batch, tokens):
    mask = np.ones((batch, tokens), np.int64)
    mask[1::2, -tokens // 8 :] = 0
    return load_weights(), rng.integers(1000, 30000, mask.shape) * mask, mask


minilm = Kernel(embed, sentences, small=(1, 16), large=(8, 128), name="minilm")
minilm.jax_as_written()


def bound_program(params, ids, mask):
    program = tracer.trace(embed, params, ids, mask).bind(params=params).optimize()
    return lambda params, ids, mask: program(ids, mask)


minilm.ports["tracer"] = [bound_program]


@minilm.port("onnxruntime")
def _(params, ids, mask):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = numba.config.NUMBA_NUM_THREADS
    session = onnxruntime.InferenceSession(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), options
    )

    def run(params, ids, mask):
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled = (mask[:, None].astype(np.float32) @ session.run(None, feed)[0])[:, 0]
        return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)

    return run


@minilm.port("numba")
def _(params, ids, mask):
    def pair(name):
        return np.ascontiguousarray(params[f"{name}.weight"].T), params[f"{name}.bias"]

    dense, norms = (
        tuple(tuple(pair(f"encoder.layer.{i}.{name}") for name in names) for i in range(LAYERS))
        for names in (DENSE, NORMS)
    )
    words, places, types = (
        params[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    start, layer, finish = njit(embed_tokens), njit(encoder_layer), njit(pool)
    places, first_norm = places + types[0], pair("embeddings.LayerNorm")

    def run(params, ids, mask):
        x = start(ids, words, places, first_norm)
        for weights in zip(dense, norms):
            layer(x, mask, *weights)
        return finish(x, mask)

    return run


def embed_tokens(ids, words, places, norm):
    x = np.empty((ids.size, words.shape[1]), np.float32)
    for i, token in enumerate(ids.ravel()):
        layer_norm_row(words[token] + places[i % ids.shape[1]], norm[0], norm[1], 1e-12, x[i])
    return x


def encoder_layer(x, mask, dense, norms):
    """Threads are left to BLAS, since a second pool would fight it for the cores."""
    batch, tokens = mask.shape
    depth = x.shape[1] // HEADS
    q, k, v = linear(x, dense[0]), linear(x, dense[1]), linear(x, dense[2])
    mixed = np.empty_like(x)
    for b in range(batch):
        rows = slice(b * tokens, (b + 1) * tokens)
        padding = (1 - mask[b]).astype(np.float32) * float32(-1e9)
        for h in range(HEADS):
            head = slice(h * depth, (h + 1) * depth)
            scores = q[rows, head].copy() @ k[rows, head].copy().T
            for row in scores:
                for j in range(tokens):
                    row[j] = row[j] * float32(depth**-0.5) + padding[j]
                softmax_row(row, row)
            mixed[rows, head] = scores @ v[rows, head].copy()
    add_and_norm(x, linear(mixed, dense[3]), norms[0])
    hidden = linear(x, dense[4])
    for row in hidden:
        for j in range(len(row)):
            row[j] *= float32(0.5) * (float32(1) + math.erf(row[j] * float32(0.5**0.5)))
    add_and_norm(x, linear(hidden, dense[5]), norms[1])


def pool(x, mask):
    pooled = np.empty((len(mask), x.shape[1]), np.float32)
    for b, states in enumerate(x.reshape(*mask.shape, -1)):
        total = mask[b].astype(np.float32) @ states
        pooled[b] = total / np.sqrt(total @ total)
    return pooled


@njit()
def linear(x, weights):
    w, bias = weights
    y = x @ w
    for row in y:
        for j in range(len(row)):
            row[j] += bias[j]
    return y


@njit()
def add_and_norm(x, y, norm):
    for i in range(len(x)):
        for j in range(x.shape[1]):
            y[i, j] += x[i, j]
        layer_norm_row(y[i], norm[0], norm[1], 1e-12, x[i])
