"""Scalar loops and dynamic programming. JAX takes a row a step wherever the recurrence allows."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import prange

from benchmarks.kernel import kernel


@kernel(lambda rng, n: tuple(rng.integers(0, 4, (2, n))), small=(48,), large=(500,))
def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), dtype=np.int64)
    table[:, 0] = np.arange(len(a) + 1)
    table[0, :] = np.arange(len(b) + 1)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            cost = 0 if a[i - 1] == b[j - 1] else 1
            table[i, j] = min(table[i - 1, j] + 1, table[i, j - 1] + 1, table[i - 1, j - 1] + cost)
    return table[-1, -1]


@edit_distance.numba
def _(a, b):
    row = np.arange(len(b) + 1)
    for i in range(len(a)):
        diagonal, left = i, i + 1
        for j in range(len(b)):
            above = row[j + 1]
            left = min(min(above + 1, diagonal + (a[i] != b[j])), left + 1)
            row[j + 1], diagonal = left, above
    return row[-1]


@edit_distance.jax
def _(a, b):
    index = jnp.arange(len(b) + 1)

    def step(row, symbol):
        best = jnp.append(row[0] + 1, jnp.minimum(row[1:] + 1, row[:-1] + (symbol != b)))
        return lax.cummin(best - index) + index, None

    return lax.scan(step, index, a)[0][-1]


@edit_distance.jax
def _(a, b):
    def next_row(row, item):
        i, symbol = item

        def cell(left, best):
            left = jnp.minimum(left + 1, best)
            return left, left

        cells = lax.scan(cell, i + 1, jnp.minimum(row[1:] + 1, row[:-1] + (symbol != b)))[1]
        return jnp.append(i + 1, cells), None

    return lax.scan(next_row, jnp.arange(len(b) + 1), (jnp.arange(len(a)), a))[0][-1]


def items(rng, n, capacity):
    return rng.integers(1, capacity // 8, n), rng.integers(1, 100, n), capacity


@kernel(items, small=(20, 200), large=(100, 5000))
def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1, dtype=np.int64)
    for i in range(len(weights)):
        for room in range(capacity, weights[i] - 1, -1):
            best[room] = max(best[room], best[room - weights[i]] + values[i])
    return best[capacity]


@knapsack.numba
def _(weights, values, capacity):
    old, new = np.zeros(capacity + 1, np.int64), np.zeros(capacity + 1, np.int64)
    for weight, value in zip(weights, values):
        for room in range(weight):
            new[room] = old[room]
        without, out = old[weight:], new[weight:]
        for room in range(len(out)):
            out[room] = max(without[room], old[room] + value)
        old, new = new, old
    return old[capacity]


@knapsack.jax
def _(weights, values, capacity):
    def step(best, item):
        weight, value = item
        padded = jnp.pad(best + value, (capacity, 0))
        return jnp.maximum(best, lax.dynamic_slice(padded, [capacity - weight], best.shape)), None

    return lax.scan(step, jnp.zeros(capacity + 1, int), (weights, values))[0][-1]


@kernel(lambda rng, n: (rng.random((n, n)),), small=(48,), large=(500,), writes=["distance"])
def floyd_warshall(distance):
    for k in range(len(distance)):
        distance[:] = np.minimum(distance, distance[:, k, None] + distance[k, :])


@floyd_warshall.numba_parallel
def _(distance):
    # Two buffers: in place, LLVM turns the minimum into a slow conditional store.
    old, new = distance, np.empty_like(distance)
    for k in range(len(distance)):
        for i in prange(len(distance)):
            row, onward, out, to_k = old[i], old[k], new[i], old[i, k]
            for j in range(len(row)):
                out[j] = min(row[j], to_k + onward[j])
        old, new = new, old
    if len(distance) % 2:
        distance[:] = old


@floyd_warshall.jax
def _(distance):
    def step(k, distance):
        return jnp.minimum(distance, distance[:, k, None] + distance[k])

    return lax.fori_loop(0, len(distance), step, distance, unroll=2)


@kernel(lambda rng, n: (rng.standard_normal(n), 0.3, 0.01), small=(2000,), large=(400_000,))
def envelope_follower(signal, attack, release):
    envelope = np.empty_like(signal)
    level = 0.0
    for i in range(len(signal)):
        magnitude = abs(signal[i])
        if magnitude > level:
            level += attack * (magnitude - level)
        else:
            level += release * (magnitude - level)
        envelope[i] = level
    return envelope


envelope_follower.numba(envelope_follower.function)


@envelope_follower.jax
def _(signal, attack, release):
    def step(level, magnitude):
        level += jnp.where(magnitude > level, attack, release) * (magnitude - level)
        return level, level

    return lax.scan(step, 0.0, abs(signal))[1]
