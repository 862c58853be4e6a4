"""The conductivity of a rod, fitted to its temperatures through an in-place time loop.

python examples/fit_diffusion.py
"""

import numpy as np
from scipy.optimize import minimize

import tracer

X = np.linspace(0, 1, 101)
MIDDLES = (X[1:] + X[:-1]) / 2
DT, STEPS = 2e-5, 1000


def simulate(coefficients):
    conductivity = coefficients[0] + coefficients[1] * MIDDLES
    u = np.sin(np.pi * X) + 0.5 * np.sin(3 * np.pi * X)
    for _ in range(STEPS):
        flux = conductivity * np.diff(u) / X[1]
        u[1:-1] += DT * np.diff(flux) / X[1]
    return u


def misfit(coefficients, measured):
    return np.sum((simulate(coefficients) - measured) ** 2)


def main():
    truth = np.array([0.6, 0.9])
    fit = minimize(
        tracer.value_and_grad(misfit),
        x0=[1.0, 0.1],
        args=(simulate(truth),),
        jac=True,
        bounds=[(0.1, 1.2), (0, 1.2)],  # Within these, the explicit steps are stable.
    )
    print(f"true {truth}, fitted {fit.x.round(3)} from {fit.nfev} gradients")


if __name__ == "__main__":
    main()
