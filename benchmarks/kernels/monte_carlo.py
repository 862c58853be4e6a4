"""Monte Carlo loops. All draw NumPy's own stream, so none can draw on several threads."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.kernel import kernel


def generator_and_sizes(rng, *sizes):
    return rng, *sizes


@kernel(generator_and_sizes, small=(4, 1024), large=(32, 2**16))
def estimate_pi(rng, batches, n):
    hits = 0
    for _ in range(batches):
        points = rng.random((n, 2))
        hits += np.sum(points[:, 0] ** 2 + points[:, 1] ** 2 < 1)
    return 4 * hits / (batches * n)


@estimate_pi.numba
def _(rng, batches, n):
    hits = 0
    for _ in range(batches * n):
        hits += rng.random() ** 2 + rng.random() ** 2 < 1
    return 4 * hits / (batches * n)


@estimate_pi.jax_with_draws(lambda rng, batches, n: (rng.random((batches * n, 2)),))
def _(points):
    return 4 * jnp.sum(points[:, 0] ** 2 + points[:, 1] ** 2 < 1) / len(points)


RATE, VOLATILITY, SPOT, STRIKE = 0.03, 0.2, 100.0, 105.0


@kernel(generator_and_sizes, small=(16, 512), large=(64, 2**15))
def asian_option(rng, steps, paths):
    dt = 1 / steps
    price = np.full(paths, SPOT)
    total = np.zeros(paths)
    for _ in range(steps):
        shock = rng.standard_normal(paths)
        price *= np.exp((RATE - VOLATILITY**2 / 2) * dt + VOLATILITY * np.sqrt(dt) * shock)
        total += price
    return np.exp(-RATE) * np.maximum(total / steps - STRIKE, 0).mean()


@asian_option.numba
def _(rng, steps, paths):
    drift, spread = (RATE - VOLATILITY**2 / 2) / steps, VOLATILITY / math.sqrt(steps)
    price, total = np.full(paths, SPOT), np.zeros(paths)
    for _ in range(steps):
        for i in range(paths):
            price[i] *= math.exp(drift + spread * rng.standard_normal())
            total[i] += price[i]
    return math.exp(-RATE) * np.maximum(total / steps - STRIKE, 0).mean()


@asian_option.jax_with_draws(lambda rng, steps, paths: (rng.standard_normal((steps, paths)),))
def _(shocks):
    steps, paths = shocks.shape
    drift, spread = (RATE - VOLATILITY**2 / 2) / steps, VOLATILITY / math.sqrt(steps)

    def step(state, shock):
        price = state[0] * jnp.exp(drift + spread * shock)
        return (price, state[1] + price), None

    _, total = lax.scan(step, (jnp.full(paths, SPOT), jnp.zeros(paths)), shocks)[0]
    return math.exp(-RATE) * jnp.maximum(total / steps - STRIKE, 0).mean()


@kernel(generator_and_sizes, small=(1000,), large=(100_000,))
def metropolis(rng, steps):
    chain = np.empty(steps)
    x = 0.0
    for t in range(steps):
        proposal = x + rng.uniform(-1.0, 1.0)
        if rng.random() < np.exp((x**2 - 1) ** 2 - (proposal**2 - 1) ** 2):
            x = proposal
        chain[t] = x
    return chain


metropolis.numba(metropolis.function)


@metropolis.jax_with_draws(lambda rng, steps: (rng.random((steps, 2)),))
def _(draws):
    def step(x, draw):
        proposal = x + (2 * draw[0] - 1)
        x = jnp.where(draw[1] < jnp.exp((x**2 - 1) ** 2 - (proposal**2 - 1) ** 2), proposal, x)
        return x, x

    return lax.scan(step, 0.0, draws)[1]


@kernel(lambda rng, n, repeats: (rng, rng.random(n), repeats), small=(256, 32), large=(8192, 400))
def bootstrap(rng, data, repeats):
    means = np.empty(repeats)
    for i in range(repeats):
        means[i] = data[rng.integers(0, len(data), len(data))].mean()
    return means.std()


@bootstrap.numba
def _(rng, data, repeats):
    means = np.empty(repeats)
    for i in range(repeats):
        total = 0.0
        for pick in rng.integers(0, len(data), len(data)):
            total += data[pick]
        means[i] = total / len(data)
    return means.std()


@bootstrap.jax_with_draws(
    lambda rng, data, repeats: (data, rng.integers(0, len(data), (repeats, len(data)), np.int32))
)
def _(data, picks):
    return data[picks].mean(axis=1).std()
