"""Each workload is a scalar function, differentiated in its first argument.

The pure ones are written once, for any module `xp` like NumPy. One with a loop has a JAX port that
keeps it rolled. Those that write in place have no autograd version.
"""

from functools import partial

import attrs
import jax.numpy as jnp
import numpy as np
from jax import lax


@attrs.frozen
class Workload:
    plain: object
    args: tuple
    jax: object
    portable: object = None
    per_example: bool = False


def normal(*shape, scale=1.0, dtype="f8"):
    return np.random.default_rng(shape).normal(0, scale, shape).astype(dtype)


def softmax(xp, z):
    e = xp.exp(z - xp.max(z, axis=-1, keepdims=True))
    return e / xp.sum(e, axis=-1, keepdims=True)


def mlp(xp, layers, x, targets):
    for w, b in layers[:-1]:
        x = xp.maximum(x @ w + b, 0)
    w, b = layers[-1]
    return -xp.sum(targets * xp.log(softmax(xp, x @ w + b)))


def mlp_arguments(rows, *widths):
    layers = [
        (normal(m, n, scale=m**-0.5, dtype="f4"), normal(n, scale=0.1, dtype="f4"))
        for m, n in zip(widths, widths[1:])  # noqa: RUF007
    ]
    targets = np.eye(widths[-1], dtype="f4")[np.arange(rows) % widths[-1]]
    return layers, normal(rows, widths[0], dtype="f4"), targets


def attention(xp, weights, x):
    q, k, v = (xp.transpose((x @ w).reshape(8, 128, 4, 32), (0, 2, 1, 3)) for w in weights[:3])
    mixed = softmax(xp, q @ xp.swapaxes(k, -1, -2) / 32**0.5) @ v
    return xp.mean((xp.transpose(mixed, (0, 2, 1, 3)).reshape(x.shape) @ weights[3] - x) ** 2)


def logistic(xp, w, x, signs):
    return xp.mean(xp.log1p(xp.exp(-signs * (x @ w)))) + 1e-3 * (w @ w)


def rosenbrock(xp, x):
    return xp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def gaussian_process(xp, theta, x, y):
    k = theta[0] * xp.exp(-((x[:, None] - x) ** 2) / theta[1]) + theta[2] * xp.eye(len(x))
    return y @ xp.linalg.solve(k, y) + xp.linalg.slogdet(k)[1]


def predator_prey(xp, rates, state):
    def slope(s):
        return xp.array([s[0] * (rates[0] - rates[1] * s[1]), s[1] * (rates[2] * s[0] - rates[3])])

    return state + 0.005 * slope(state + 0.0025 * slope(state))


def diffusion(xp, k, u):
    return u + k * (xp.roll(u, 1) - 2 * u + xp.roll(u, -1))


def through_time(step, count, *args):
    def unrolled(xp, params, state):
        for _ in range(count):
            state = step(xp, params, state)
        return xp.sum(state**2)

    def rolled(params, state):
        return jnp.sum(lax.fori_loop(0, count, lambda _, s: step(jnp, params, s), state) ** 2)

    return Workload(partial(unrolled, np), args, rolled, unrolled)


def pure(function, *args, per_example=False):
    return Workload(partial(function, np), args, partial(function, jnp), function, per_example)


def relaxed(u, k, i, j):
    return k[i, j] * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


def gauss_seidel(k, u):
    u = u.copy()
    for _ in range(4):
        for i in range(1, len(u) - 1):
            for j in range(1, len(u) - 1):
                u[i, j] = relaxed(u, k, i, j)
    return np.sum(u**2)


def gauss_seidel_jax(k, u):
    def row(i, u):
        return lax.fori_loop(1, len(u) - 1, lambda j, u: u.at[i, j].set(relaxed(u, k, i, j)), u)

    return jnp.sum(lax.fori_loop(0, 4, lambda _, u: lax.fori_loop(1, len(u) - 1, row, u), u) ** 2)


def lu(a):
    a = a.copy()
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.sum(a**2)


def lu_jax(a):
    def eliminate(k, a):
        later = jnp.arange(len(a)) > k
        a = a.at[:, k].set(jnp.where(later, a[:, k] / a[k, k], a[:, k]))
        return a - jnp.outer(jnp.where(later, a[:, k], 0), jnp.where(later, a[k], 0))

    return jnp.sum(lax.fori_loop(0, len(a) - 1, eliminate, a) ** 2)


def cholesky(a):
    low = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i):
            low[i, j] = (a[i, j] - low[i, :j] @ low[j, :j]) / low[j, j]
        low[i, i] = np.sqrt(a[i, i] - low[i, :i] @ low[i, :i])
    return np.sum(low**3)


def cholesky_jax(a):
    """A column at a time, since JAX cannot reverse a loop whose length varies."""

    def column(j, low):
        rest = a[:, j] - low @ low[j]
        return low.at[:, j].set(jnp.where(jnp.arange(len(a)) >= j, rest / jnp.sqrt(rest[j]), 0))

    return jnp.sum(lax.fori_loop(0, len(a), column, jnp.zeros_like(a)) ** 3)


def tridiagonal(diagonal, x):
    d, x = diagonal.copy(), x.copy()
    for i in range(1, len(d)):
        d[i] -= 1 / d[i - 1]
        x[i] -= x[i - 1] / d[i - 1]
    x[-1] /= d[-1]
    for i in range(len(d) - 2, -1, -1):
        x[i] = (x[i] - x[i + 1]) / d[i]
    return x @ x


def tridiagonal_jax(diagonal, x):
    def down(above, row):
        new = row[0] - 1 / above[0], row[1] - above[1] / above[0]
        return new, new

    def up(below, row):
        return ((row[1] - below) / row[0],) * 2

    _, rows = lax.scan(down, (diagonal[0], x[0]), (diagonal[1:], x[1:]))
    second, solution = lax.scan(up, 0.0, rows, reverse=True)
    return solution @ solution + ((x[0] - second) / diagonal[0]) ** 2


PURE = {
    "mlp": pure(mlp, *mlp_arguments(128, 784, 256, 256, 10)),
    "attention": pure(
        attention,
        list(normal(4, 128, 128, scale=0.1, dtype="f4")),
        normal(8, 128, 128, dtype="f4"),
    ),
    "logistic": pure(logistic, normal(50, scale=0.1), normal(10_000, 50), np.sign(normal(10_000))),
    "rosenbrock": pure(rosenbrock, normal(100_000)),
    "gaussian_process": pure(
        gaussian_process, np.array([1.0, 0.5, 0.1]), np.linspace(0, 9, 200), normal(200)
    ),
    "ode": through_time(predator_prey, 1000, np.array([1.5, 1.0, 1.0, 3.0]), np.ones(2)),
    "pde": through_time(diffusion, 500, 0.2 + normal(2000, scale=0.01), normal(2000)),
    "per_example": pure(mlp, *mlp_arguments(128, 32, 64, 10), per_example=True),
}
IN_PLACE = {
    "gauss_seidel": Workload(
        gauss_seidel, (np.full((64, 64), 0.24), normal(64, 64)), gauss_seidel_jax
    ),
    "lu": Workload(lu, (normal(128, 128) + 128 * np.eye(128),), lu_jax),
    "cholesky": Workload(cholesky, (normal(128, 128) + 128 * np.eye(128),), cholesky_jax),
    "tridiagonal": Workload(
        tridiagonal, (4 + normal(50_000, scale=0.1), normal(50_000)), tridiagonal_jax
    ),
}
