"""Chains of matrix and matrix-vector products."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import prange

from benchmarks.kernel import BLOCKS, kernel
from benchmarks.kernels.factorisations import dot, positive_definite, subtract_multiple


@kernel(lambda rng, n: tuple(rng.standard_normal((4, n, n))), small=(48,), large=(900,))
def matrix_chain(a, b, c, d):
    return 1.5 * a @ b @ c + 1.2 * d


matrix_chain.jax_as_written()
matrix_chain.blas(lambda a, b, c, d: a @ b @ c)


@matrix_chain.numba
def _(a, b, c, d):
    out = a @ b @ c
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = 1.5 * out[i, j] + 1.2 * d[i, j]
    return out


def regression(rng, n, features):
    return rng.standard_normal((n, features)), rng.random(n), rng.standard_normal(features)


@kernel(regression, small=(256, 64), large=(16384, 512))
def ridge_gradient(x, y, w):
    return x.T @ (x @ w - y) / len(y) + 0.1 * w


ridge_gradient.numba(ridge_gradient.function)
ridge_gradient.jax(lambda x, y, w: (x @ w - y) @ x / len(y) + 0.1 * w)
ridge_gradient.blas(lambda x, y, w: x.T @ (x @ w))


@ridge_gradient.numba_parallel
def _(x, y, w):
    n = len(y)
    sums = np.zeros((BLOCKS, len(w)))
    for block in prange(BLOCKS):
        for i in range(block * n // BLOCKS, (block + 1) * n // BLOCKS):
            subtract_multiple(sums[block], y[i] - dot(x[i], w), x[i])  # One pass over x.
    return sums.sum(axis=0) / n + 0.1 * w


def linear_system(rng, steps, n):
    return *positive_definite(rng, n), rng.standard_normal(n), steps


def repeated_products(a, v, steps):
    for _ in range(steps):
        a @ v


@kernel(linear_system, small=(50, 64), large=(30, 2000))
def power_iteration(a, v, steps):
    for _ in range(steps):
        w = a @ v
        v = w / np.sqrt(w @ w)
    return v


power_iteration.numba(power_iteration.function)
power_iteration.blas(repeated_products)


@power_iteration.numba_parallel
def _(a, v, steps):
    v, w = v.copy(), np.empty_like(v)
    for _ in range(steps):
        for i in prange(len(v)):
            w[i] = dot(a[i], v)
        norm = math.sqrt(dot(w, w))
        for i in range(len(v)):
            v[i] = w[i] / norm
    return v


@power_iteration.jax
def _(a, v, steps):
    def step(_, v):
        w = a @ v
        return w / jnp.sqrt(w @ w)

    return lax.fori_loop(0, steps, step, v)


@kernel(linear_system, small=(20, 64), large=(20, 2000))
def conjugate_gradient(a, b, steps):
    x = np.zeros_like(b)
    r, p = b.copy(), b.copy()
    error = r @ r
    for _ in range(steps):
        ap = a @ p
        alpha = error / (p @ ap)
        x += alpha * p
        r -= alpha * ap
        previous, error = error, r @ r
        p = r + error / previous * p
    return x


conjugate_gradient.numba(conjugate_gradient.function)
conjugate_gradient.blas(repeated_products)


@conjugate_gradient.numba_parallel
def _(a, b, steps):
    x, ap = np.zeros_like(b), np.empty_like(b)
    r, p = b.copy(), b.copy()
    error = dot(r, r)
    for _ in range(steps):
        for i in prange(len(b)):
            ap[i] = dot(a[i], p)
        alpha = error / dot(p, ap)
        subtract_multiple(x, -alpha, p)
        subtract_multiple(r, alpha, ap)
        previous, error = error, dot(r, r)
        for i in range(len(b)):
            p[i] = r[i] + error / previous * p[i]
    return x


@conjugate_gradient.jax
def _(a, b, steps):
    def step(_, state):
        x, r, p, previous = state
        ap = a @ p
        alpha = previous / (p @ ap)
        r -= alpha * ap
        error = r @ r
        return x + alpha * p, r, r + error / previous * p, error

    return lax.fori_loop(0, steps, step, (jnp.zeros_like(b), b, b, b @ b))[0]
