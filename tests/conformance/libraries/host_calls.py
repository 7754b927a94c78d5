"""Calls that a program leaves to their library: random draws, the clock and SciPy."""

import random
import time

import numpy as np

from case import case
from conformance.inputs import ramp, six


@case(lambda: (np.random.default_rng(1), 7), lambda: (np.random.default_rng(2), 9))
def random_streams(rng, n):
    x = rng.normal(size=(n, 2)) + rng.uniform(-1, 1)
    for i in range(n):
        if rng.random() < 0.5:
            x[i] *= rng.integers(1, 5)
    rng.shuffle(x)
    np.random.seed(n)
    return x, rng.choice(n, 3, replace=False), np.random.rand(n), np.random.randint(n)


@case(lambda: (six(),))
def a_host_call_takes_a_difference_of_unknown_sizes(x):
    return np.random.default_rng(0).integers(len(x[x > 0]) - len(x[x > 3]), size=2)


@case(ramp)
def pythons_random_numbers_and_clock(x):
    start, order = time.perf_counter(), list(range(len(x)))
    random.seed(len(x))
    random.shuffle(order)
    np.random.Generator(np.random.PCG64(np.random.SeedSequence(1))).shuffle(order)
    picks = random.sample(order, 3), random.choice(x), random.Random(2).gauss(0, 1)
    return order, picks, time.perf_counter() >= start


@case(lambda: (six(),))
def scipys_transforms_are_called(x):
    import scipy.fft  # Here, so that the other cases need no SciPy.

    return scipy.fft.dct(scipy.fft.fft(x).real)


@case(lambda: (np.arange(6.0),), native=False)
def a_decomposition_may_decline_inside_a_comprehension(x):
    return np.pad(x, (np.uint8(1), np.int8(2)))
