"""Masks, histograms and sparse gathers."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from numba import prange

from benchmarks.kernel import BLOCKS, kernel


def samples(rng, n):
    return (rng.standard_normal(n),)


@kernel(samples, small=(2**13,), large=(2**22,), memory_bound=True)
def masked_mean(x):
    return x[(x > -1) & (x < 2)].mean()


@masked_mean.jax
def _(x):
    # One reduction for both totals: XLA would store the mask for two.
    inside = (x > -1) & (x < 2)
    terms = jnp.where(inside, x, 0), inside.astype(float)
    total, count = jax.lax.reduce(terms, (0.0, 0.0), lambda a, b: (a[0] + b[0], a[1] + b[1]), [0])
    return total / count


@masked_mean.numba_parallel
def _(x):
    total, count = 0.0, 0
    for i in prange(len(x)):
        inside = (x[i] > -1) & (x[i] < 2)
        total += x[i] if inside else 0.0
        count += inside
    return total / count


@kernel(samples, small=(2**13,), large=(2**21,), writes=["x"])
def masked_update(x):
    loud = x > 0.5
    x[loud] = 0.5 * np.sqrt(2 * x[loud])


masked_update.jax(lambda x: jnp.where(x > 0.5, 0.5 * jnp.sqrt(2 * x), x))


@masked_update.numba_parallel
def _(x):
    for i in prange(len(x)):
        x[i] = 0.5 * math.sqrt(2 * x[i]) if x[i] > 0.5 else x[i]


@kernel(lambda rng, n: (*rng.random((2, n)), 64), small=(2**13,), large=(2**21,))
def binned_mean(radius, value, bins):
    index = (radius * bins).astype(np.int64)
    counts = np.bincount(index, minlength=bins)
    return np.bincount(index, weights=value, minlength=bins) / np.maximum(counts, 1), counts


@binned_mean.numba_parallel
def _(radius, value, bins):
    n = len(radius)
    sums, counts = np.zeros((BLOCKS, bins)), np.zeros((BLOCKS, bins), np.int64)
    for block in prange(BLOCKS):
        for i in range(block * n // BLOCKS, (block + 1) * n // BLOCKS):
            index = int(radius[i] * bins)
            sums[block, index] += value[i]
            counts[block, index] += 1
    total = counts.sum(axis=0)
    return sums.sum(axis=0) / np.maximum(total, 1), total


@binned_mean.jax
def _(radius, value, bins):
    index = (radius * bins).astype(jnp.int32)
    counts = jnp.bincount(index, length=bins)
    return jnp.bincount(index, value, length=bins) / jnp.maximum(counts, 1), counts


def sparse_matrix(rng, n):
    starts = np.append(0, np.cumsum(rng.integers(1, 64, n)))
    return starts, rng.integers(0, n, starts[-1]), rng.random(starts[-1]), rng.random(n)


@kernel(sparse_matrix, small=(256,), large=(2**16,))
def csr_matvec(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in range(len(y)):
        row = slice(starts[i], starts[i + 1])
        y[i] = values[row] @ x[columns[row]]
    return y


@csr_matvec.numba_parallel
def _(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in prange(len(y)):
        total = 0.0
        for k in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += values[k] * x[np.uint64(columns[k])]  # Unsigned: no test for negatives.
        y[i] = total
    return y


@csr_matvec.jax
def _(starts, columns, values, x):
    rows = jnp.zeros(len(values), jnp.int32).at[starts[1:-1]].add(1).cumsum()
    return jax.ops.segment_sum(values * x[columns], rows, len(starts) - 1, indices_are_sorted=True)


def graph(rng, nodes, edges):
    return *rng.integers(0, nodes, (2, edges)), rng.random(edges), rng.random(nodes)


@kernel(graph, small=(512, 2**12), large=(2**17, 2**21))
def edge_fluxes(source, target, conductance, potential):
    flux = conductance * (potential[source] - potential[target])
    net = np.zeros_like(potential)
    np.add.at(net, target, flux)
    np.add.at(net, source, -flux)
    return net


@edge_fluxes.numba_parallel
def _(source, target, conductance, potential):
    n = len(source)
    net = np.zeros((BLOCKS, len(potential)))
    for block in prange(BLOCKS):
        for e in range(block * n // BLOCKS, (block + 1) * n // BLOCKS):
            s, t = np.uint64(source[e]), np.uint64(target[e])
            flux = conductance[e] * (potential[s] - potential[t])
            net[block, t] += flux
            net[block, s] -= flux
    return net.sum(axis=0)


@edge_fluxes.jax
def _(source, target, conductance, potential):
    flux = conductance * (potential[source] - potential[target])
    return jnp.zeros_like(potential).at[target].add(flux).at[source].add(-flux)
