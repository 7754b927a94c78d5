"""Loops around one small call of NumPy, SciPy or `math`, where the cost of calling counts."""

import math
import timeit

import numpy as np
import scipy.linalg
import scipy.special

import tostatic
from measure import verify

STEPS = 2000
RNG = np.random.default_rng(0)


def matrix(n):
    return RNG.random((n, n)) / n + np.eye(n) / 2


def definite(n):
    a = matrix(n)
    return a @ a.T


BAND = np.array([[-1.0], [4.0], [-1.0]]) * np.ones(100)

# A step takes an operand and the state, and gives the next state.
STEPPERS = {
    "a @ b, 13 x 13": (lambda a, b: a @ b * 0.9 + a, matrix(13), matrix(13)),
    "a @ b, 32 x 32": (lambda a, b: a @ b * 0.9 + a, matrix(32), matrix(32)),
    "solve, 8 x 8": (lambda a, x: np.linalg.solve(a, x) / 4 + 1, matrix(8), np.ones(8)),
    "solve, 24 x 24": (lambda a, x: np.linalg.solve(a, x) / 4 + 1, matrix(24), np.ones(24)),
    "inv, 6 x 6": (lambda a, b: np.linalg.inv(a + b), definite(6), definite(6)),
    "eigvalsh, 6 x 6": (lambda a, x: np.linalg.eigvalsh(a + x[0] / 9), definite(6), np.ones(6)),
    "solve_banded, 100": (
        lambda band, x: scipy.linalg.solve_banded((1, 1), band, x) + 1,
        BAND,
        np.ones(100),
    ),
    "rfft and irfft, 64": (
        lambda damping, x: np.fft.irfft(np.fft.rfft(x) * damping) + 1,
        RNG.random(33),
        RNG.random(64),
    ),
    "sort, 30": (lambda shift, x: np.sort(x / 2 + shift), RNG.random(30), RNG.random(30)),
    "special.j0, 14": (lambda shift, x: scipy.special.j0(x) + shift, RNG.random(14), np.ones(14)),
    "math.lgamma": (lambda shift, x: math.lgamma(x) + shift, 1.5, 2.0),
}


callback = tostatic.not_to_static(lambda a, x: x, returns=float)

# These stay calls into Python.
HOST_CALLS = {
    "np.linalg.eigvals": (lambda a, x: np.linalg.eigvals(a), np.eye(2) + 0j, np.ones(2, complex)),
    "np.partition": (lambda k, x: np.partition(x, k), 3, RNG.random(7)),
    "math.fsum": (lambda a, x: math.fsum((a, x)), 1.0, 0.0),
    "a not_to_static function": (lambda a, x: callback(a, x), np.ones(4), 1.0),
}


def iterate(step, operand, state, steps):
    for _ in range(steps):
        state = step(operand, state)
    return state


def microseconds(*args):
    """For a step, in plain Python and compiled. The two take turns, so they share the noise."""
    runners = iterate, tostatic.to_static(iterate, backend="native", full_graph=True)
    verify(runners[1](*args, STEPS), iterate(*args, STEPS))
    rounds = [
        [timeit.timeit(lambda f=f: f(*args, STEPS), number=1) for f in runners] for _ in range(15)
    ]
    return [min(times) * 1e6 / STEPS for times in zip(*rounds)]


def by_pointer(item, size):
    plain, compiled = microseconds(*STEPPERS[item])
    return {"NumPy (us)": plain, "tostatic (us)": compiled, "tostatic (x)": plain / compiled}


def through_python(item, size):
    plain, compiled = microseconds(*HOST_CALLS[item])
    return {"from Python (us)": plain, "from a program (us)": compiled}
