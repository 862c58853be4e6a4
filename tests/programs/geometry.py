"""Rotations, computational geometry and robotics."""

from collections import namedtuple
from functools import reduce

import numpy as np
from numpy import arccos, array, cos, cross, sin, sqrt
from numpy.linalg import norm

from ._inputs import seeded


class Quaternion:
    def __init__(self, w, xyz):
        self.w = w
        self.xyz = np.asarray(xyz, dtype=float)

    @classmethod
    def from_rotation_vector(cls, v):
        angle = norm(v)
        if angle < 1e-10:
            return cls(1.0, [0, 0, 0])
        return cls(cos(angle / 2), sin(angle / 2) * v / angle)

    def __mul__(self, other):
        return Quaternion(
            self.w * other.w - self.xyz @ other.xyz,
            self.w * other.xyz + other.w * self.xyz + cross(self.xyz, other.xyz),
        )

    @property
    def conjugate(self):
        return Quaternion(self.w, -self.xyz)

    def rotate(self, v):
        return (self * Quaternion(0.0, v) * self.conjugate).xyz


def integrate_gyro(rates, dt):
    q = Quaternion(1.0, [0, 0, 0])
    for omega in rates:
        q = q * Quaternion.from_rotation_vector(omega * dt)
    return array([q.w, *q.xyz]), q.rotate([0, 0, -9.81])


def case_integrate_gyro():
    """Attitude from gyroscope samples, through a quaternion class with operators."""

    def make(rng):
        rates = rng.normal(size=(15, 3))
        rates[rng.integers(15)] = 0
        return rates, 0.05

    return integrate_gyro, seeded(make)


def quaternion_matrix(q):
    w, x, y, z = q / norm(q)
    return array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
        ]
    )


def slerp(q0, q1, t):
    q0, q1 = q0 / norm(q0), q1 / norm(q1)
    d = np.dot(q0, q1)
    if d < 0.0:
        q1, d = -q1, -d
    if d > 0.9995:
        return quaternion_matrix(q0 + t * (q1 - q0))
    theta = arccos(np.clip(d, -1, 1))
    return quaternion_matrix((sin((1 - t) * theta) * q0 + sin(t * theta) * q1) / sin(theta))


def case_slerp():
    """Quaternion interpolation; the last call takes the flipped, nearly parallel path."""
    calls = seeded(lambda rng: (rng.normal(size=4), rng.normal(size=4), rng.random()))
    return slerp, [*calls, lambda: (array([1.0, 2, 3, 4]), -array([1.01, 2, 3, 4]), 0.3)]


def dh_transform(theta, d, a, alpha):
    T = np.eye(4)
    ct, st, ca, sa = cos(theta), sin(theta), cos(alpha), sin(alpha)
    T[:3, :3] = [[ct, -st * ca, st * sa], [st, ct * ca, -ct * sa], [0, sa, ca]]
    T[:3, 3] = a * ct, a * st, d
    return T


LINKS = [(0.4, 0.0, np.pi / 2), (0.0, 0.5, 0.0), (0.0, 0.4, 0.0)]


def tool_position(q):
    return reduce(np.matmul, [dh_transform(t, *link) for t, link in zip(q, LINKS)])[:3, 3]


def inverse_kinematics(q, target, damping=0.1, h=1e-2):
    q = q.copy()
    for _ in range(12):
        error = target - tool_position(q)
        if norm(error) < 1e-3:
            return q, True
        J = np.zeros((3, len(q)))
        for i in range(len(q)):
            dq = np.zeros_like(q)
            dq[i] = h
            J[:, i] = (tool_position(q + dq) - tool_position(q - dq)) / (2 * h)
        q += J.T @ np.linalg.solve(J @ J.T + damping**2 * np.eye(3), error)
    return q, False


def case_inverse_kinematics():
    """Damped least squares on a Denavit-Hartenberg chain, with a numerical Jacobian."""

    def make(rng):
        q = rng.uniform(0.6, 1.2, 3)
        return q, tool_position(q + rng.normal(0, 0.2, 3))

    return inverse_kinematics, seeded(make)


