"""State estimation and adaptive filters."""

import math

import numpy as np
from numpy import array, eye
from numpy.linalg import inv
from scipy.linalg import cho_factor, cho_solve

from ._inputs import seeded


class KalmanFilter:
    def __init__(self, dt=0.1, q=0.05, r=0.4):
        self.F = np.block([[eye(2), dt * eye(2)], [np.zeros((2, 2)), eye(2)]])
        self.H = eye(2, 4)
        self.Q = q * eye(4)
        self.R = r * eye(2)
        self.x = np.zeros((4, 1))
        self.P = 10 * eye(4)

    def predict(self):
        self.x = self.F @ self.x
        self.P = self.F @ self.P @ self.F.T + self.Q

    def update(self, z):
        y = z.reshape(-1, 1) - self.H @ self.x
        S = self.H @ self.P @ self.H.T + self.R
        K = self.P @ self.H.T @ inv(S)
        self.x += K @ y
        self.P = (eye(4) - K @ self.H) @ self.P

    def run(self, measurements):
        estimates = []
        for z in measurements:
            self.predict()
            if not np.isnan(z).any():
                self.update(z)
            estimates.append(self.x.flatten())
        return array(estimates)


def case_kalman_filter():
    """Constant-velocity tracker that keeps its state and skips missing measurements."""

    def make(rng, n=15):
        z = rng.normal(0.2, 0.3, (n, 2)).cumsum(axis=0)
        z[rng.choice(n, 3, replace=False)] = np.nan
        return (z,)

    return KalmanFilter().run, seeded(make, n=6)


def wrap_angle(a):
    return (a + math.pi) % (2 * math.pi) - math.pi


def ekf_localise(mu, P, control, sightings, landmarks, dt=0.1):
    v, omega = control
    c, s = math.cos(mu[2]), math.sin(mu[2])
    mu = mu + dt * array([v * c, v * s, omega])
    F = array([[1, 0, -v * s * dt], [0, 1, v * c * dt], [0, 0, 1]])
    P = F @ P @ F.T + np.diag([0.01, 0.01, 0.002])
    used = 0
    for (r, bearing), landmark in zip(sightings, landmarks):
        dx, dy = landmark - mu[:2]
        q = dx**2 + dy**2
        d = math.sqrt(q)
        y = array([r - d, wrap_angle(bearing - math.atan2(dy, dx) + mu[2])])
        H = array([[-dx / d, -dy / d, 0.0], [dy / q, -dx / q, -1.0]])
        S = H @ P @ H.T + np.diag([0.04, 0.01])
        if y @ np.linalg.solve(S, y) > 9.21:  # outside the 99% gate
            continue
        K = P @ H.T @ inv(S)
        mu += K @ y
        P -= K @ S @ K.T
        used += 1
    return mu, P, used


def case_ekf_localise():
    """Extended Kalman step with range-bearing sightings and outlier gating."""

    def make(rng):
        marks = rng.uniform(2, 9, (6, 2))
        z = np.column_stack([np.hypot(*marks.T), np.arctan2(marks[:, 1], marks[:, 0])])
        z += rng.normal(0, 0.03, z.shape)
        z[rng.integers(6), 0] += 5
        return rng.normal(0, 0.1, 3), 0.1 * eye(3), (rng.random(), 0.2), z, marks

    return ekf_localise, seeded(make)


class ParticleFilter:
    def __init__(self, n, seed=0):
        self.n = n
        self.rng = np.random.default_rng(seed)
        self.particles = self.rng.normal(0, 2, n)
        self.weights = np.full(n, 1 / n)

    def resample(self):
        positions = (self.rng.random() + np.arange(self.n)) / self.n
        cumulative = np.cumsum(self.weights)
        cumulative[-1] = 1.0
        self.particles = self.particles[np.searchsorted(cumulative, positions)]
        self.weights.fill(1 / self.n)

    def __call__(self, observations):
        means = np.zeros(len(observations))
        for t, z in enumerate(observations):
            self.particles = 0.9 * self.particles + self.rng.normal(0, 0.5, self.n)
            self.weights *= np.exp(-0.5 * ((z - self.particles) / 0.7) ** 2)
            self.weights += 1e-300
            self.weights /= self.weights.sum()
            means[t] = np.dot(self.weights, self.particles)
            if 1.0 / np.sum(np.square(self.weights)) < self.n / 2:
                self.resample()
        return means


