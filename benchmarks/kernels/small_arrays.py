"""Many steps on tiny arrays, where NumPy's time goes on calls. Numba's ports allocate nothing."""

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.kernel import kernel, njit, on_jax


def tracking(rng, steps):
    motion = np.eye(4) + 0.1 * np.eye(4, k=2)
    readings = rng.standard_normal((steps, 2)).cumsum(axis=0)
    return readings, motion, np.eye(2, 4), 0.01 * np.eye(4), 0.5 * np.eye(2)


def kalman_step(x, p, z, f, h, q, r):
    x = f @ x
    p = f @ p @ f.T + q
    gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + r)
    return x + gain @ (z - h @ x), p - gain @ (h @ p)


@kernel(tracking, small=(100,), large=(8000,))
def kalman_filter(readings, f, h, q, r):
    x, p = np.zeros(4), np.eye(4)
    states = np.empty((len(readings), 4))
    for t, z in enumerate(readings):
        x, p = kalman_step(x, p, z, f, h, q, r)
        states[t] = x
    return states


@njit(inline="always")
def multiply(a, b, out, rows, inner, columns):
    """The sizes are literals, so that the loops unroll."""
    for i in range(rows):
        for j in range(columns):
            total = 0.0
            for k in range(inner):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@kalman_filter.numba
def _(readings, f, h, q, r):
    x, ahead, seen = np.zeros((4, 1)), np.empty((4, 1)), np.empty((2, 1))
    p, work, hp = np.eye(4), np.empty((4, 4)), np.empty((2, 4))
    s, ph, gain = np.empty((2, 2)), np.empty((4, 2)), np.empty((4, 2))
    ft, ht = f.T.copy(), h.T.copy()
    states = np.empty((len(readings), 4))
    for t in range(len(readings)):
        multiply(f, x, ahead, 4, 4, 1)
        multiply(f, p, work, 4, 4, 4)
        multiply(work, ft, p, 4, 4, 4)
        for i in range(4):
            for j in range(4):
                p[i, j] += q[i, j]
        multiply(h, ahead, seen, 2, 4, 1)
        multiply(h, p, hp, 2, 4, 4)
        multiply(p, ht, ph, 4, 4, 2)
        multiply(hp, ht, s, 2, 4, 2)
        a, b, c, d = s[0, 0] + r[0, 0], s[0, 1] + r[0, 1], s[1, 0] + r[1, 0], s[1, 1] + r[1, 1]
        u, v = readings[t, 0] - seen[0, 0], readings[t, 1] - seen[1, 0]
        for i in range(4):
            gain[i, 0] = (ph[i, 0] * d - ph[i, 1] * c) / (a * d - b * c)
            gain[i, 1] = (ph[i, 1] * a - ph[i, 0] * b) / (a * d - b * c)
            states[t, i] = x[i, 0] = ahead[i, 0] + gain[i, 0] * u + gain[i, 1] * v
            for j in range(4):
                p[i, j] -= gain[i, 0] * hp[0, j] + gain[i, 1] * hp[1, j]
    return states


@kalman_filter.jax
def _(readings, f, h, q, r):
    def step(state, z):
        x, p = f @ state[0], f @ state[1] @ f.T + q
        (a, b), (c, d) = h @ p @ h.T + r
        gain = p @ h.T @ jnp.array([[d, -b], [-c, a]]) / (a * d - b * c)
        x += gain @ (z - h @ x)
        return (x, p - gain @ (h @ p)), x

    return lax.scan(step, (jnp.zeros(4), jnp.eye(4)), readings)[1]


def lorenz(state):
    x, y, z = state
    return np.array([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z])


def runge_kutta_step(state, dt):
    k1 = lorenz(state)
    k2 = lorenz(state + dt / 2 * k1)
    k3 = lorenz(state + dt / 2 * k2)
    k4 = lorenz(state + dt * k3)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


# The span is short, or chaos would blow rounding errors up into different answers.
@kernel(lambda rng, steps: (1 + rng.random(3), 2 / steps, steps), small=(100,), large=(10_000,))
def lorenz_rk4(state, dt, steps):
    path = np.empty((steps, 3))
    for t in range(steps):
        state = runge_kutta_step(state, dt)
        path[t] = state
    return path


