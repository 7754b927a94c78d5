"""Steady groundwater head in a heterogeneous aquifer with fixed-head rivers and pumping wells,
by red-black SOR until the update falls under a tolerance."""

import numpy as np


def harmonic(a, b):
    return 2 * a * b / (a + b)


def run(head, conductivity, recharge, fixed, omega=1.85, tol=1e-6, max_iter=5000, verbose=False):
    if head.shape != conductivity.shape:
        raise ValueError(f"head is {head.shape} but conductivity is {conductivity.shape}")
    k = conductivity[1:-1, 1:-1]
    kn, ks = harmonic(k, conductivity[:-2, 1:-1]), harmonic(k, conductivity[2:, 1:-1])
    kw, ke = harmonic(k, conductivity[1:-1, :-2]), harmonic(k, conductivity[1:-1, 2:])
    total = kn + ks + kw + ke

    i, j = np.indices(k.shape)
    free = ~fixed[1:-1, 1:-1]
    red = ((i + j) % 2 == 0) & free
    black = ((i + j) % 2 == 1) & free

    inner = head[1:-1, 1:-1]
    changes = []
    change = np.inf
    while change > tol and len(changes) < max_iter:
        before = head.copy()
        for colour in (red, black):
            target = (
                kn * head[:-2, 1:-1]
                + ks * head[2:, 1:-1]
                + kw * head[1:-1, :-2]
                + ke * head[1:-1, 2:]
                + recharge[1:-1, 1:-1]
            ) / total
            inner[colour] += omega * (target - inner)[colour]
        head[0], head[-1] = head[1], head[-2]  # no flow through north and south
        change = np.abs(head - before).max()
        changes.append(change)
        if verbose:
            print(f"sweep {len(changes):4d}  change {change:.3e}")
    return head, len(changes), np.asarray(changes)


def inputs(size):
    n, omega, tol = {"small": (14, 1.6, 1e-5), "full": (128, 1.93, 1e-6)}[size]
    rng = np.random.default_rng(4)
    conductivity = np.exp(0.5 * rng.standard_normal((n, n)))
    recharge = np.full((n, n), 1e-3)
    recharge[rng.integers(2, n - 2, 5), rng.integers(2, n - 2, 5)] = -1.5
    head = np.tile(np.linspace(20.0, 12.0, n), (n, 1))
    fixed = np.zeros((n, n), dtype=bool)
    rows = np.arange(n)
    river = (n / 2 + n / 8 * np.sin(6 * rows / n)).astype(int)
    fixed[rows, river] = True
    head[fixed] = 15.0
    return head, conductivity, recharge, fixed, omega, tol
