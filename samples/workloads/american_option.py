"""American put under a local-volatility curve: Crank-Nicolson steps, a Thomas solve per step and
early exercise. The loss is the calibration error against quoted prices."""

import numpy as np


def thomas(lower, diag, upper, rhs):
    n = len(rhs)
    d, x = diag.copy(), rhs.copy()
    for i in range(1, n):
        m = lower[i] / d[i - 1]
        d[i] -= m * upper[i - 1]
        x[i] -= m * x[i - 1]
    x[-1] /= d[-1]
    for i in reversed(range(n - 1)):
        x[i] = (x[i] - upper[i] * x[i + 1]) / d[i]
    return x


def run(sigma, rates, spots, quotes, strike=100.0, maturity=1.0, s_max=300.0):
    s, ds = np.linspace(0.0, s_max, sigma.size, retstep=True)
    dt = maturity / rates.size
    payoff = np.maximum(strike - s, 0.0)
    value = payoff.copy()
    j = s[1:-1] / ds
    diffusion = 0.5 * (sigma[1:-1] * j) ** 2
    frontier = np.empty(rates.size)

    for n in range(rates.size - 1, -1, -1):
        r = rates[n]
        theta = 1.0 if n >= rates.size - 2 else 0.5  # implicit start damps the kink
        a = dt * (diffusion - 0.5 * r * j)
        b = -dt * (2 * diffusion + r)
        c = dt * (diffusion + 0.5 * r * j)
        rhs = value[1:-1] + (1 - theta) * (a * value[:-2] + b * value[1:-1] + c * value[2:])
        rhs[0] += theta * a[0] * strike
        value[1:-1] = thomas(-theta * a, 1 - theta * b, -theta * c, rhs)
        exercise = (value < payoff) & (payoff > 0)
        value[exercise] = payoff[exercise]
        frontier[n] = s[exercise].max() if exercise.any() else 0.0

    return np.interp(spots, s, value) - quotes, frontier


def loss(sigma, rates, spots, quotes, strike=100.0, maturity=1.0, s_max=300.0):
    error, _ = run(sigma, rates, spots, quotes, strike, maturity, s_max)
    return float(error @ error + 10.0 * np.sum(np.diff(sigma) ** 2))


GRAD = (0, 1)


def inputs(size):
    ns, nt = {"small": (61, 25), "full": (601, 350)}[size]
    rng = np.random.default_rng(6)
    sigma = 0.2 + 0.15 * np.exp(-np.linspace(0, 3, ns))
    rates = np.linspace(0.03, 0.05, nt)
    spots = np.sort(rng.uniform(85, 130, 15))
    quotes = 7.5 * np.exp(-(spots - 100) / 20)
    return sigma, rates, spots, quotes
