"""Inference, sampling, option pricing and risk."""

from math import erf, exp, log, pi, sqrt

import numpy as np
from scipy import stats

from ._inputs import seeded


def normal_cdf(x):
    return 0.5 * (1 + erf(x / sqrt(2)))


def black_scholes(S, K, T, r, sigma):
    d1 = (log(S / K) + (r + sigma**2 / 2) * T) / (sigma * sqrt(T))
    d2 = d1 - sigma * sqrt(T)
    price = S * normal_cdf(d1) - K * exp(-r * T) * normal_cdf(d2)
    vega = S * sqrt(T) * exp(-(d1**2) / 2) / sqrt(2 * pi)
    return price, vega


def implied_volatility(quote, S, K, T, r):
    if quote <= max(S - K * exp(-r * T), 0):
        return np.nan
    sigma = 0.3
    for _ in range(50):
        price, vega = black_scholes(S, K, T, r, sigma)
        if abs(price - quote) < 1e-7:
            break
        sigma -= (price - quote) / vega
    return sigma


def volatility_smile(quotes, strikes, S, T, r=0.02):
    return np.vectorize(implied_volatility)(quotes, S, strikes, T, r)


def case_volatility_smile():
    """Scalar Newton iteration in `math` under `np.vectorize`; one quote has no solution."""

    def make(rng):
        strikes = np.linspace(85, 115, 7)
        quotes = np.array(
            [black_scholes(100, K, 1, 0.02, rng.uniform(0.2, 0.4))[0] for K in strikes]
        )
        quotes[rng.integers(2)] = 5.0
        return quotes, strikes, 100.0, 1.0

    return volatility_smile, seeded(make)


def american_option(S0, K, T, r, sigma, steps=30, kind="put"):
    assert kind in ("call", "put")
    dt = T / steps
    up = np.exp(sigma * np.sqrt(dt))
    p = (np.exp(r * dt) - 1 / up) / (up - 1 / up)
    assert 0 < p < 1, "tree admits arbitrage"
    sign = 1 if kind == "call" else -1
    prices = S0 * up ** np.arange(-steps, steps + 1, 2)
    value = np.maximum(sign * (prices - K), 0)
    while len(value) > 1:
        prices = prices[:-1] * up
        value = np.exp(-r * dt) * (p * value[1:] + (1 - p) * value[:-1])
        value = np.maximum(value, sign * (prices - K))
    return value.item()


def case_american_option():
    """A binomial tree on arrays that shrink at each step, from scalar arguments."""
    return american_option, seeded(
        lambda rng: (rng.uniform(90, 110), 100, 1.0, 0.05, rng.uniform(0.15, 0.4))
    )


