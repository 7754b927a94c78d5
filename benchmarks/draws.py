"""The time of one random number, in a loop and in an array, beside plain Python and Numba."""

import random
import timeit

import numpy as np

import tostatic
from measure import verify

COUNT = 200_000


def uniform(rng, n):
    total = 0.0
    for _ in range(n):
        total += rng.random()
    return total


def normal(rng, n):
    total = 0.0
    for _ in range(n):
        total += rng.normal(1.0, 2.0)
    return total


def integers(rng, n):
    total = 0
    for _ in range(n):
        total += rng.integers(0, 100)
    return total


def legacy_normal(rng, n):
    total = 0.0
    for _ in range(n):
        total += np.random.randn()
    return total


def legacy_integers(rng, n):
    total = 0
    for _ in range(n):
        total += np.random.randint(0, 100)
    return total


def pythons_uniform(rng, n):
    total = 0.0
    for _ in range(n):
        total += random.random()
    return total


def pythons_normal(rng, n):
    total = 0.0
    for _ in range(n):
        total += random.gauss(0.0, 1.0)
    return total


DRAWS = {
    "rng.random()": uniform,
    "rng.normal(1.0, 2.0)": normal,
    "rng.integers(0, 100)": integers,
    "np.random.randn()": legacy_normal,
    "np.random.randint(0, 100)": legacy_integers,
    "random.random()": pythons_uniform,
    "random.gauss(0.0, 1.0)": pythons_normal,
    "rng.random(n)": lambda rng, n: rng.random(n),
    "rng.normal(1.0, 2.0, n)": lambda rng, n: rng.normal(1.0, 2.0, n),
    "rng.integers(0, 100, n)": lambda rng, n: rng.integers(0, 100, n),
    "rng.poisson(3.0, n)": lambda rng, n: rng.poisson(3.0, n),
    "rng.permutation(n)": lambda rng, n: rng.permutation(n),
    "np.random.rand(n)": lambda rng, n: np.random.rand(n),
    "np.random.randn(n)": lambda rng, n: np.random.randn(n),
    "np.random.randint(0, 100, n)": lambda rng, n: np.random.randint(0, 100, n),
}


def seeded(function):
    random.seed(0)
    np.random.seed(0)
    return function(np.random.default_rng(0), COUNT)


def nanoseconds(function):
    rng = np.random.default_rng(0)
    return min(timeit.repeat(lambda: function(rng, COUNT), number=1, repeat=7)) * 1e9 / COUNT


def one_draw(item, size):
    """Numba has generators of its own in the place of `np.random` and `random`."""
    import numba

    function = DRAWS[item]
    compiled = tostatic.to_static(function, backend="native")
    verify(seeded(compiled), seeded(function))
    runners = {
        "Python (ns)": function,
        "tostatic (ns)": compiled,
        "Numba (ns)": numba.njit(function),
    }
    return {column: nanoseconds(runner) for column, runner in runners.items()}
