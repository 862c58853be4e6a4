"""Fits the polynomials, and writes `coefficients.py`. Run it as a script; it needs mpmath."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp
import numpy as np

from lowering.native.maths.exponentials import ERFC_CENTRE


class Fit(NamedTuple):
    target: Callable[[Any], Any]
    weight: Callable[[Any], Any]
    """Turns the polynomial's error into the relative error of the function that it serves."""
    low: float
    highs: tuple[float, float]
    """For 32 and for 64 bits, like the numbers of terms. No terms means no polynomial."""
    terms: tuple[int, int]


def odd(function: Callable[[Any], Any], high: float, terms: tuple[int, int]) -> Fit:
    """`function(r) = r + r**3 P(r**2)`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        (high**2, high**2),
        terms,
    )


def erfc_excess(centred: Any) -> Any:
    t = centred + 0.5
    a = ERFC_CENTRE * t / (1 - t)
    return (mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a) - 1) / t


def log_ratio(z: Any) -> Any:
    return 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z)


LOG_RANGE = (0.0295, 0.0295)
ERFC_RANGE = (10.5 / (10.5 + ERFC_CENTRE) - 0.5, 27.5 / (27.5 + ERFC_CENTRE) - 0.5)
FITS = {
    "exp": Fit(
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r * r / mp.expm1(r),
        -0.347,
        (0.347, 0.347),
        (5, 10),
    ),
    "erf": Fit(
        lambda a: mp.log(mp.erfc(a)) / a + 1,
        lambda a: a * mp.erfc(a) / mp.erf(a),
        0,
        (4, 6),
        (8, 24),
    ),
    "erfc": Fit(erfc_excess, lambda t: t + 0.5, -0.5, ERFC_RANGE, (9, 22)),
    "log": Fit(lambda z: (log_ratio(z) - 2) / z, lambda z: z / 2, 0, LOG_RANGE, (3, 7)),
    "log tail": Fit(
        lambda z: ((log_ratio(z) - 2) / z - mp.mpf(2) / 3) / z,
        lambda z: z * z / 2,
        0,
        LOG_RANGE,
        (0, 8),
    ),
    "rough log2": Fit(lambda z: log_ratio(z) / mp.ln2, lambda z: mp.ln2 / 2, 0, LOG_RANGE, (0, 5)),
    "rough exp2": Fit(lambda r: (2**r - 1) / r, lambda r: r / 2**r, -0.5, (0.5, 0.5), (0, 6)),
    "cos": Fit(
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        0,
        (0.63, 0.618),
        (4, 7),
    ),
    "sin": odd(mp.sin, 0.793, (3, 6)),
    "tan": odd(mp.tan, 0.793, (6, 14)),
    "arcsin": odd(mp.asin, 0.5, (5, 12)),
    "arctan": odd(mp.atan, 1, (8, 20)),
}


def minimax(basis: Any, residual: Any) -> Any:
    """Lawson's method: least squares, with ever more weight where the error is large."""
    orthogonal, triangle = np.linalg.qr(basis)
    weights = np.ones(len(residual))
    for _ in range(60):
        root = np.sqrt(weights / weights.sum())
        solution = np.linalg.lstsq(orthogonal * root[:, None], residual * root)[0]
        weights *= abs(orthogonal @ solution - residual) / abs(residual).max() + 1e-30
        weights /= weights.max()
    return np.linalg.solve(triangle, solution)


def fitted(fit: Fit, high: float, terms: int, width: int) -> tuple[list[float], float]:
    """The coefficients and the error. Each is rounded in turn, and later ones make up for it."""
    nodes = (1 - np.cos(np.pi * (np.arange(400) + 0.5) / 400)) / 2
    xs = np.array([mp.mpf(x) for x in fit.low + (high - fit.low) * nodes])
    weights = np.array([abs(fit.weight(x)) for x in xs])
    columns = [weights * xs**power for power in range(terms)]
    residual = weights * np.array([fit.target(x) for x in xs])
    basis, coefficients = np.array(columns, float).T, [mp.mpf(0)] * terms
    for first in range(terms):
        for _ in range(3 if first == 0 else 1):  # Doubles find the digits a few at a time.
            for power, step in enumerate(minimax(basis[:, first:], residual.astype(float)), first):
                coefficients[power] += step
                residual -= columns[power] * mp.mpf(step)
        rounded = float(np.dtype(f"f{width // 8}").type(float(coefficients[first])))
        residual -= columns[first] * (rounded - coefficients[first])
        coefficients[first] = rounded
    return coefficients, float(abs(residual).max())


def main() -> None:
    mp.mp.dps = 60
    lines = [
        '"""Polynomials by name and width, from the constant term up. `fitting.py` writes this."""',
        "",
    ]
    lines += ["# fmt: off", "COEFFICIENTS: dict[tuple[str, int], tuple[float, ...]] = {"]
    for name, fit in FITS.items():
        for width, high, terms in zip((32, 64), fit.highs, fit.terms):
            if terms:
                coefficients, error = fitted(fit, high, terms, width)
                lines.append(f'    ("{name}", {width}): (  # Relative error {error:.1e}')
                for start in range(0, terms, 3):
                    lines.append(
                        f"        {', '.join(map(repr, coefficients[start : start + 3]))},"
                    )
                lines.append("    ),")
    Path(__file__).with_name("coefficients.py").write_text("\n".join([*lines, "}", ""]))


if __name__ == "__main__":
    main()