def barrier_option(S0, K, barrier, sigma, r=0.03, n_paths=200, n_steps=20, seed=7):
    rng = np.random.default_rng(seed)
    dt = 1 / n_steps
    z = rng.standard_normal((n_paths // 2, n_steps))
    z = np.concatenate((z, -z))
    paths = S0 * np.cumprod(np.exp((r - 0.5 * sigma**2) * dt + sigma * dt**0.5 * z), axis=1)
    paths = np.insert(paths, 0, S0, axis=1)
    survived = np.all(paths < barrier, axis=1)
    payoff = np.exp(-r) * np.where(survived, (paths[:, -1] - K).clip(min=0), 0.0)
    return payoff.mean(), payoff.std(ddof=1) / np.sqrt(n_paths)


def case_barrier_option():
    """Monte Carlo with antithetic draws from a generator made inside the function."""
    return barrier_option, seeded(
        lambda rng: (rng.uniform(95, 105), 100.0, 135.0, rng.uniform(0.15, 0.3))
    )


def backtest(prices, fast=3, slow=8, fee=0.001):
    fast_ma = np.convolve(prices, np.ones(fast) / fast, "valid")[slow - fast :]
    slow_ma = np.convolve(prices, np.ones(slow) / slow, "valid")
    cash, shares, trades = 1000.0, 0, 0
    equity = []
    for price, f, s in zip(prices[slow - 1 :], fast_ma, slow_ma):
        if f > s and not shares:
            shares = int(cash // (price * (1 + fee)))
            cash -= shares * price * (1 + fee)
            trades += 1
        elif f < s and shares > 0:
            cash += shares * price * (1 - fee)
            shares = 0
        equity.append(cash + shares * price)
    equity = np.array(equity)
    returns = np.diff(equity) / equity[:-1]
    return {
        "trades": trades,
        "sharpe": np.sqrt(252) * returns.mean() / returns.std(),
        "drawdown": np.max(1 - equity / np.maximum.accumulate(equity)),
        "value_at_risk": -np.percentile(returns, 5),
    }


def case_backtest():
    """A moving-average strategy as a scalar state machine, with risk figures."""
    return backtest, seeded(
        lambda rng, n=70: (50 * np.exp(rng.normal(0.001, 0.02, n).cumsum()),), n=45
    )


def log_posterior(theta, data):
    mu, sigma = theta
    if sigma <= 0:
        return -np.inf
    return -len(data) * np.log(sigma) - np.sum((data - mu) ** 2) / (2 * sigma**2) - mu**2 / 200


def metropolis(data, n_samples=120, burn_in=20):
    np.random.seed(0)
    theta = np.array([0.0, 1.0])
    current = log_posterior(theta, data)
    chain = np.empty((n_samples, 2))
    accepted = 0
    for i in range(n_samples):
        proposal = theta + 0.5 * np.random.randn(2)
        candidate = log_posterior(proposal, data)
        if np.log(np.random.rand()) < candidate - current:
            theta, current = proposal, candidate
            accepted += 1
        chain[i] = theta
    return np.median(chain[burn_in:], axis=0), accepted / n_samples


def case_metropolis():
    """Random-walk Metropolis on NumPy's global generator."""
    return metropolis, seeded(lambda rng: (rng.normal(1, 0.8, 12),))


def ols_summary(X, y):
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    if X.ndim == 1:
        X = X.reshape(-1, 1)
    complete = ~(np.isnan(X).any(axis=1) | np.isnan(y))
    X, y = X[complete], y[complete]
    X = np.hstack((np.ones((X.shape[0], 1)), X))
    beta, *_ = np.linalg.lstsq(X, y, rcond=None)
    residuals = y - X @ beta
    dof = X.shape[0] - X.shape[1]
    rss = residuals @ residuals
    stderr = np.sqrt(rss / dof * np.linalg.inv(X.T @ X).diagonal())
    p_values = 2 * stats.t.sf(np.abs(beta / stderr), dof)
    return beta, stderr, p_values, 1 - rss / np.sum((y - y.mean()) ** 2)


def case_ols_summary():
    """Least squares on the complete rows, with p-values from SciPy."""

    def make(rng, shape=(30, 3)):
        X = rng.normal(size=shape)
        y = 0.5 * X.reshape(len(X), -1)[:, 0] + rng.normal(size=len(X))
        X[rng.random(shape) < 0.05] = np.nan
        return X, y

    return ols_summary, seeded(make, shape=(20,))


def kaplan_meier(durations, observed, grid):
    times = np.unique(durations[observed])
    survival = np.ones(len(times) + 1)
    greenwood = 0.0
    for i, t in enumerate(times):
        at_risk = np.sum(durations >= t)
        deaths = np.sum((durations == t) & observed)
        survival[i + 1] = survival[i] * (1 - deaths / at_risk)
        if at_risk > deaths:
            greenwood += deaths / (at_risk * (at_risk - deaths))
    curve = survival[np.searchsorted(times, grid, side="right")]
    return curve, np.trapezoid(curve, grid), greenwood


def case_kaplan_meier():
    """A survival curve from a loop over the distinct event times."""
    return kaplan_meier, seeded(
        lambda rng: (rng.integers(1, 25, 40), rng.random(40) < 0.7, np.arange(0, 24, 2))
    )
