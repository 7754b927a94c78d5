"""Calls of the user's functions: unpacked arguments, decorators, recursion and closures."""

import functools

import numpy as np

from case import case
from conformance.inputs import other_ramp, ramp


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@doubled
def shifted(x, *offsets, scale=1.0, **more):
    for offset in offsets:
        x = x + offset
    bias = more.pop("bias", 0)
    return x * scale + bias + len(dict(**more))


@case(ramp)
def unpacking_and_stars(x):
    first, *middle, last = x[:4] * 2, x[1], x[2], x[3]
    (a, b), c = x[:2], 3
    u, v, w, z = first
    return shifted(x, *middle, last, scale=a, **{"bias": b + c}), (*middle, u + v + w + z)


def tree_sum(x):
    if len(x) <= 2:
        return x.sum()
    half = len(x) // 2
    return tree_sum(x[:half]) + tree_sum(x[half:])


@case(ramp, other_ramp)
def recursion_on_sizes(x):
    return tree_sum(x)


@case(ramp)
def closures_and_partials(x):
    def counter():
        calls = 0

        def bump(by=1):
            nonlocal calls
            calls += by
            return calls

        return bump

    bump, scale = counter(), functools.partial(np.multiply, 3)
    for v in x:
        if v > 0:
            bump(2)
        bump()
    transform = (lambda y: y + 1) if x[0] > 0 else np.negative
    return bump(0), transform(scale(x))


@case(lambda: (np.linspace(0, 1, 40),), lambda: (np.linspace(0, 1, 7),), grad=(0,), exact=False)
def a_comprehension_whose_closures_capture_its_variables_stays_a_loop(x):
    def at_two(function):
        return function(2.0)

    terms = [at_two(lambda t: t * value + k) for k, value in enumerate(x) if value > 0.1]
    return np.array(terms), sum(at_two(lambda t: t * value) for value in x)


@case(ramp)
def closures_from_a_comprehension_share_its_variable(x):
    functions = [lambda: x * k for k in range(3)]  # noqa: B023
    return functions[0]() + functions[1]()


@case(lambda: (np.arange(300.0),), lambda: (np.arange(7.0),))
def functions_made_in_a_loop_are_given_attributes(x):
    total = 0.0
    for start in x[x >= 0]:

        def shifted(t):
            return t - start

        doubled = lambda t: 2 * t
        shifted.weight, doubled.terminal = start / 2, True
        if start > 3:
            shifted.weight = 1.0
        total += shifted.weight * shifted(1.0) + doubled(start) * doubled.terminal
    return total