def case_particle_filter():
    """Bootstrap filter that owns a generator and resamples when its weights degenerate."""
    return ParticleFilter(64), seeded(lambda rng: (rng.normal(0, 0.5, 12).cumsum(),))


def unscented_update(mean, cov, z, beacons, kappa=1.0):
    n = mean.size
    L = np.linalg.cholesky((n + kappa) * cov)
    sigma = [mean]
    for column in L.T:
        sigma.extend([mean + column, mean - column])
    w = np.r_[kappa, np.repeat(0.5, 2 * n)] / (n + kappa)
    Z = array([np.linalg.norm(beacons - point, axis=1) for point in sigma])
    z_hat = w @ Z
    S = 0.05 * eye(len(z))
    C = np.zeros((n, len(z)))
    for wi, point, zi in zip(w, sigma, Z):
        S += wi * np.outer(zi - z_hat, zi - z_hat)
        C += wi * np.outer(point - mean, zi - z_hat)
    K = cho_solve(cho_factor(S), C.T).T
    return mean + K @ (z - z_hat), cov - K @ S @ K.T


def case_unscented_update():
    """Unscented Kalman update from lists of sigma points and a SciPy solve."""

    def make(rng):
        beacons = rng.normal(0, 5, (4, 3))
        return rng.normal(0, 0.3, 3), 0.5 * eye(3), np.linalg.norm(beacons, axis=1), beacons

    return unscented_update, seeded(make)


class NLMS:
    def __init__(self, taps, mu=0.5):
        self.w = np.zeros(taps)
        self.buffer = np.zeros(taps)
        self.mu = mu

    def process(self, reference, desired):
        assert len(reference) == len(desired)
        error = np.empty_like(desired)
        for n in range(len(reference)):
            self.buffer[1:] = self.buffer[:-1]
            self.buffer[0] = reference[n]
            error[n] = desired[n] - np.inner(self.w, self.buffer)
            self.w += self.mu * error[n] * self.buffer / (1e-3 + self.buffer @ self.buffer)
        return error


def case_nlms():
    """Echo canceller whose delay line is shifted by an overlapping copy."""

    def make(rng):
        x = rng.normal(size=60)
        return x, np.convolve(x, [0.6, -0.3, 0.1])[:60] + rng.normal(0, 0.05, 60)

    return NLMS(6).process, seeded(make)


class Biquad:
    """Second-order low-pass section in transposed direct form II."""

    def __init__(self, cutoff, rate, q=0.707):
        w = 2 * math.pi * cutoff / rate
        alpha = math.sin(w) / (2 * q)
        self.b = array([0.5, 1.0, 0.5]) * (1 - math.cos(w)) / (1 + alpha)
        self.a = array([-2 * math.cos(w), 1 - alpha]) / (1 + alpha)
        self.z1 = self.z2 = 0.0

    def tick(self, x):
        y = self.b[0] * x + self.z1
        self.z1 = self.b[1] * x - self.a[0] * y + self.z2
        self.z2 = self.b[2] * x - self.a[1] * y
        return y

    def process(self, pcm):
        samples = pcm / 32768.0
        return np.clip([self.tick(x) for x in samples], -0.3, 0.3)


def case_biquad():
    """Sample-by-sample IIR filter on 16-bit audio, with scalar state on self."""
    return Biquad(1000, 8000).process, seeded(
        lambda rng, n=80: (rng.integers(-20000, 20000, n, dtype=np.int16),), n=33
    )
