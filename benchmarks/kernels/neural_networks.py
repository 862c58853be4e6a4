"""Layers of neural networks, in float32. MiniLM, a whole one, has a module of its own."""

from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import float32, prange
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.kernel import kernel


def images_and_filters(rng, batch, side, channels, filters):
    images = rng.standard_normal((batch, side, side, channels), np.float32)
    return images, rng.standard_normal((3, 3, channels, filters), np.float32)


@kernel(images_and_filters, small=(2, 12, 4, 8), large=(8, 48, 16, 32))
def convolution_loops(images, filters):
    batch, height, width, _ = images.shape
    k = len(filters)
    out = np.empty((batch, height - k + 1, width - k + 1, filters.shape[3]), dtype=np.float32)
    for i in range(height - k + 1):
        for j in range(width - k + 1):
            patch = images[:, i : i + k, j : j + k, :, np.newaxis]
            out[:, i, j, :] = np.sum(patch * filters, axis=(1, 2, 3))
    return out


@kernel(images_and_filters, small=(2, 16, 8, 16), large=(16, 64, 32, 64))
def convolution_windows(images, filters):
    windows = sliding_window_view(images, filters.shape[:2], axis=(1, 2))
    return np.tensordot(windows, filters, axes=((4, 5, 3), (0, 1, 2)))


def numba_convolution(images, filters):
    """Gather an image's patches, then let BLAS multiply them while they are in the cache."""
    batch, height, width, channels = images.shape
    k, count = len(filters), filters.shape[3]
    rows, columns, run = height - k + 1, width - k + 1, k * channels
    lines, weights = images.reshape(batch, height, -1), filters.reshape(-1, count)
    patches = np.empty((rows * columns, k * run), np.float32)
    out = np.empty((batch, rows * columns, count), np.float32)
    for b in range(batch):
        for i in range(rows):
            for j in range(columns):
                for di in range(k):
                    source = lines[b, i + di, j * channels :]
                    target = patches[i * columns + j, di * run :]
                    for c in range(run):
                        target[c] = source[c]
        np.dot(patches, weights, out[b])
    return out.reshape(batch, rows, columns, count)


def jax_convolution(images, filters):
    return lax.conv_general_dilated(
        images, filters, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


def jax_convolution_by_image(images, filters):
    return lax.map(lambda image: jax_convolution(image[None], filters)[0], images)


def add_ports(convolution):
    convolution.numba(numba_convolution)
    convolution.jax(jax_convolution)
    convolution.jax(jax_convolution_by_image)


add_ports(convolution_loops)
add_ports(convolution_windows)


def perceptron(rng, batch, *widths):
    layers = tuple(
        (rng.standard_normal((n, m), np.float32) / n**0.5, rng.standard_normal(m, np.float32))
        for n, m in pairwise(widths)
    )
    return rng.standard_normal((batch, widths[0]), np.float32), layers


@kernel(perceptron, small=(8, 64, 64, 64, 10), large=(2048, 784, 512, 256, 10))
def mlp(x, layers):
    for w, b in layers[:-1]:
        x = np.maximum(x @ w + b, 0)
    w, b = layers[-1]
    return x @ w + b


mlp.jax_as_written()


@mlp.blas
def _(x, layers):
    for w, _ in layers:
        x = x @ w


@mlp.numba
def _(x, layers):
    for index, (w, b) in enumerate(layers):
        x = x @ w
        hidden = index < len(layers) - 1
        for row in x:
            for j in range(len(b)):
                row[j] = max(row[j] + b[j], float32(0)) if hidden else row[j] + b[j]
    return x


@kernel(
    lambda rng, *shape: (rng.standard_normal(shape, np.float32),),
    small=(2, 16, 16, 32),
    large=(16, 64, 64, 64),
    memory_bound=True,
)
def max_pool(images):
    batch, height, width, channels = images.shape
    return images.reshape(batch, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))


max_pool.jax_as_written()


@max_pool.jax
def _(images):
    rows = jnp.maximum(images[:, ::2], images[:, 1::2])
    return jnp.maximum(rows[:, :, ::2], rows[:, :, 1::2])


@max_pool.numba_parallel
def _(images):
    batch, height, width, channels = images.shape
    out = np.empty((batch, height // 2, width // 2, channels), images.dtype)
    for b in prange(batch):
        for i in range(height // 2):
            top, bottom = images[b, 2 * i], images[b, 2 * i + 1]
            for j in range(width // 2):
                for c in range(channels):
                    left = max(top[2 * j, c], bottom[2 * j, c])
                    out[b, i, j, c] = max(left, top[2 * j + 1, c], bottom[2 * j + 1, c])
    return out
