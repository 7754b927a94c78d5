"""Poisson's equation on a square by recursive multigrid V-cycles (strided Gauss-Seidel smoothing,
full weighting, bilinear prolongation), repeated until the residual has dropped enough."""

import numpy as np


def smooth(u, f, h, sweeps=2):
    n = u.shape[0]
    for _ in range(sweeps):
        for a, b in [(1, 1), (2, 2), (1, 2), (2, 1)]:
            r, c = slice(a, n - 1, 2), slice(b, n - 1, 2)
            u[r, c] = 0.25 * (
                u[a - 1 : n - 2 : 2, c]
                + u[a + 1 :: 2, c]
                + u[r, b - 1 : n - 2 : 2]
                + u[r, b + 1 :: 2]
                + h * h * f[r, c]
            )


def residual(u, f, h):
    r = np.zeros_like(u)
    r[1:-1, 1:-1] = (
        f[1:-1, 1:-1] + (np.diff(u, 2, axis=0)[:, 1:-1] + np.diff(u, 2, axis=1)[1:-1]) / h**2
    )
    return r


def restrict(r):
    rows = 0.5 * r[2:-2:2] + 0.25 * (r[1:-3:2] + r[3:-1:2])
    return np.pad(0.5 * rows[:, 2:-2:2] + 0.25 * (rows[:, 1:-3:2] + rows[:, 3:-1:2]), 1)


def prolong(e):
    n = 2 * len(e) - 1
    fine = np.zeros((n, n))
    fine[::2, ::2] = e
    fine[1::2, ::2] = 0.5 * (e[:-1] + e[1:])
    fine[:, 1::2] = 0.5 * (fine[:, :-1:2] + fine[:, 2::2])
    return fine


def v_cycle(u, f, h):
    smooth(u, f, h)
    if len(u) <= 3:
        return u
    coarse = restrict(residual(u, f, h))
    u += prolong(v_cycle(np.zeros_like(coarse), coarse, 2 * h))
    smooth(u, f, h)
    return u


def run(u, f, rtol=1e-8, max_cycles=30):
    h = 1.0 / (u.shape[0] - 1)
    start = np.linalg.norm(residual(u, f, h))
    for cycle in range(1, max_cycles + 1):
        v_cycle(u, f, h)
        if np.linalg.norm(residual(u, f, h)) < rtol * start:
            break
    else:
        raise RuntimeError("multigrid did not converge")
    return u, cycle


def loss(u, f, rtol=1e-8, max_cycles=30):
    phi, _ = run(u.copy(), f, rtol, max_cycles)
    ey, ex = np.gradient(phi, 1.0 / (len(phi) - 1))
    return 0.5 * np.mean(ex**2 + ey**2)


GRAD = (0, 1)


def inputs(size):
    n = {"small": 17, "full": 1025}[size]
    rng = np.random.default_rng(5)
    x = np.linspace(0, 1, n)
    f = np.zeros((n, n))
    for x0, y0, q in rng.uniform([0.2, 0.2, -200], [0.8, 0.8, 200], (6, 3)):
        f += q * np.outer(np.exp(-((x - y0) ** 2) / 0.01), np.exp(-((x - x0) ** 2) / 0.01))
    u = np.zeros((n, n))
    u[0] = np.sin(np.pi * x)
    return u, f
