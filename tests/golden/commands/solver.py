import os

import numpy as np

from tostatic import to_static

WEIGHTS = np.array([0.25, 0.5, 0.25])


@to_static
def diffuse(u, sensors, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
        u[sensors] = 0.0
    return (u * u).sum()


def smooth(x):
    return WEIGHTS[0] * x[:-2] + WEIGHTS[1] * x[1:-1] + WEIGHTS[2] * x[2:]


def ranked(x, scale):
    y = smooth(x) * scale  # <b>is text & stays text</b>
    return np.sort(y), y.max()


def blocked(x):
    os.getpid()
    x += 1
    os.getcwd()
    return x.sum()


def halve(x):
    x[0] /= 2


def fails(x):
    return x[99]


def inputs():
    return np.linspace(0, 1, 12) ** 2, np.array([3, 7]), 5
