"""Time stepping for partial and ordinary differential equations."""

import numpy as np
from tqdm import tqdm

from ._inputs import seeded

G = 1.0
SOFTENING = 0.3


def cavity_flow(u, v, p, nt, dt=0.002, nu=0.1, rho=1.0):
    """Lid-driven cavity on the unit square by Chorin's projection."""
    h = 1.0 / (u.shape[0] - 1)

    def ddx(f):
        return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)

    def ddy(f):
        return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)

    def neighbours(f):
        return f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1]

    inner = np.s_[1:-1, 1:-1]
    for _ in range(nt):
        un, vn = u.copy(), v.copy()
        for new, old in ((u, un), (v, vn)):
            diffusion = nu * (neighbours(old) - 4 * old[inner]) / h**2
            new[inner] += dt * (diffusion - un[inner] * ddx(old) - vn[inner] * ddy(old))
        b = rho / dt * (ddx(u) + ddy(v))
        for _ in range(10):
            p[inner] = 0.25 * (neighbours(p) - h**2 * b)
            p[:, 0], p[:, -1] = p[:, 1], p[:, -2]
            p[0, :] = p[1, :]
            p[-1, :] = 0
        u[inner] -= dt / rho * ddx(p)
        v[inner] -= dt / rho * ddy(p)
        u[-1, :] = 1.0
    return u, v, p


def case_cavity_flow():
    """Navier-Stokes stencils that update their arguments in place."""

    def make(rng, n=12, nt=8):
        u, v = 0.01 * rng.normal(size=(2, n, n))
        return u.copy(), v.copy(), np.zeros((n, n)), nt

    return cavity_flow, seeded(make, n=9, nt=5)


