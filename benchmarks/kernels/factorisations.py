"""Factorisations and solves written as loops over slices.

The ports keep the algorithm and do not call LAPACK. JAX's shapes cannot change in a loop, so it
masks where NumPy slices.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import prange

from benchmarks.kernel import kernel, njit


def positive_definite(rng, n):
    a = rng.standard_normal((n, n))
    return (a @ a.T / n + 2 * np.eye(n),)


@njit(inline="always")
def dot(x, y):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@njit(inline="always")
def subtract_multiple(y, factor, x):
    for i in range(len(y)):
        y[i] -= factor * x[i]


@kernel(positive_definite, small=(48,), large=(600,), writes=["a"])
def lu(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


@lu.numba_parallel
def _(a):
    for k in range(len(a) - 1):
        for i in prange(k + 1, len(a)):
            a[i, k] /= a[k, k]
            subtract_multiple(a[i, k + 1 :], a[i, k], a[k, k + 1 :])


@lu.jax
def _(a):
    index = jnp.arange(len(a))

    def step(k, a):
        column = jnp.where(index > k, a[:, k] / a[k, k], 0)
        row = jnp.where(index > k, a[k], 0)
        column, row = lax.optimization_barrier((column, row))  # Lets XLA update `a` in place.
        multipliers = (index[:, None] > k) & (index == k)
        return jnp.where(multipliers, column[:, None], a - jnp.outer(column, row))

    return lax.fori_loop(0, len(a) - 1, step, a)


@kernel(positive_definite, small=(48,), large=(1000,))
def cholesky(a):
    low = np.zeros_like(a)
    for j in range(len(a)):
        low[j, j] = np.sqrt(a[j, j] - low[j, :j] @ low[j, :j])
        low[j + 1 :, j] = (a[j + 1 :, j] - low[j + 1 :, :j] @ low[j, :j]) / low[j, j]
    return low


@cholesky.numba_parallel
def _(a):
    low = np.zeros_like(a)
    for j in range(len(a)):
        low[j, j] = math.sqrt(a[j, j] - dot(low[j, :j], low[j, :j]))
        for i in prange(j + 1, len(a)):
            low[i, j] = (a[j, i] - dot(low[i, :j], low[j, :j])) / low[j, j]
    return low


@cholesky.jax
def _(a):
    def step(j, low):
        column = a[j] - low @ low[j]
        return low.at[:, j].set(jnp.where(jnp.arange(len(a)) >= j, column / column[j] ** 0.5, 0))

    return lax.fori_loop(0, len(a), step, jnp.zeros_like(a))


@kernel(lambda rng, *shape: (rng.standard_normal(shape),), small=(64, 32), large=(1000, 300))
def gram_schmidt(a):
    q = a.copy()
    n = a.shape[1]
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.sqrt(np.sum(q[:, k] ** 2))
        q[:, k] /= r[k, k]
        r[k, k + 1 :] = q[:, k] @ q[:, k + 1 :]
        q[:, k + 1 :] -= np.outer(q[:, k], r[k, k + 1 :])
    return q, r


@gram_schmidt.numba_parallel
def _(a):
    q = a.T.copy()
    r = np.zeros((len(q), len(q)))
    for k in range(len(q)):
        r[k, k] = math.sqrt(dot(q[k], q[k]))
        for i in range(q.shape[1]):
            q[k, i] /= r[k, k]
        for j in prange(k + 1, len(q)):
            r[k, j] = dot(q[k], q[j])
            subtract_multiple(q[j], r[k, j], q[k])
    return q.T, r


@gram_schmidt.jax
def _(a):
    index = jnp.arange(a.shape[1])

    def step(rest, k):
        unit = rest[k] / jnp.linalg.norm(rest[k])
        row = jnp.where(index >= k, rest @ unit, 0)
        return rest - jnp.outer(row, unit), (unit, row)

    q, r = lax.scan(step, a.T, index)[1]
    return q.T, r


def triangular_system(rng, n):
    return np.triu(rng.standard_normal((n, n))) / n + np.eye(n), rng.standard_normal(n)


@kernel(triangular_system, small=(128,), large=(3000,))
def back_substitution(upper, b):
    x = np.zeros_like(b)
    for i in range(len(b) - 1, -1, -1):
        x[i] = (b[i] - np.dot(upper[i, i + 1 :], x[i + 1 :])) / upper[i, i]
    return x


@back_substitution.numba
def _(upper, b):
    x = np.empty_like(b)
    for i in range(len(b) - 1, -1, -1):
        x[i] = (b[i] - dot(upper[i, i + 1 :], x[i + 1 :])) / upper[i, i]
    return x


@back_substitution.jax
def _(upper, b):
    def step(x, i):
        return x.at[i].set((b[i] - upper[i] @ x) / upper[i, i]), None

    return lax.scan(step, jnp.zeros_like(b), jnp.arange(len(b)), reverse=True)[0]


def tridiagonal_systems(rng, count, n):
    lower, diagonal, upper, rhs = rng.random((4, count, n))
    return lower, diagonal + 3, upper, rhs


@kernel(tridiagonal_systems, small=(32, 64), large=(2000, 500))
def tridiagonal_solves(lower, diagonal, upper, rhs):
    d, x = diagonal.copy(), rhs.copy()
    n = x.shape[1]
    for i in range(1, n):
        w = lower[:, i] / d[:, i - 1]
        d[:, i] -= w * upper[:, i - 1]
        x[:, i] -= w * x[:, i - 1]
    x[:, -1] /= d[:, -1]
    for i in range(n - 2, -1, -1):
        x[:, i] = (x[:, i] - upper[:, i] * x[:, i + 1]) / d[:, i]
    return x


@tridiagonal_solves.numba_parallel
def _(lower, diagonal, upper, rhs):
    count, n = rhs.shape
    x = np.empty_like(rhs)
    for s in prange(count):
        ratios = np.empty(n)
        ratio = value = 0.0
        for i in range(n):
            scale = 1 / (diagonal[s, i] - lower[s, i] * ratio)
            ratios[i] = ratio = upper[s, i] * scale
            x[s, i] = value = (rhs[s, i] - lower[s, i] * value) * scale
        for i in range(n - 2, -1, -1):
            x[s, i] = value = x[s, i] - ratios[i] * value
    return x


@tridiagonal_solves.jax
def _(lower, diagonal, upper, rhs):
    def forward(previous, row):
        (ratio, value), (low, middle, up, b) = previous, row
        scale = 1 / (middle - low * ratio)
        current = up * scale, (b - low * value) * scale
        return current, current

    def backward(x, row):
        ratio, value = row
        x = value - ratio * x
        return x, x

    zero = jnp.zeros(len(rhs))
    rows = lax.scan(forward, (zero, zero), (lower.T, diagonal.T, upper.T, rhs.T))[1]
    return lax.scan(backward, zero, rows, reverse=True)[1].T
