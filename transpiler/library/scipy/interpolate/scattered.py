"""Interpolation between scattered points: by radial basis functions, or linearly on simplices."""

import itertools
import operator
from typing import Any, ClassVar

import numpy as np
from scipy import interpolate, spatial
from scipy.interpolate import RBFInterpolator

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_inexact
from ...declared import Result, declared_call
from ...differentiation import derivative_order, detached
from ...installed import has_fields, methods_of
from ...intrinsics import precomputed, require_equal, surely
from ...python.containers import PolyfillClass
from ...python.prelude import refuse
from ..stencils import widened
from .common import as_points
from .grids import coordinates_of

_MOST_PAIRS = 1 << 24
_SCALE_FREE = ("linear", "thin_plate_spline", "cubic", "quintic")
_LEAST_DEGREES = (0, 1, 1, 2)
_SCALED = ("multiquadric", "inverse_multiquadric", "inverse_quadratic", "gaussian")
_SAMPLE: Any = RBFInterpolator([[0.0], [1.0]], [0.0, 1.0])
_FIELDS = "_shift _scale _coeffs y d d_shape d_dtype neighbors smoothing kernel epsilon powers _xp"
_NAMESPACE = getattr(_SAMPLE, "_xp", None)
method = methods_of(RBFInterpolator, has_fields(_SAMPLE, _FIELDS))


def radial(kernel: str, squares: Array) -> Array:
    """The basis function of the squared distances. At zero, those that have a root are flat."""
    if kernel == "gaussian":
        return np.exp(-squares)
    if kernel in _SCALED:
        found = 1 + squares if kernel == "inverse_quadratic" else np.sqrt(1 + squares)
        return -found if kernel == "multiquadric" else 1 / found
    if kernel == "thin_plate_spline":
        return np.where(squares == 0, 0.0, 0.5 * squares * np.log(squares))
    factor = -1.0 if kernel == "linear" else squares if kernel == "cubic" else -squares * squares
    return np.where(squares == 0, 0.0, factor * np.sqrt(squares))


def _terms(self: Any, x: Array) -> tuple[Array, Array]:
    """The radial functions and the monomials at the points."""
    squares, monomials = 0.0, 1.0
    for axis in range(operator.index(self.y.shape[1])):
        gap = x[:, axis, None] * self.epsilon - self.y[:, axis] * self.epsilon
        scaled = (x[:, axis, None] - self._shift[axis]) / self._scale[axis]
        squares, monomials = squares + gap * gap, monomials * scaled ** self.powers[:, axis]
    return radial(self.kernel, squares), monomials


def exponents(rank: int, degree: int) -> Array:
    """One row for each monomial, by rising degree. It runs while recording."""
    choices = [itertools.combinations_with_replacement(range(rank), n) for n in range(degree + 1)]
    rows = [[*map(factors.count, range(rank))] for factors in itertools.chain(*choices)]
    return np.array(rows, np.int64).reshape(-1, rank)


@method("__init__")
def initialise(
    self: Any,
    y: Any,
    d: Any,
    neighbors: Any = None,
    smoothing: Any = 0.0,
    kernel: Any = "thin_plate_spline",
    epsilon: Any = None,
    degree: Any = None,
) -> None:
    y, d = np.ascontiguousarray(as_points(y)), np.ascontiguousarray(as_points(d))
    is_known = kernel in _SCALE_FREE or (kernel in _SCALED and epsilon is not None)
    if not is_known or neighbors is not None or y.ndim != 2 or np.ndim(smoothing) > 1:
        raise NotImplementedError
    least = _LEAST_DEGREES[_SCALE_FREE.index(kernel)] if kernel in _SCALE_FREE else 0
    degree, count = least if degree is None else operator.index(degree), len(y)
    self.powers = precomputed(exponents, operator.index(y.shape[1]), degree)
    if (degree < least and degree != -1) or self.powers is None:
        raise NotImplementedError
    require_equal(len(d), count, "`d` and `y`")
    if len(self.powers) > count:
        raise ValueError("There are too few data points for this `degree`.")
    self.y, self.d, self.d_shape, self.d_dtype = y, d.reshape(count, -1), d.shape[1:], np.float64
    self.neighbors, self.kernel, self._xp = None, kernel, _NAMESPACE
    self.smoothing = np.full(count, smoothing, np.float64)
    self.epsilon = 1.0 if epsilon is None else float(epsilon)
    low, high = detached(y.min(0)), detached(y.max(0))  # They only condition the monomials.
    self._shift, self._scale = (high + low) / 2, np.where(high == low, 1.0, (high - low) / 2)
    bumps, monomials = _terms(self, y)
    size = count + len(self.powers)
    matrix, sides = np.zeros((size, size)), np.zeros((size, self.d.shape[1]))
    matrix[:count, :count], sides[:count] = bumps + np.diag(self.smoothing), self.d
    matrix[:count, count:], matrix[count:, :count] = monomials, monomials.T
    self._coeffs = np.linalg.solve(matrix, sides)


