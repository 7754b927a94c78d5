"""Corners of the builtins and of the standard library."""

import numpy as np

from case import case


@case(lambda: (4, 2), lambda: (3, 0), lambda: (2, -1), native=False)
def list_is_repeated_in_place(n, times):
    items = alias = list(range(n))
    items *= times
    return alias


@case(*(lambda ends=ends: (6, *ends) for ends in [(1, 6), (5, 9), (-3, -1), (0, 4)]), native=False)
def list_is_searched_between_two_ends(n, start, stop):
    items = [k % 5 for k in range(n)]
    return items.index(0, start), items.index(4, start, stop)


def _product(a, b, c):
    return a * b * c


@case(lambda: (np.array([0.7, 1.3]), np.array([2, 0])), grad=(0,), native=False)
def list_keeps_its_length_when_items_are_replaced(p, free):
    values = [0.5, 2.0, 3.0]
    for k in range(len(free)):
        values[free[k]] = p[k]
    return _product(*values)
