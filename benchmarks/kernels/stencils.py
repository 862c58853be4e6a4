"""Stencils in one to three dimensions, most in time loops.

Numba's inner loops count from 0, so that it needs no test for negative indices and vectorises.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from numba import float32, prange

from benchmarks.kernel import BLOCKS, kernel, njit


@kernel(
    lambda rng, n: (rng.random((n, n), np.float32),), small=(128,), large=(2048,), memory_bound=True
)
def five_point_stencil(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


five_point_stencil.jax_as_written()


@five_point_stencil.numba_parallel
def _(u):
    out = np.empty((u.shape[0] - 2, u.shape[1] - 2), u.dtype)
    for i in prange(len(out)):
        up, row, down = u[i], u[i + 1], u[i + 2]
        for j in range(out.shape[1]):
            out[i, j] = up[j + 1] + down[j + 1] + row[j] + row[j + 2] - float32(4) * row[j + 1]
    return out


def field(rng, steps, *shape):
    return rng.random(shape), steps


@kernel(field, small=(100, 2048), large=(40, 2**20), writes=["u"])
def heat_1d(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])


@njit()
def diffuse(u, out):
    for i in range(len(out)):
        out[i] = u[i + 1] + 0.25 * (u[i + 2] - 2 * u[i + 1] + u[i])


@heat_1d.numba_parallel
def _(u, steps):
    old, new = u, u.copy()
    for _ in range(steps):
        for block in prange(BLOCKS):
            start, stop = block * (len(u) - 2) // BLOCKS, (block + 1) * (len(u) - 2) // BLOCKS
            diffuse(old[start : stop + 2], new[start + 1 : stop + 1])
        old, new = new, old
    if steps % 2:
        u[:] = old


def jax_time_loop(kernel, interior):
    """Two ports, since XLA is faster sometimes with an update and sometimes with a new array."""

    def updated(u):
        return u.at[(slice(1, -1),) * u.ndim].set(interior(u))

    def rebuilt(u):
        inside = jnp.pad(jnp.ones([n - 2 for n in u.shape], bool), 1)
        return jnp.where(inside, jnp.pad(interior(u), 1), u)

    def port(step):
        # Unrolled by two, the steps swap buffers instead of copying one back.
        return lambda u, steps: lax.fori_loop(0, steps, lambda _, u: step(u), u, unroll=2)

    kernel.jax(port(updated))
    kernel.jax(port(rebuilt))


jax_time_loop(heat_1d, lambda u: u[1:-1] + 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2]))


@kernel(field, small=(50, 64, 64), large=(30, 1024, 1024), writes=["u"])
def jacobi_2d(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


@jacobi_2d.numba_parallel
def _(u, steps):
    old, new = u, u.copy()
    for _ in range(steps):
        for i in prange(len(u) - 2):
            up, row, down, out = old[i], old[i + 1], old[i + 2], new[i + 1]
            for j in range(len(row) - 2):
                out[j + 1] = 0.25 * (up[j + 1] + down[j + 1] + row[j] + row[j + 2])
        old, new = new, old
    if steps % 2:
        u[:] = old


jax_time_loop(jacobi_2d, lambda u: 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))


def laplacian_3d(u):
    return (
        u[2:, 1:-1, 1:-1]
        + u[:-2, 1:-1, 1:-1]
        + u[1:-1, 2:, 1:-1]
        + u[1:-1, :-2, 1:-1]
        + u[1:-1, 1:-1, 2:]
        + u[1:-1, 1:-1, :-2]
        - 6 * u[1:-1, 1:-1, 1:-1]
    )


@kernel(field, small=(20, 20, 20, 20), large=(10, 128, 128, 128), writes=["u"])
def heat_3d(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1, 1:-1] += 0.1 * laplacian_3d(u)


@heat_3d.numba_parallel
def _(u, steps):
    old, new = u, u.copy()
    for _ in range(steps):
        for i in prange(len(u) - 2):
            below, plane, above, out = old[i], old[i + 1], old[i + 2], new[i + 1]
            for j in range(u.shape[1] - 2):
                for k in range(u.shape[2] - 2):
                    centre = plane[j + 1, k + 1]
                    around = above[j + 1, k + 1] + below[j + 1, k + 1] + plane[j + 2, k + 1]
                    around += plane[j, k + 1] + plane[j + 1, k + 2] + plane[j + 1, k]
                    out[j + 1, k + 1] = centre + 0.1 * (around - 6 * centre)
        old, new = new, old
    if steps % 2:
        u[:] = old


jax_time_loop(heat_3d, lambda u: u[1:-1, 1:-1, 1:-1] + 0.1 * laplacian_3d(u))


@kernel(
    lambda rng, steps, n: (*rng.random((3, n, n)), rng.random(steps)),
    small=(50, 64),
    large=(20, 1000),
    writes=["ex", "ey", "hz"],
)
def fdtd_2d(ex, ey, hz, source):
    for t in range(len(source)):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@fdtd_2d.numba_parallel
def _(ex, ey, hz, source):
    n, m = hz.shape
    for t in range(len(source)):
        for i in prange(n):
            if i == 0:
                for j in range(m):
                    ey[0, j] = source[t]
            else:
                for j in range(m):
                    ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
            for j in range(m - 1):
                ex[i, j + 1] -= 0.5 * (hz[i, j + 1] - hz[i, j])
        for i in prange(n - 1):
            for j in range(m - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


@fdtd_2d.jax
def _(ex, ey, hz, source):
    def step(fields, drive):
        ex, ey, hz = fields
        ey = (ey - 0.5 * jnp.pad(hz[1:] - hz[:-1], ((1, 0), (0, 0)))).at[0].set(drive)
        ex -= 0.5 * jnp.pad(hz[:, 1:] - hz[:, :-1], ((0, 0), (1, 0)))
        hz -= 0.7 * jnp.pad(ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1], (0, 1))
        return (ex, ey, hz), None

    return lax.scan(step, (ex, ey, hz), source)[0]