@lorenz_rk4.numba
def _(state, dt, steps):
    def slope(x, y, z):
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    def moved(point, h, k):
        return point[0] + h * k[0], point[1] + h * k[1], point[2] + h * k[2]

    point = state[0], state[1], state[2]
    path = np.empty((steps, 3))
    for t in range(steps):
        k1 = slope(point[0], point[1], point[2])
        x, y, z = moved(point, dt / 2, k1)
        k2 = slope(x, y, z)
        x, y, z = moved(point, dt / 2, k2)
        k3 = slope(x, y, z)
        x, y, z = moved(point, dt, k3)
        point = moved(point, dt / 6, moved(moved(moved(k1, 2, k2), 2, k3), 1, slope(x, y, z)))
        path[t, 0], path[t, 1], path[t, 2] = point
    return path


@lorenz_rk4.jax
def _(state, dt, steps):
    def step(state, _):
        state = on_jax(runge_kutta_step)(state, dt)
        return state, state

    return lax.scan(step, state, length=steps)[1]


def turn(q, rate, dt):
    w, x, y, z = q
    a, b, c = rate
    change = np.array(
        [
            -x * a - y * b - z * c,
            w * a + y * c - z * b,
            w * b - x * c + z * a,
            w * c + x * b - y * a,
        ]
    )
    q = q + 0.5 * dt * change
    return q / np.linalg.norm(q)


@kernel(lambda rng, steps: (rng.standard_normal((steps, 3)), 0.01), small=(100,), large=(20_000,))
def integrate_gyroscope(rates, dt):
    q = np.array([1.0, 0.0, 0.0, 0.0])
    attitudes = np.empty((len(rates), 4))
    for t in range(len(rates)):
        q = turn(q, rates[t], dt)
        attitudes[t] = q
    return attitudes


@integrate_gyroscope.numba
def _(rates, dt):
    w, x, y, z = 1.0, 0.0, 0.0, 0.0
    attitudes = np.empty((len(rates), 4))
    for t in range(len(rates)):
        a, b, c = 0.5 * dt * rates[t, 0], 0.5 * dt * rates[t, 1], 0.5 * dt * rates[t, 2]
        w, x, y, z = (
            w - x * a - y * b - z * c,
            x + w * a + y * c - z * b,
            y + w * b - x * c + z * a,
            z + w * c + x * b - y * a,
        )
        scale = 1 / math.sqrt(w * w + x * x + y * y + z * z)
        w, x, y, z = w * scale, x * scale, y * scale, z * scale
        attitudes[t, 0], attitudes[t, 1], attitudes[t, 2], attitudes[t, 3] = w, x, y, z
    return attitudes


@integrate_gyroscope.jax
def _(rates, dt):
    def step(q, rate):
        q = on_jax(turn)(q, rate, dt)
        return q, q

    return lax.scan(step, jnp.array([1.0, 0.0, 0.0, 0.0]), rates)[1]


def link(angle, length):
    c, s = np.cos(angle), np.sin(angle)
    return np.array([[c, -s, length * c], [s, c, length * s], [0.0, 0.0, 1.0]])


@kernel(lambda rng, n: (rng.uniform(-1, 1, (n, 6)), rng.random(6)), small=(20,), large=(5000,))
def forward_kinematics(angles, lengths):
    tips = np.empty((len(angles), 2))
    for t in range(len(angles)):
        pose = np.eye(3)
        for angle, length in zip(angles[t], lengths):
            pose = pose @ link(angle, length)
        tips[t] = pose[:2, 2]
    return tips


@forward_kinematics.numba
def _(angles, lengths):
    tips = np.empty((len(angles), 2))
    for t in range(len(angles)):
        cos, sin, x, y = 1.0, 0.0, 0.0, 0.0
        for j in range(len(lengths)):
            c, s = math.cos(angles[t, j]), math.sin(angles[t, j])
            cos, sin = cos * c - sin * s, sin * c + cos * s
            x, y = x + lengths[j] * cos, y + lengths[j] * sin
        tips[t, 0], tips[t, 1] = x, y
    return tips


@forward_kinematics.jax
def _(angles, lengths):
    headings = angles.cumsum(axis=1)
    return jnp.stack([jnp.cos(headings) @ lengths, jnp.sin(headings) @ lengths], axis=1)
