"""`PPoly`, and the splines that derive from it: a polynomial on each of a row of intervals.

`c[m, i]` multiplies the `m`-th highest power of the distance from the start of interval `i`.
"""

import math
import operator
from typing import Any

import numpy as np
from scipy import interpolate
from scipy.interpolate import PPoly

from ...arguments import Array
from ...declared import Result, declared_call
from ...differentiation import derivative_order, detached, implicit
from ...installed import has_fields, methods_of
from ...intrinsics import require_equal
from ..stencils import widened
from .common import (
    as_double,
    as_points,
    extrapolation,
    in_place_of_axis,
    interval_of,
    nan_unless,
    rows,
    wrapped,
)

_SAMPLE: Any = PPoly([[0.0]], [0.0, 1.0])
IS_FAMILIAR = has_fields(_SAMPLE, "_c _x extrapolate axis _asarray")
_AS_ARRAY = getattr(_SAMPLE, "_asarray", None)
method = methods_of(PPoly, IS_FAMILIAR)


def fill(self: Any, c: Array, x: Array, extrapolate: Any, axis: Any) -> Any:
    if not isinstance(self, PPoly):
        raise NotImplementedError  # `BPoly` shares some methods.
    self._asarray, self._c, self._x = _AS_ARRAY, c, x
    self.extrapolate, self.axis = extrapolate, axis
    return self


def _parts(self: Any) -> tuple[Array, Array]:
    c, x = self._c, self._x
    if type(self)._evaluate is not PPoly._evaluate or c.dtype.char not in "dD" or x.dtype != float:
        raise NotImplementedError
    require_equal(c.shape[1], len(x) - 1, "the coefficients and the intervals")
    return c[: operator.index(len(c))], x


@method("__init__")
def initialise(self: Any, c: Any, x: Any, extrapolate: Any = None, axis: Any = 0) -> None:
    c, x, axis = as_double(c), np.ascontiguousarray(x, np.float64), operator.index(axis)
    if x.ndim != 1 or not 0 <= axis < c.ndim - 1:
        raise NotImplementedError
    c, steps = np.ascontiguousarray(np.moveaxis(c, (axis, axis + 1), (0, 1))), np.diff(x)
    if len(x) < 2 or len(c) == 0 or c.shape[1] != len(steps):
        raise ValueError("there must be coefficients for each of one or more intervals")
    if not (np.all(steps >= 0) or np.all(steps <= 0)):
        raise ValueError("`x` must be strictly increasing or decreasing.")
    fill(self, c, x, extrapolation(extrapolate, True), axis)


@method("construct_fast")
def construct_fast(cls: Any, c: Any, x: Any, extrapolate: Any = None, axis: Any = 0) -> Any:
    extrapolate = True if extrapolate is None else extrapolate
    return fill(object.__new__(cls), np.asarray(c), np.asarray(x), extrapolate, axis)


@method("c", name="_c")
@method("x", name="_x")
def field(self: Any, *, name: str) -> Array:
    return getattr(self, name)


def _interval(self: Any, points: Any) -> Any:
    x = self._x
    if isinstance(self, interpolate.CubicHermiteSpline) or x[-1] >= x[0]:
        return interval_of(x, points)
    return interval_of(-x, -points)


def _is_inside(x: Array, points: Any) -> Any:
    return (points >= np.minimum(x[0], x[-1])) & (points <= np.maximum(x[0], x[-1]))


def _on_pieces(c: Any, offset: Any, nu: int) -> Any:
    """The `nu`-th derivative, from a list of coefficients. At -1 it is the integral from zero."""
    total, power = c[0] * 0, offset if nu < 0 else 1.0
    for degree in range(max(nu, 0), len(c)):
        factor = 1 / (degree + 1) if nu < 0 else math.perm(degree, nu)
        term = c[len(c) - 1 - degree] * power * factor
        total, power = term if degree == max(nu, 0) else total + term, power * offset
    return total


def _at(c: Array, x: Array, index: Any, points: Any, nu: int) -> Any:
    offset = widened(points - rows(x, index), c.ndim - 2)
    return _on_pieces([rows(c[m], index) for m in range(len(c))], offset, nu)


