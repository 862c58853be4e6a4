"""Complex arithmetic, and forces between all pairs of particles."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import prange

from benchmarks.kernel import kernel


def complex_plane(rng, n):
    return np.linspace(-2.1, 0.7, n) + 1j * np.linspace(-1.2, 1.2, n)[:, None], 50


@kernel(complex_plane, small=(48,), large=(700,))
def mandelbrot(c, steps):
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=np.int64)
    for _ in range(steps):
        alive = np.abs(z) < 2
        z[alive] = z[alive] ** 2 + c[alive]
        counts += alive
    return counts


@mandelbrot.numba_parallel
def _(c, steps):
    counts = np.empty(c.shape, np.int64)
    for i in prange(len(c)):
        for j in range(c.shape[1]):
            z, count = 0j, 0
            while count < steps and z.real * z.real + z.imag * z.imag < 4:
                z = z * z + c[i, j]
                count += 1
            counts[i, j] = count
    return counts


@mandelbrot.jax
def _(c, steps):
    def step(_, state):
        z, counts = state
        alive = z.real**2 + z.imag**2 < 4
        return jnp.where(alive, z * z + c, z), counts + alive

    return lax.fori_loop(0, steps, step, (jnp.zeros_like(c), jnp.zeros(c.shape, int)), unroll=5)[1]


def digital_filter(rng, n):
    return rng.random(9), np.append(1, rng.uniform(-0.1, 0.1, 8)), np.linspace(0, np.pi, n)


def horner(coefficients, z):
    total = np.zeros_like(z)
    for coefficient in coefficients[::-1]:
        total = total * z + coefficient
    return total


@kernel(digital_filter, small=(2**11,), large=(2**20,))
def frequency_response(b, a, omega):
    z = np.exp(-1j * omega)
    return horner(b, z) / horner(a, z)


frequency_response.jax_as_written()


@frequency_response.numba_parallel
def _(b, a, omega):
    out = np.empty(len(omega), np.complex128)
    for i in prange(len(omega)):
        z = complex(math.cos(omega[i]), -math.sin(omega[i]))
        top = bottom = 0j
        for k in range(len(b) - 1, -1, -1):
            top, bottom = top * z + b[k], bottom * z + a[k]
        out[i] = top * bottom.conjugate() * (1 / (bottom.real**2 + bottom.imag**2))
    return out


def crystal(rng, waves, atoms):
    return rng.standard_normal((waves, 3)), 10 * rng.random((atoms, 3)), rng.random(atoms)


@kernel(crystal, small=(64, 64), large=(2048, 1024))
def structure_factor(waves, positions, strengths):
    amplitudes = (strengths * np.exp(1j * (waves @ positions.T))).sum(axis=1)
    return np.abs(amplitudes) ** 2


@structure_factor.numba_parallel
def _(waves, positions, strengths):
    out = np.empty(len(waves))
    for i in prange(len(waves)):
        real = imaginary = 0.0
        for j in range(len(positions)):
            phase = 0.0
            for axis in range(3):
                phase += waves[i, axis] * positions[j, axis]
            real += strengths[j] * math.cos(phase)
            imaginary += strengths[j] * math.sin(phase)
        out[i] = real**2 + imaginary**2
    return out


structure_factor.jax_as_written()


@structure_factor.jax
def _(waves, positions, strengths):
    phase = waves @ positions.T
    return (jnp.cos(phase) @ strengths) ** 2 + (jnp.sin(phase) @ strengths) ** 2


@kernel(
    lambda rng, steps, n: (*rng.standard_normal((2, n, 3)), rng.random(n) / n, 0.01, steps),
    small=(10, 48),
    large=(4, 1000),
    writes=["position", "velocity"],
)
def nbody(position, velocity, mass, dt, steps):
    for _ in range(steps):
        offset = position[None, :, :] - position[:, None, :]
        pull = mass * ((offset**2).sum(axis=2) + 0.01) ** -1.5
        velocity += dt * (offset * pull[:, :, None]).sum(axis=1)
        position += dt * velocity


@nbody.numba_parallel
def _(position, velocity, mass, dt, steps):
    for _ in range(steps):
        x, y, z = position[:, 0].copy(), position[:, 1].copy(), position[:, 2].copy()
        for i in prange(len(mass)):
            ax = ay = az = 0.0
            for j in range(len(mass)):
                dx, dy, dz = x[j] - x[i], y[j] - y[i], z[j] - z[i]
                square = dx * dx + dy * dy + dz * dz + 0.01
                pull = mass[j] / (square * math.sqrt(square))
                ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
            for axis, acceleration in enumerate((ax, ay, az)):
                velocity[i, axis] += dt * acceleration
                position[i, axis] += dt * velocity[i, axis]


@nbody.jax
def _(position, velocity, mass, dt, steps):
    def step(_, state):
        position, velocity = state
        square = sum((axis - axis[:, None]) ** 2 for axis in position.T) + 0.01
        pull = mass / (square * jnp.sqrt(square))
        velocity += dt * (pull @ position - pull.sum(axis=1, keepdims=True) * position)
        return position + dt * velocity, velocity

    return lax.fori_loop(0, steps, step, (position, velocity))
