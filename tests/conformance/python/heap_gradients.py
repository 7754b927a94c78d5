"""Gradients through the fields of objects and the items of inner lists, in the heap."""

import numpy as np

from case import case


class Mass:
    def __init__(self, x, v=0.0):
        self.x, self.v = x, v


@case(lambda: (np.arange(34.0) / 30,), grad=(0,), exact=False, native=False)
def masses_pull_at_their_neighbours(xs):
    masses = [Mass(x) for x in xs]
    for k, mass in enumerate(masses):
        mass.left = masses[k - 1]
    for mass in masses:
        mass.v += np.sin(mass.left.x - mass.x)
        mass.left.x *= 1 + mass.v / 4
    return sum(mass.x**2 for mass in masses)


@case(lambda: (np.arange(68.0).reshape(34, 2) / 30,), grad=(0,), exact=False, native=False)
def array_fields_carry_gradients(xs):
    masses = [Mass(x * 1.0, np.zeros(2)) for x in xs]
    for mass in masses:
        mass.v += np.sin(mass.x)
        mass.x = mass.x + mass.v * masses[0].x
    return sum((mass.x**2).sum() for mass in masses)


@case(lambda: (np.arange(34.0) / 30,), grad=(0,), exact=False, native=False)
def inner_lists_carry_gradients_as_they_grow(xs):
    rows = [[x, x * x] for x in xs]
    for k in range(1, len(rows)):
        rows[k].append(rows[k - 1].pop(0) * rows[k][1])
    return sum(sum(row) for row in rows)