@method("__call__")
def evaluate(self: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Array:
    (c, breaks), points, nu = _parts(self), as_points(x), operator.index(nu)
    extrapolate = extrapolation(extrapolate, self.extrapolate)
    if nu < 0:
        raise NotImplementedError
    if extrapolate == "periodic":
        points, extrapolate = wrapped(points, breaks[0], breaks[-1]), False
    values = _at(c, breaks, _interval(self, points), points, nu)
    if not extrapolate:
        values = nan_unless(_is_inside(breaks, points), values)
    elif nu >= len(c) - 1:
        values = nan_unless(~np.isnan(points), values)
    return in_place_of_axis(values, points.ndim, self.axis)


def _areas(c: Array, x: Array) -> Array:
    """The integral over each interval."""
    return _on_pieces([c[m] for m in range(len(c))], widened(np.diff(x), c.ndim - 2), -1)


@method("derivative", sign=1)
@method("antiderivative", sign=-1)
def derive(self: Any, nu: Any = 1, *, sign: int) -> Any:
    (c, x), order, extrapolate = _parts(self), sign * operator.index(nu), self.extrapolate
    for _ in range(order):
        powers = widened(np.arange(len(c) - 1.0, 0, -1), c.ndim - 1)
        c = c[:-1] * powers if len(c) > 1 else np.zeros_like(c)
    for _ in range(-order):
        higher = np.zeros((len(c) + 1, *c.shape[1:]), c.dtype)
        higher[:-1] = c / widened(np.arange(len(c) + 0.0, 0, -1), c.ndim - 1)
        higher[-1, 1:] = np.cumsum(_areas(c, x), 0)[:-1]
        c, extrapolate = higher, extrapolate != "periodic" and extrapolate
    return construct_fast(type(self), c if order else c.copy(), x, extrapolate, self.axis)


def _integral(self: Any, a: Any, b: Any) -> Any:
    (c, x), first, last = _parts(self), _interval(self, a), _interval(self, b)
    low, high = int(np.minimum(first, last)), int(np.maximum(first, last))
    between = np.sum(_areas(c[:, low:high], x[low : high + 1]), 0) * np.sign(last - first)
    return _at(c, x, last, b, -1) - _at(c, x, first, a, -1) + between


@method("integrate")
def integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Array:
    a, b, x = as_points(a), as_points(b), self._x
    extrapolate = extrapolation(extrapolate, self.extrapolate)
    if a.ndim or b.ndim:
        raise NotImplementedError
    if np.isnan(a + b):
        raise ValueError("Integral bounds not in order")
    if extrapolate == "periodic":
        ends = [wrapped(each, x[0], x[-1]) for each in (a, b)]
        periods = np.rint((b - ends[1] - (a - ends[0])) / (x[-1] - x[0]))
        return np.asarray(_integral(self, *ends) + periods * _integral(self, x[0], x[-1]))
    total = _integral(self, a, b)
    return np.asarray(
        total if extrapolate else nan_unless(_is_inside(x, a) & _is_inside(x, b), total)
    )


def real_roots(c: Array, x: Array, level: float, extrapolate: Any) -> Array:
    """A host function."""
    return PPoly.construct_fast(c, x).solve(level, extrapolate=extrapolate)


@method("solve")
def solve(self: Any, y: Any = 0.0, *, extrapolate: Any = None) -> Array:
    (c, x), level = _parts(self), float(y)
    extrapolate = bool(extrapolation(extrapolate, self.extrapolate))
    if c.ndim != 2 or c.dtype != float:
        raise NotImplementedError
    if derivative_order() and not isinstance(self, interpolate.CubicHermiteSpline):
        raise NotImplementedError  # A root may be at a jump.
    (found,) = declared_call(
        (Result(np.dtype(float), (None,)),), real_roots, *detached((c, x, level)), extrapolate
    )
    index = _interval(self, found)
    slopes = detached(_at(c, x, index, found, 1))
    return implicit(
        found, lambda at: _at(c, x, index, at, 0) - level, lambda excess: excess / slopes
    )


@method("roots")
def roots(self: Any, *, extrapolate: Any = None) -> Array:
    return solve(self, extrapolate=extrapolate)
