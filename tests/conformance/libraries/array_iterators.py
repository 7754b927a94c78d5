"""Iteration over the elements and the indices of an array."""

import itertools

import numpy as np

from case import case
from conformance.inputs import forty, grid, six


@case(grid)
def index_iterators(x):
    total = 0.0
    for index in np.ndindex(*x.shape):
        x[index] += index[0] * index[1]
    for (i, j), v in np.ndenumerate(x):
        total += v * (i - j)
    for v in x.flat:
        total -= v
    for i, j in itertools.combinations(range(len(x)), 2):
        total += x[i, j]
    return total


@case(lambda: (six().reshape(2, 3),))
def a_flat_iterator_sees_later_writes(x):
    total = 0.0
    for value in x.T.flat:
        x[-1, -1] += 1
        total += value
    return total


@case(forty, graph=False, native=False)
def a_flat_iterator_is_resumed(x):
    items = x.flat
    return sum(items), sum(items)