def icp(source, target, iterations=4):
    pose = np.eye(4)
    points = source.copy()
    for _ in range(iterations):
        d2 = ((points[:, None, :] - target[None, :, :]) ** 2).sum(-1)
        matched = target[d2.argmin(1)]
        p_mean, m_mean = points.mean(0), matched.mean(0)
        U, _, Vt = np.linalg.svd((points - p_mean).T @ (matched - m_mean))
        if np.linalg.det(Vt.T @ U.T) < 0:
            Vt[-1, :] *= -1
        R = Vt.T @ U.T
        t = m_mean - R @ p_mean
        points = points @ R.T + t
        pose = np.vstack([np.column_stack([R, t]), [0, 0, 0, 1]]) @ pose
    return pose, sqrt(np.mean((points - matched) ** 2))


def case_icp():
    """Iterative closest point with an SVD at each step."""

    def make(rng):
        cloud = rng.normal(size=(25, 3))
        R = quaternion_matrix(np.r_[1, rng.normal(0, 0.08, 3)])
        return cloud, cloud @ R.T + rng.normal(0.1, 0.02, cloud.shape)

    return icp, seeded(make)


def turn(o, a, b):
    return (a[0] - o[0]) * (b[1] - o[1]) - (a[1] - o[1]) * (b[0] - o[0])


def convex_hull(points):
    points = points[np.lexsort((points[:, 1], points[:, 0]))]

    def half(sequence):
        chain = []
        for p in sequence:
            while len(chain) >= 2 and turn(chain[-2], chain[-1], p) <= 0:
                chain.pop()
            chain.append(p)
        return chain[:-1]

    hull = array(half(points) + half(points[::-1]))
    x, y = hull.T
    return hull, 0.5 * abs(x @ np.roll(y, 1) - y @ np.roll(x, 1))


def case_convex_hull():
    """Monotone chain with a list as a stack, and the shoelace area."""
    return convex_hull, seeded(lambda rng: (rng.normal(size=(24, 2)),))


Sphere = namedtuple("Sphere", "centre radius colour")


def render(spheres, light, size=12):
    u, v = np.meshgrid(np.linspace(-0.5, 0.5, size), np.linspace(0.5, -0.5, size))
    rays = np.dstack([u, v, np.ones_like(u)]).reshape(-1, 3)
    rays /= norm(rays, axis=1, keepdims=True)
    depth = np.full(len(rays), np.inf)
    image = np.tile([0.1, 0.1, 0.2], (len(rays), 1))
    for sphere in spheres:
        b = rays @ sphere.centre
        disc = b**2 - sphere.centre @ sphere.centre + sphere.radius**2
        with np.errstate(invalid="ignore"):
            t = b - sqrt(disc)
        hit = (disc > 0) & (t > 0) & (t < depth)
        if not np.any(hit):
            continue
        normals = (rays[hit] * t[hit, None] - sphere.centre) / sphere.radius
        shade = np.maximum(normals @ light / norm(light), 0)
        image[hit] = (0.1 + 0.9 * shade)[:, None] * sphere.colour
        depth[hit] = t[hit]
    return image.reshape(size, size, 3) ** (1 / 2.2)


def case_render():
    """Ray casting over a list of named tuples, with masks and discarded NaNs."""

    def make(rng):
        spheres = [Sphere(rng.normal([0, 0, 5], 0.9), 0.9, rng.random(3)) for _ in range(3)]
        return spheres, rng.normal([0, 1, -1], 0.3)

    return render, seeded(make)


def lqr_rollout(A, B, x0, horizon=15, u_max=1.0):
    n, m = B.shape
    Q, R = np.eye(n), 0.5 * np.eye(m)
    P = Q
    gains = [None] * horizon
    for t in reversed(range(horizon)):
        gains[t] = np.linalg.pinv(R + B.T @ P @ B) @ B.T @ P @ A
        P = Q + A.T @ P @ (A - B @ gains[t])
    states = [x0]
    cost = 0
    for K in gains:
        x = states[-1]
        u = np.clip(-K @ x, -u_max, u_max)
        cost += x.T @ Q @ x + u.T @ R @ u
        states.append(A @ x + B @ u)
    return np.asarray(states), cost


def case_lqr_rollout():
    """Backward Riccati pass and a saturated rollout, joined by a list of gains."""

    def make(rng):
        A = 0.9 * np.eye(4) + rng.normal(0, 0.08, (4, 4))
        return A, rng.normal(0, 0.4, (4, 2)), rng.normal(0, 2, 4)

    return lqr_rollout, seeded(make)
