"""Chains of elementwise operations, most with transcendentals."""

import math

import numpy as np
from numba import float32, prange
from scipy.special import erf

from benchmarks.kernel import kernel


@kernel(lambda rng, n: (rng.standard_normal(n, np.float32),), small=(2**14,), large=(2**22,))
def gelu(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


gelu.jax_as_written()


@gelu.numba_parallel
def _(x):
    out = np.empty_like(x)
    for i in prange(len(x)):
        u = float32(math.sqrt(8 / math.pi)) * (x[i] + float32(0.044715) * x[i] * x[i] * x[i])
        out[i] = x[i] / (float32(1) + math.exp(-u))  # libm's exp is far faster than its tanh.
    return out


def options(rng, n):
    return rng.uniform(10, 50, n), rng.uniform(10, 50, n), rng.uniform(0.2, 2, n), 0.03, 0.25


def normal_cdf(x):
    return 0.5 * (1 + erf(x / math.sqrt(2)))


@kernel(options, small=(2**12,), large=(2**21,))
def black_scholes(spot, strike, years, rate, volatility):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


black_scholes.jax_as_written()


@black_scholes.numba_parallel
def _(spot, strike, years, rate, volatility):
    call, put = np.empty_like(spot), np.empty_like(spot)
    for i in prange(len(spot)):
        spread = volatility * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        discounted = strike[i] * math.exp(-rate * years[i])
        n1 = 0.5 * (1 + math.erf(d1 / math.sqrt(2)))
        n2 = 0.5 * (1 + math.erf((d1 - spread) / math.sqrt(2)))
        call[i] = spot[i] * n1 - discounted * n2
        put[i] = call[i] - spot[i] + discounted
    return call, put


@kernel(lambda rng, n: tuple(rng.uniform(-1.5, 1.5, (4, n))), small=(2**12,), large=(2**20,))
def haversine(lat1, lon1, lat2, lon2):
    a = np.sin((lat2 - lat1) / 2) ** 2
    a = a + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371 * np.arctan2(np.sqrt(a), np.sqrt(1 - a))


haversine.jax_as_written()


@haversine.numba_parallel
def _(lat1, lon1, lat2, lon2):
    out = np.empty_like(lat1)
    for i in prange(len(out)):
        a = math.sin((lat2[i] - lat1[i]) / 2) ** 2
        a += math.cos(lat1[i]) * math.cos(lat2[i]) * math.sin((lon2[i] - lon1[i]) / 2) ** 2
        out[i] = 2 * 6371 * math.atan2(math.sqrt(a), math.sqrt(1 - a))
    return out


@kernel(lambda rng, n: (rng.random(n, np.float32),), small=(2**14,), large=(2**22,))
def srgb_to_linear(c):
    return np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4)


srgb_to_linear.jax_as_written()


@srgb_to_linear.numba_parallel
def _(c):
    out = np.empty_like(c)
    for i in prange(len(c)):
        if c[i] <= float32(0.04045):
            out[i] = c[i] / float32(12.92)
        else:
            out[i] = ((c[i] + float32(0.055)) / float32(1.055)) ** float32(2.4)
    return out


@kernel(
    lambda rng, n: tuple(rng.random((3, n), np.float32)),
    small=(2**14,),
    large=(2**22,),
    memory_bound=True,
)
def alpha_blend(front, back, alpha):
    return alpha * front + (1 - alpha) * back


alpha_blend.jax_as_written()


@alpha_blend.numba_parallel
def _(front, back, alpha):
    out = np.empty_like(front)
    for i in prange(len(out)):
        out[i] = alpha[i] * front[i] + (float32(1) - alpha[i]) * back[i]
    return out
