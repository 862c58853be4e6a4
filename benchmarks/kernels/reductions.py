"""Reductions and normalisations, on each axis."""

import math

import jax.numpy as jnp
import numpy as np
from numba import float32, prange

from benchmarks.kernel import BLOCKS, kernel, njit


def activations(rng, *shape):
    return (rng.standard_normal(shape, np.float32),)


@kernel(activations, small=(64, 256), large=(4096, 1024))
def softmax(x):
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


softmax.jax_as_written()


@njit(inline="always")
def softmax_row(x, out):
    top = x[0]
    for j in range(len(x)):
        top = max(top, x[j])
    total = float32(0)
    for j in range(len(x)):
        out[j] = math.exp(x[j] - top)
        total += out[j]
    for j in range(len(x)):
        out[j] /= total


@softmax.numba_parallel
def _(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        softmax_row(x[i], out[i])
    return out


@kernel(
    lambda rng, n, width: (*activations(rng, n, width), *rng.random((2, width), np.float32)),
    small=(64, 256),
    large=(4096, 1024),
)
def layer_norm(x, gain, bias):
    mean = x.mean(axis=-1, keepdims=True)
    variance = x.var(axis=-1, keepdims=True)
    return (x - mean) / np.sqrt(variance + 1e-5) * gain + bias


layer_norm.jax_as_written()


@njit(inline="always")
def layer_norm_row(x, gain, bias, epsilon, out):
    total = squares = float32(0)
    for j in range(len(x)):
        total += x[j]
    mean = total / float32(len(x))
    for j in range(len(x)):
        squares += (x[j] - mean) * (x[j] - mean)
    scale = float32(1 / math.sqrt(squares / len(x) + epsilon))
    for j in range(len(x)):
        out[j] = (x[j] - mean) * scale * gain[j] + bias[j]


@layer_norm.numba_parallel
def _(x, gain, bias):
    out = np.empty_like(x)
    for i in prange(len(x)):
        layer_norm_row(x[i], gain, bias, 1e-5, out[i])
    return out


@kernel(lambda rng, *shape: (rng.normal(3, 2, shape),), small=(256, 64), large=(16384, 128))
def standardize_columns(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


standardize_columns.jax_as_written()


@standardize_columns.numba_parallel
def _(x):
    n, width = x.shape
    sums, squares = np.zeros((BLOCKS, width)), np.zeros((BLOCKS, width))
    for block in prange(BLOCKS):
        for row in x[block * n // BLOCKS : (block + 1) * n // BLOCKS]:
            for j in range(width):
                shifted = row[j] - x[0, j]  # The shift makes one pass accurate enough.
                sums[block, j] += shifted
                squares[block, j] += shifted * shifted
    offset = sums.sum(axis=0) / n
    mean, scale = x[0] + offset, 1 / np.sqrt(squares.sum(axis=0) / n - offset**2)
    out = np.empty_like(x)
    for i in prange(n):
        for j in range(width):
            out[i, j] = (x[i, j] - mean[j]) * scale[j]
    return out


@kernel(activations, small=(4, 16, 256), large=(16, 64, 4096))
def normalize_channels(x):
    return x / np.maximum(np.sqrt((x**2).sum(axis=1, keepdims=True)), 1e-12)


normalize_channels.jax_as_written()


@normalize_channels.numba_parallel
def _(x):
    batch, channels, length = x.shape
    out = np.empty_like(x)
    for b in prange(batch):
        scale = np.zeros(length, np.float32)
        for c in range(channels):
            for i in range(length):
                scale[i] += x[b, c, i] * x[b, c, i]
        for i in range(length):
            scale[i] = float32(1) / max(math.sqrt(scale[i]), float32(1e-12))
        for c in range(channels):
            for i in range(length):
                out[b, c, i] = x[b, c, i] * scale[i]
    return out


@kernel(lambda rng, n: tuple(rng.random((2, n))), small=(2**13,), large=(2**22,), memory_bound=True)
def mean_squared_error(predicted, actual):
    return np.mean((predicted - actual) ** 2)


mean_squared_error.jax_as_written()


@mean_squared_error.numba_parallel
def _(predicted, actual):
    total = 0.0
    for i in prange(len(actual)):
        total += (predicted[i] - actual[i]) ** 2
    return total / len(actual)


@kernel(lambda rng, n: (rng.random((n, 3)),), small=(96,), large=(2048,))
def pairwise_distances(points):
    differences = points[:, None, :] - points[None, :, :]
    return np.sqrt((differences**2).sum(axis=-1))


pairwise_distances.jax_as_written()


@pairwise_distances.jax
def _(points):
    return jnp.sqrt(sum((axis[:, None] - axis) ** 2 for axis in points.T))


@pairwise_distances.numba_parallel
def _(points):
    x, y, z = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    out = np.empty((len(x), len(x)))
    for i in prange(len(x)):
        xi, yi, zi = x[i], y[i], z[i]
        for j in range(len(x)):
            out[i, j] = math.sqrt((xi - x[j]) ** 2 + (yi - y[j]) ** 2 + (zi - z[j]) ** 2)
    return out
