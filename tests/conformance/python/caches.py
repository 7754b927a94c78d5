"""Functions behind `functools.lru_cache` and `cache`."""

import math
from functools import cache, lru_cache

import numpy as np

from case import case
from conformance.inputs import labels, ramp


@cache
def _weight(delta, temperature):
    return math.exp(-delta / temperature)


@case(ramp, grad=(0,), exact=False, native=False)
def a_cheap_cached_function_is_inlined(x):
    return sum(_weight(v, 2.0) for v in x)


@lru_cache
def _nodes(count):
    return np.polynomial.legendre.leggauss(count)


@case(lambda: (np.array([0.7]), 5), lambda: (np.ones(1), 6), grad=(0,), exact=False, native=False)
def a_cached_array_is_the_caches_own(p, count):
    x, w = _nodes(count)
    assert _nodes(count)[0] is x
    return w @ np.exp(p[0] * x)


WEIGHTS, PRICES = [3, 4, 5, 9, 4], [3.0, 4, 4, 10, 4]


@cache
def _best_price(item, room):
    if item == len(WEIGHTS):
        return 0
    best = _best_price(item + 1, room)
    if WEIGHTS[item] <= room:
        best = max(best, PRICES[item] + _best_price(item + 1, room - WEIGHTS[item]))
    return best


@case(labels, native=False)
def a_memoised_recursion_from_outside(rooms):
    return [_best_price(0, int(room)) for room in rooms]


@case(lambda: (70,), native=False)
def a_memoised_recursion_of_the_functions_own(n):
    @cache
    def fibonacci(k):
        return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

    return fibonacci(n), fibonacci.cache_info()


@case(labels, native=False)
def a_bounded_cache_of_the_functions_own_evicts(x):
    calls = []

    @lru_cache(maxsize=2)
    def square(v):
        calls.append(v)
        return v * v

    return [square(int(v) % 4) for v in x], calls


@cache
def _cube(n):
    return n**3


@case(labels, native=False)
def the_statistics_of_a_cache_are_read(x):
    _cube.cache_clear()
    return sum(_cube(int(v) % 5) for v in x), _cube.cache_info()


@cache
def _distance(a, b):
    if not a or not b:
        return len(a) + len(b)
    replaced = _distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(_distance(a[1:], b) + 1, _distance(a, b[1:]) + 1, replaced)


@case(lambda: ("kitten", "sitting"), native=False)
def a_memoised_recursion_over_strings(a, b):
    return _distance(a, b)
