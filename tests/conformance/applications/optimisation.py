"""A Bellman equation, shortest paths and a linear program."""

import itertools
import math

import numpy as np

from case import case


def value_iteration_inputs():
    rng = np.random.default_rng(3)
    return np.linspace(0.5, 6, 20), np.array([0.9, 1.1]), rng.dirichlet([5, 5], 2)


@case(value_iteration_inputs, exact=False)
def value_iteration(grid, productivity, transition, alpha=0.36, beta=0.9, tol=1e-3):
    wealth = np.multiply.outer(productivity, grid**alpha) + 0.9 * grid
    consumption = wealth[:, :, None] - grid
    utility = np.where(consumption > 0, np.log(np.maximum(consumption, 1e-12)), -1e10)
    value = np.zeros_like(wealth)
    for iteration in itertools.count(1):
        total = utility + beta * (transition @ value)[:, None, :]
        value, old = total.max(axis=-1), value
        if np.allclose(value, old, atol=tol, rtol=0):
            break
        assert iteration < 500, f"no convergence after {iteration} iterations"
    return value, grid[total.argmax(axis=-1)], iteration


def dijkstra_inputs():
    rng = np.random.default_rng(3)
    rows, columns = np.nonzero(rng.random((14, 14)) < 0.25)
    return np.searchsorted(rows, np.arange(15)), columns, rng.uniform(1, 9, rows.size), 0


@case(dijkstra_inputs)
def dijkstra(indptr, indices, weights, source):
    n = indptr.size - 1
    dist = np.full(n, float("inf"))
    previous = -np.ones(n, dtype=int)
    done = np.zeros(n, bool)
    dist[source] = 0
    while not done.all():
        u = np.where(done, np.inf, dist).argmin()
        if done[u] or np.isinf(dist[u]):
            break
        done[u] = True
        edges = slice(indptr[u], indptr[u + 1])
        for v, w in zip(indices[edges], weights[edges]):
            if (through := dist[u] + w) < dist[v]:
                dist[v], previous[v] = through, u
    return dist, previous


def simplex_inputs():
    rng = np.random.default_rng(3)
    return rng.uniform(1, 3, 7), rng.uniform(0.1, 2, (5, 7)), rng.uniform(5, 9, 5)


@case(simplex_inputs)
def simplex(c, A, b):
    m, n = A.shape
    tableau = np.block([[A, np.identity(m), b.reshape(-1, 1)], [-c, np.zeros(m + 1)]])
    basis = list(range(n, n + m))
    while (tableau[-1, :-1] < -1e-12).any():
        column = np.argmin(tableau[-1, :-1])
        ratios = [
            (row[-1] / row[column] if row[column] > 1e-12 else math.inf) for row in tableau[:-1]
        ]
        pivot = min(range(m), key=lambda i: ratios[i])
        if ratios[pivot] == math.inf:
            raise ValueError("the problem is unbounded")
        tableau[pivot] /= tableau[pivot, column]
        others = np.arange(m + 1) != pivot
        tableau[others] -= np.outer(tableau[others, column], tableau[pivot])
        basis[pivot] = int(column)
    x = np.zeros(n + m)
    x[basis] = tableau[:m, -1]
    return x[:n], tableau[-1, -1], sorted(basis)
