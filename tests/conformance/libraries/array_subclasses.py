"""Subclasses of `ndarray` that add methods and attributes."""

import math

import numpy as np

from case import case
from conformance.inputs import six


class Raster(np.ndarray):
    def __new__(cls, values, cell=1.0):
        made = np.array(values, dtype=float).view(cls)
        made.cell = cell
        return made

    def __array_finalize__(self, obj):
        if obj is not None:
            self.cell = getattr(obj, "cell", 1.0)

    @property
    def inner(self):
        return self[1:-1]

    def curvature(self):
        return (self[2:] + self[:-2] - 2 * self.inner) / (self.cell * self.cell)


class Tagged(np.ndarray):
    def __new__(cls, length, tag):
        return super().__new__(cls, length, int)

    def __init__(self, length, tag):
        self[...] = self.tag = tag

    def max(self):
        return super().max() + self.tag


def raster():
    return Raster(six() ** 2, 2.0), 2


def described(*arrays):
    return [(a, type(a).__name__, getattr(a, "cell", None)) for a in arrays]


@case(raster, lambda: (raster()[0], 0))
def a_subclass_is_passed_in(z, steps):
    peaks = []
    for _ in range(steps):
        z[1:-1] += z.curvature() / 4
        z.cell *= 2
        peaks.append(z.max())
    return described(z, z.inner, z[z > 3], z.max() - z.min(), z[1], np.asarray(z), np.array(peaks))


@case(lambda: (six(), 2.0, 3), grad=(0,))
def a_subclass_is_made_and_carried(x, cell, steps):
    z = Raster(x, cell)
    for _ in range(steps):
        z = z / 2 + z.sum() * z.cell
    return np.asarray(z)


@case(raster, native=False)
def a_subclass_stands_where_an_array_does(z, i):
    plain = np.zeros(z.shape)
    plain[z > 3] = z[z > 3]
    plain += z
    if z.max() > i:
        print(f"{z.max():.1f}", z[:i])
    made = Raster(z, 3.0)
    made.cell += 1
    same = made is made, z[:] is z, isinstance(z, np.ndarray), 1.0 in z
    return (
        described(plain, made, made[:1], z.view(np.ndarray)),
        float(z.min()),
        math.sqrt(z.max()),
        same,
    )


@case(lambda: (2,), native=False)
def a_subclass_has_an_initialiser_and_replaces_a_method(tag):
    made = Tagged(3, tag)
    return made, made.max(), made.tag, hasattr(made + 1, "tag")


@case(lambda: (Raster(six(), 2.0),), grad=(0,), native=False)
def derivatives_flow_through_a_subclass(z):
    return np.asarray(z.curvature() * z.max())


class Vector(np.ndarray):
    @property
    def x(self):
        return self[0]


class Ball:
    def __init__(self, k):
        self.place, self.speed = np.array([k, 1.0]).view(Vector), np.ones(2).view(Vector)


@case(lambda: ([Ball(k) for k in range(40)],), native=False)
def a_long_list_of_objects_has_arrays_of_a_subclass(balls):
    for ball in balls:
        ball.place += ball.speed
        if ball.place.x > 30:
            ball.speed = -ball.speed
    return balls[35].speed, balls[0].place
