"""A user's module. The pickles name its functions, and `converted.py` was made from it."""

import numpy as np

import tostatic


def energy(x):
    total = 0.0
    for k in range(len(x)):
        if x[k] > 0 and k != 7:
            total += x[k] * x[k]
    return total


def with_aux(x):
    return energy(x), x[0]


def lookup(table):
    return table[np.array([2, 0])].sum()


def largest(x):
    return float(max(x))


def halve(x):
    return x / 2


def halve_forward(x):
    return x / 2, None


def halve_backward(saved, cotangent):
    return (3 * cotangent,)  # Not the true derivative, so that its use shows.


def every_construct(x):
    global LAST
    try:
        first, *rest = [2 * v for v in x if v not in (2,)]
    except ValueError:
        raise RuntimeError("too short")
    low, high = {first: rest}[first][0], x[-1] if x is not None else 0
    while not low < first or (steps := 0):
        low -= 1
    with np.errstate(all="ignore"):
        LAST = f"{low:.1f} " + "%s" % high
    return LAST


@tostatic.to_static
def decorated(x):
    return energy(x) + 1


class Scaled:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, x):
        return self.factor * energy(x)

    @tostatic.to_static
    def compiled(self, x):
        return self(x)
