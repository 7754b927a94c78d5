"""One function through all the points: the polynomial, or the older `Rbf`.

These are recorded only in code that is differentiated. Elsewhere Python runs SciPy's.
"""

from typing import Any

import numpy as np
from scipy import interpolate, linalg

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, require_same_shape
from ...differentiation import derivative_order
from ...intrinsics import assume, counted, require_equal
from .common import as_points
from .scattered import Deferred, radial

_KERNELS = ("multiquadric", "inverse", "gaussian", "linear", "cubic", "quintic", "thin_plate")
_SIGNED_AS = (
    *((-1, "multiquadric"), (1, "inverse_multiquadric"), (1, "gaussian"), (-1, "linear")),
    *((1, "cubic"), (-1, "quintic"), (1, "thin_plate_spline")),
)


def _nodes(x: Any, y: Any) -> tuple[Array, Array]:
    x, y = as_points(x), as_points(y)
    if not derivative_order() or x.ndim != 1 or y.ndim not in (1, 2):
        raise NotImplementedError
    require_equal(len(y), len(x), "the values and their points")
    assume(np.sum(x[:, None] == x) == max(len(x), 1), "the points of a polynomial are not distinct")
    return x, y


@decomposition(interpolate.lagrange)
def lagrange(x: Any, w: Any) -> Any:
    x, w = _nodes(x, w)
    if w.ndim != 1:
        raise NotImplementedError
    terms = np.zeros((len(x), len(x)))  # A row for each point, with the highest power first.
    terms[:, -1] = w
    for k in counted(0, len(x)):
        raised = (np.roll(terms, -1, 1) - x[k] * terms) / (x - x[k])[:, None]
        terms = np.where((np.arange(len(x)) == k)[:, None], terms, raised)
    return np.poly1d(terms.sum(0))


class Barycentric(Deferred):
    real = interpolate.BarycentricInterpolator

    def realised(self) -> Any:
        return self.real(*self._given, rng=0)

    def __call__(self, x: Any) -> Array:
        """By Lagrange's products, which are smooth at the points, as the quotient is not."""
        (nodes, values), x = self._given, np.asarray(as_points(x))[..., None]
        basis = np.ones((*x.shape[:-1], len(nodes)))
        for k in counted(0, len(nodes)):
            is_own = np.arange(len(nodes)) == k
            basis = basis * np.where(is_own, 1.0, (x - nodes[k]) / (nodes - nodes[k]))
        return np.asarray(basis @ values)


@decomposition(interpolate.BarycentricInterpolator)
def barycentric(xi: Any, yi: Any) -> Any:
    made = Barycentric(*_nodes(xi, yi))
    np.random.permutation(len(xi))
    return made


@decomposition(interpolate.barycentric_interpolate)
def barycentric_interpolate(xi: Any, yi: Any, x: Any) -> Array:
    return Barycentric(*_nodes(xi, yi))(x)


def _kernel(function: str, epsilon: Any, points: Any, sites: Any) -> Array:
    squares = sum([(x[..., None] - site) ** 2 for x, site in zip(points, sites)])
    sign, name = _SIGNED_AS[_KERNELS.index(function)]
    return sign * radial(name, squares / epsilon**2 if _KERNELS.index(function) < 3 else squares)


class OlderRadial(Deferred):
    real = interpolate.Rbf

    def realised(self) -> Any:
        sites, values, _, function, epsilon, smooth = self._given
        return self.real(*sites, values, function=function, epsilon=epsilon, smooth=smooth)

    def __call__(self, *args: Any) -> Array:
        (sites, _, weights, function, epsilon, _), points = self._given, [*map(as_points, args)]
        if len(points) != len(sites):
            raise NotImplementedError
        for each in points:
            require_same_shape(each.shape, points[0].shape, "the coordinates")
        return np.asarray(_kernel(function, epsilon, [*map(np.asarray, points)], sites) @ weights)


@decomposition(interpolate.Rbf)
def older_radial(
    *args: Any, function: Any = "multiquadric", epsilon: Any = None, smooth: Any = 0.0
) -> Any:
    if not derivative_order() or len(args) < 2 or function not in _KERNELS:
        raise NotImplementedError
    *sites, values = [np.ravel(as_points(each)).copy() for each in args]
    for each in sites:
        require_equal(len(each), len(values), "the values and their points")
    if epsilon is None:  # The mean distance between the points.
        sides = np.array([np.ptp(each) for each in sites])
        epsilon = (np.prod(np.where(sides > 0, sides, 1.0)) / len(values)) ** (
            1 / np.sum(sides > 0)
        )
    matrix = _kernel(function, epsilon, sites, sites) - smooth * np.eye(len(values))
    weights = linalg.solve(matrix, values).reshape(values.shape)
    return OlderRadial(tuple(sites), values, weights, function, epsilon, smooth)