@method("__call__")
def evaluate(self: Any, x: Any) -> Array:
    x = as_points(x)
    if x.ndim != 2 or self.neighbors is not None or self.d_dtype is not np.float64:
        raise NotImplementedError
    if self.d_shape and not (derivative_order() or surely(len(x) * len(self.y) <= _MOST_PAIRS)):
        raise NotImplementedError  # SciPy works in chunks.
    require_equal(x.shape[1], self.y.shape[1], "the points and the data")
    (bumps, monomials), count = _terms(self, x), len(self.y)
    c = self._coeffs if self.d_shape else self._coeffs[:, 0]
    return (bumps @ c[:count] + monomials @ c[count:]).reshape((len(x), *self.d_shape))


def corners_around(points: Array, x: Array) -> Array:
    """A host function: the corners of each point's Delaunay simplex, or -1 outside them all."""
    mesh = spatial.Delaunay(points)
    found = mesh.find_simplex(x)
    return np.where(found[:, None] < 0, -1, mesh.simplices[found]).astype(np.int64)


def nearest_to(points: Array, x: Array) -> Array:
    """A host function."""
    return spatial.KDTree(points).query(x)[1].astype(np.int64)


def _sites(points: Any) -> Array:
    return as_points(
        np.stack(np.broadcast_arrays(*points), -1) if isinstance(points, tuple) else points
    )


def _indices(search: Any, shape: tuple[int, ...], points: Array, x: Array) -> Array:
    return declared_call((Result(np.dtype(int), shape),), search, detached(points), detached(x))[0]


@decomposition(interpolate.griddata)
def griddata(
    points: Any, values: Any, xi: Any, method: Any = "linear", fill_value: Any = np.nan
) -> Array:
    points, values = _sites(points), as_inexact(np.asarray(values))
    if method not in ("linear", "nearest") or points.ndim != 2:
        raise NotImplementedError
    rank = operator.index(points.shape[1])
    if rank < 2 or values.dtype.char not in "dD":
        raise NotImplementedError
    require_equal(len(values), len(points), "the values and the points")
    coordinates, shape = coordinates_of(xi, rank)
    x = np.stack([np.broadcast_to(each, shape).ravel() for each in coordinates], -1)
    if method == "nearest":
        found = values[_indices(nearest_to, (len(x),), points, x)]
    else:
        corners = _indices(corners_around, (len(x), rank + 1), points, x)
        is_inside, origin = corners[:, 0] >= 0, points[corners[:, 0]]
        edges = np.where(
            widened(is_inside, 2), points[corners[:, 1:]] - origin[:, None], np.eye(rank)
        )
        shares = widened(
            np.linalg.solve(edges.mT, (x - origin)[..., None])[..., 0], values.ndim - 1
        )
        first = values[corners[:, 0]]
        found = first + np.sum(shares * (values[corners[:, 1:]] - first[:, None]), 1)
        found = np.where(widened(is_inside, values.ndim - 1), found, fill_value)
    return found.reshape((*shape, *values.shape[1:]))


class Deferred(PolyfillClass):
    """An interpolator that keeps what it was given, and can only be called."""

    def __init__(self, *given: Any) -> None:
        object.__setattr__(self, "_given", given)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse(f"`{name}` of an interpolator is set")

    def realised(self) -> Any:
        return self.real(*self._given)


class _Scattered(Deferred):
    """It searches anew in each call, which only a derivative makes up for."""

    method: ClassVar[str]

    def __call__(self, *xi: Any) -> Array:
        points, values, *rest = self._given
        return griddata(points, values, xi[0] if len(xi) == 1 else xi, self.method, *rest)


class Linear(_Scattered):
    real, method = interpolate.LinearNDInterpolator, "linear"


class Nearest(_Scattered):
    real, method = interpolate.NearestNDInterpolator, "nearest"


@decomposition(interpolate.LinearNDInterpolator)
def linear(points: Any, values: Any, fill_value: Any = np.nan) -> Any:
    if not derivative_order():
        raise NotImplementedError
    return Linear(_sites(points), np.asarray(values), fill_value)


@decomposition(interpolate.NearestNDInterpolator)
def nearest(x: Any, y: Any) -> Any:
    if not derivative_order():
        raise NotImplementedError
    return Nearest(_sites(x), np.asarray(y))
