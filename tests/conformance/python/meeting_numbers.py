"""Numbers of different types that meet keep the type and the value that Python gives them."""

import math

import numpy as np

from case import case


@case(lambda: (np.array([200, 251], np.uint8),))
def the_python_int_that_max_picks_does_not_wrap(x):
    return [max(v, 250) + 10 for v in x]


@case(lambda: (np.arange(5, dtype=np.float32), 1e60), lambda: (np.full(5, 101.1, "f4"), 1e60))
def a_python_float_is_not_rounded_to_what_it_meets(x, best):
    for v in x:
        if v > 100:
            best = v
    return best, best * 0.1, f"{best}", x * min(best, 0.1)


@case(lambda: (np.zeros(0, complex),), lambda: (np.arange(6) * 1j,), native=False)
def an_empty_sum_of_complex_items_is_an_int(z):
    total = sum(v for v in z)
    return total, -total, str(total)


@case(lambda: (np.arange(6.0), 2), lambda: (np.zeros(0), 0), lambda: (np.zeros(0), 2))
def an_empty_sum_is_divided_as_pythons(x, n):
    total = 0
    for v in x:
        total += v
    return -total * n + total // 2 + total / n


@case(*(lambda k=k: (np.array([k]), np.float32(0.1)) for k in range(4)), native=False)
def four_kinds_meet(choice, single):
    k = choice[0]
    v = 3 if k == 0 else 0.1 if k == 1 else single if k == 2 else np.float64(0.1)
    return v, v * v + 1, repr(v), type(v) is int, isinstance(v, float), np.array([v, single])


@case(lambda: (np.ones(1), 2**53 + 1), lambda: (np.zeros(1), 2**53 + 1))
def a_long_int_meets_a_float(x, n):
    v = n if x[0] else 2.0**53
    return v, v + 2, v > 2.0**53, v == float(n), max(n, 2.0**53), n < 2.0**63


@case(lambda: (np.array([3, 1, 4, 1, 5, 9]),), lambda: (np.zeros(0, int),), native=False)
def a_list_holds_infinity_and_ints(costs):
    best = [math.inf] * (len(costs) + 1)
    best[0] = 0
    for k in range(1, len(costs)):
        best[k] = min(best[k], best[k - 1] + int(costs[k]) * 2**48)
    return best, sorted(best), np.array(best), np.array(best[:-1]), np.max(best[:-1] or [0])


@case(lambda: (np.ones(1, np.int16), 300), lambda: (np.zeros(1, np.int16), 300), native=False)
def only_the_python_int_is_checked_as_it_is_stored(x, n):
    out = np.zeros(1, np.uint8)
    v = n if x[0] else x[0] - 1
    print(hasattr(v, "dtype"), v.conjugate())
    out[0] = v
    return out


@case(lambda: (np.linspace(-1, 1, 7),), native=False)
def an_int_that_has_met_infinity_is_an_index(x):
    first = math.inf
    for k in range(len(x)):
        if x[k] >= 0:
            first = min(first, k + 1)
    return x[:first]


@case(lambda: (np.linspace(0, 1, 6),), native=False, grad=(0,))
def a_gradient_flows_through_a_union_of_numbers(x):
    level = np.argmax(x)
    for v in x:
        if v > 0.5:
            level = level * 0.5 + v
    return level