def thomas(a, b, c, d):
    n = len(d)
    b, d = b.copy(), d.copy()
    for i in range(1, n):
        w = a[i - 1] / b[i - 1]
        b[i] -= w * c[i - 1]
        d[i] -= w * d[i - 1]
    x = np.empty(n)
    x[-1] = d[-1] / b[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (d[i] - c[i] * x[i + 1]) / b[i]
    return x


def crank_nicolson(u0, alpha, steps=12, dt=0.01):
    n = u0.size
    r = alpha * dt * (n - 1) ** 2 / 2
    off = np.full(n - 3, -r)
    main = (1 + 2 * r) * np.ones(n - 2)
    u = u0.copy()
    u[[0, -1]] = 0
    snapshots = []
    for step in tqdm(range(steps), disable=True):
        rhs = r * u[:-2] + (1 - 2 * r) * u[1:-1] + r * u[2:]
        u[1:-1] = thomas(off, main, off, rhs)
        if step % 3 == 0:
            snapshots.append(u.copy())
    return np.vstack(snapshots)


def case_crank_nicolson():
    """Implicit heat equation with a tridiagonal solve, a progress bar and snapshots."""
    return crank_nicolson, seeded(lambda rng: (rng.random(24), rng.uniform(0.1, 0.5)))


def burgers(u, t_end, cfl=0.8):
    dx = 2 * np.pi / len(u)
    t = 0.0
    steps = 0
    while t < t_end - 1e-12:
        dt = min(cfl * dx / np.max(np.abs(u)), t_end - t)
        right = np.roll(u, -1)
        speed = np.maximum(abs(u), abs(right))
        flux = 0.25 * (u**2 + right**2) - 0.5 * speed * (right - u)
        u = u - dt / dx * (flux - np.roll(flux, 1))
        t += dt
        steps += 1
    return u, steps


def case_burgers():
    """Finite volumes with a time step set by the CFL condition."""

    def make(rng):
        x = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        return rng.uniform(0.2, 1) + np.sin(x + rng.random()), 1.5

    return burgers, seeded(make)


def split_step(psi, potential, length=20.0, dt=0.01, n_steps=25):
    n = psi.shape[0]
    dx = length / n
    k = 2 * np.pi * np.fft.fftfreq(n, d=dx)
    kinetic = np.exp(-0.5j * k**2 * dt)
    psi = psi / np.sqrt(np.sum(np.abs(psi) ** 2) * dx)
    for _ in range(n_steps):
        psi *= np.exp(-0.5j * dt * (potential + np.abs(psi) ** 2))
        psi = np.fft.ifft(kinetic * np.fft.fft(psi))
        psi *= np.exp(-0.5j * dt * (potential + np.abs(psi) ** 2))
    return psi, (psi.conj() * psi).real


def case_split_step():
    """Nonlinear Schroedinger equation by split-step Fourier, in complex numbers."""

    def make(rng):
        x = np.linspace(-10, 10, 64, endpoint=False)
        return np.exp(-((x - rng.normal()) ** 2) / 16 + 1j * rng.normal() * x), 0.1 * x**2

    return split_step, seeded(make)


def accelerations(pos, mass):
    delta = pos[np.newaxis, :, :] - pos[:, np.newaxis, :]
    inv_r3 = (np.sum(delta**2, axis=-1) + SOFTENING**2) ** -1.5
    np.fill_diagonal(inv_r3, 0.0)
    return G * np.einsum("ij,ijk,j->ik", inv_r3, delta, mass)


def nbody(pos, vel, mass, dt, n_steps):
    vel -= np.average(vel, axis=0, weights=mass)
    acc = accelerations(pos, mass)
    for _ in range(n_steps):
        vel += acc * dt / 2
        pos += vel * dt
        acc = accelerations(pos, mass)
        vel += acc * dt / 2
    energy = 0.5 * np.sum(mass[:, None] * vel**2)
    for i in range(len(mass)):
        for j in range(i + 1, len(mass)):
            d = pos[i] - pos[j]
            energy -= G * mass[i] * mass[j] / np.sqrt(d @ d + SOFTENING**2)
    return pos, energy


def case_nbody():
    """Leapfrog N-body in place, with the energy from a loop over pairs."""

    def make(rng, n=10):
        return rng.normal(size=(n, 3)), rng.normal(size=(n, 3)), rng.uniform(0.5, 1, n), 0.01, 15

    return nbody, seeded(make, n=5)


def seir(t, y, beta, sigma, gamma):
    s, e, i, _ = y
    if t > 10.1:  # lockdown
        beta = 0.4 * beta
    return np.array([-beta * s * i, beta * s * i - sigma * e, sigma * e - gamma * i, gamma * i])


def rk4(f, y0, t, args=()):
    y = np.zeros((len(t), len(y0)))
    y[0] = y0
    for n, h in enumerate(np.diff(t)):
        k1 = f(t[n], y[n], *args)
        k2 = f(t[n] + h / 2, y[n] + h / 2 * k1, *args)
        k3 = f(t[n] + h / 2, y[n] + h / 2 * k2, *args)
        k4 = f(t[n] + h, y[n] + h * k3, *args)
        y[n + 1] = y[n] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return y


def epidemic(infected, params):
    t = np.linspace(0, 30, 31)
    rates = (params["beta"], params["sigma"], params["gamma"])
    y = rk4(seir, [1 - infected, 0, infected, 0], t, args=rates)
    return {"trajectory": y, "peak_day": t[y[:, 2].argmax()], "attack_rate": y[-1, 3]}


def case_epidemic():
    """SEIR by a generic Runge-Kutta routine, with dictionaries in and out."""

    def make(rng):
        return rng.uniform(0.01, 0.05), {"beta": rng.uniform(0.5, 0.9), "sigma": 0.3, "gamma": 0.15}

    return epidemic, seeded(make)


def projectile(speed, degrees, drag=0.02, dt=0.05):
    angle = np.radians(degrees)
    r = np.array([0.0, 1.5])
    v = speed * np.array([np.cos(angle), np.sin(angle)])
    path = [r]
    while r[1] > 0:
        v = v + dt * (np.array([0, -9.81]) - drag * np.hypot(*v) * v)
        r = r + dt * v
        path.append(r)
    (x0, y0), (x1, y1) = path[-2:]
    return np.array(path), x0 + (x1 - x0) * y0 / (y0 - y1)


def case_projectile():
    """Euler steps until the ground is hit, so the path has no fixed length."""
    return projectile, seeded(lambda rng: (rng.uniform(15, 30), rng.uniform(30, 60)))
