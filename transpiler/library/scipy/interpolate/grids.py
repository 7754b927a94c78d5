"""`RegularGridInterpolator` and `interpn`: interpolation on a rectilinear grid of any rank."""

import operator
from typing import Any

import numpy as np
from scipy import interpolate
from scipy.interpolate import RegularGridInterpolator

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_inexact, items, pick
from ...differentiation import derivative_order, detached, with_derivatives
from ...installed import has_fields, methods_of
from ...intrinsics import assume, on_host, require_equal
from ..stencils import MOST_CORNERS, Stencil, consecutive, weighted_sum, widened
from .bsplines import basis
from .common import as_points, interval_of, rows
from .fitting import interpolating, interpolating_knots

_SPLINES = ("slinear", "cubic", "quintic")
_SAMPLE: Any = RegularGridInterpolator(([0, 1],), np.zeros(2))
_FIELDS = "_asarray method _spline bounds_error _grid _descending_dimensions _values fill_value"
_SPLINE_FIELDS = "_k _indices_k1d _t _len_t _asarray extrapolate _c"
_IS_FAMILIAR = has_fields(_SAMPLE, _FIELDS) and has_fields(
    interpolate.NdBSpline(([0.0, 1.0],), [0.0], 0), _SPLINE_FIELDS
)
_AS_ARRAY = getattr(_SAMPLE, "_asarray", None)
method = methods_of(RegularGridInterpolator, _IS_FAMILIAR)


def _degree(method: str) -> int:
    return 2 * _SPLINES.index(method) + 1


def spline_fields(method: str, values: Array, *grid: Array) -> Any:
    """A host function."""
    spline = RegularGridInterpolator(grid, values, method)._spline
    return spline._k, spline._indices_k1d, spline._t, spline._len_t, spline._c


def _exact_coefficients(grid: tuple[Array, ...], values: Array, k: int) -> Array:
    for axis, points in enumerate(grid):
        knots, rotated = interpolating_knots(points, k), np.moveaxis(values, axis, 0)
        values = np.moveaxis(interpolating(points, rotated, knots, k), 0, axis)
    return values


def _spline(grid: tuple[Array, ...], values: Array, method: str) -> Any:
    """SciPy's coefficients come from an iterative solver. They get the exact ones' derivatives."""
    if values.dtype != float:
        raise NotImplementedError
    made: Any = object.__new__(interpolate.NdBSpline)
    fields = on_host(spline_fields, None, method, detached(values), *detached(grid))
    made._k, made._indices_k1d, made._t, made._len_t, found = fields
    made._asarray, made.extrapolate, made._c = _AS_ARRAY, True, found.reshape(values.shape)
    if derivative_order():
        made._c = with_derivatives(made._c, _exact_coefficients(grid, values, _degree(method)))
    return made


@method("__init__")
def initialise(
    self: Any,
    points: Any,
    values: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = np.nan,
) -> None:
    grid, values = [as_points(each) for each in items(points)], as_inexact(np.asarray(values))
    if method not in ("linear", "nearest", *_SPLINES) or len(grid) > values.ndim:
        raise NotImplementedError
    if any(each.ndim != 1 for each in grid) or (
        np.iscomplexobj(fill_value) and values.dtype.kind != "c"
    ):
        raise NotImplementedError
    for axis in range(len(grid)):
        require_equal(len(grid[axis]), values.shape[axis], "the points and the values of a grid")
        assume(len(grid[axis]) > 1, "a grid has a single point along an axis")
        if grid[axis][0] > grid[axis][-1]:
            grid[axis], values = grid[axis][::-1].copy(), np.flip(values, axis)
        grid[axis] = np.ascontiguousarray(grid[axis][: values.shape[axis]])
        if not np.all(grid[axis][1:] > grid[axis][:-1]):
            raise ValueError("The points must be strictly ascending or descending")
    self._asarray, self.method, self.bounds_error = _AS_ARRAY, method, bounds_error
    self._grid, self._descending_dimensions, self._values = tuple(grid), (), values
    self._spline = _spline(self._grid, values, method) if method in _SPLINES else None
    self.fill_value = fill_value


@method("grid", name="_grid")
@method("values", name="_values")
def field(self: Any, *, name: str) -> Any:
    return getattr(self, name)


def coordinates_of(xi: Any, rank: int) -> tuple[list[Any], tuple[int, ...]]:
    """One number or array for each axis, and the shape of the points."""
    if isinstance(xi, tuple) and len(xi) > 1:
        if len(xi) != rank:
            raise NotImplementedError
        found = [as_points(each) for each in xi]
        return found, np.broadcast_shapes(*[each.shape for each in found])
    xi = np.asarray(as_points(xi[0] if isinstance(xi, tuple) else xi))
    if xi.ndim == 0:
        raise NotImplementedError
    xi = xi.reshape(-1, rank) if xi.ndim == 1 else xi
    require_equal(xi.shape[-1], rank, "the points and the grid")
    return [xi[..., axis] for axis in range(rank)], xi.shape[:-1]


def _stencil(points: Array, x: Any, method: str, nu: int) -> Stencil:
    if method in _SPLINES:
        return consecutive(
            *basis(interpolating_knots(points, _degree(method)), _degree(method), x, nu)
        )
    low = interval_of(points, x)
    share = (x - rows(points, low)) / (rows(points, low + 1) - rows(points, low))
    return (
        [(low + (share > 0.5), 1.0)]
        if method == "nearest"
        else consecutive(low, [1 - share, share])
    )


@method("__call__")
def evaluate(self: Any, xi: Any, method: Any = None, *, nu: Any = None) -> Array:
    grid, method = self._grid, self.method if method is None else method
    is_spline = method in _SPLINES and method == self.method
    if not (is_spline or (method in ("linear", "nearest") and nu is None)):
        raise NotImplementedError
    if (_degree(method) + 1 if is_spline else 2) ** len(grid) > MOST_CORNERS:
        raise NotImplementedError
    values = self._spline._c if is_spline else self._values
    orders = (0,) * len(grid) if nu is None else [operator.index(each) for each in items(nu)]
    if not isinstance(values, np.ndarray) or len(orders) != len(grid) or min(orders) < 0:
        raise NotImplementedError
    points, shape = coordinates_of(xi, len(grid))
    is_outside, is_nan, extra = np.False_, np.False_, values.ndim - len(grid)
    for axis, x in enumerate(points):
        require_equal(len(grid[axis]), values.shape[axis], "the points and the values of a grid")
        assume(len(grid[axis]) > 1, "a grid has a single point along an axis")
        is_outside = is_outside | (x < grid[axis][0]) | (x > grid[axis][-1])
        is_nan = is_nan | np.isnan(x)
    if self.bounds_error and np.any(is_outside | is_nan):
        raise ValueError("One of the requested xi is out of bounds")
    found = weighted_sum(
        values, [_stencil(g, x, method, n) for g, x, n in zip(grid, points, orders)]
    )
    if not self.bounds_error:
        if self.fill_value is not None:
            found = pick(
                widened(is_outside, extra), np.asarray(self.fill_value, found.dtype), found
            )
        found = pick(widened(is_nan, extra), np.nan, found)
    return np.asarray(found).reshape((*shape, *values.shape[len(grid) :]))


@decomposition(interpolate.interpn if _IS_FAMILIAR else None)
def interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = np.nan,
) -> Array:
    return RegularGridInterpolator(points, values, method, bounds_error, fill_value)(xi)
