"""FITPACK's interfaces to B-splines: `splrep` and `splev`, and the classes around them.

A spline through the points is solved for here. One that smooths them is left to FITPACK, whose
search for knots and for a penalty has no derivative; evaluating it has.
"""

import operator
from typing import Any

import numpy as np
from scipy import interpolate
from scipy.interpolate import (
    InterpolatedUnivariateSpline,
    LSQUnivariateSpline,
    RectBivariateSpline,
    UnivariateSpline,
)

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, items, pick, require_same_shape
from ...declared import Result, declared_call
from ...differentiation import derivative_order, detached, implicit
from ...installed import function_of, has_fields, methods_of, record_as_written
from ...intrinsics import assume, on_host, require_equal, surely
from ..stencils import consecutive, weighted_sum
from . import bsplines
from .bsplines import as_degree, basis, derived
from .common import as_points
from .fitting import (
    clamped_knots,
    fitted,
    interpolating,
    interpolating_knots,
    may_be_dense,
    periodic,
)

_BEYOND = ("extrapolate", "zeros", "raise", "const")
_CURVE: Any = InterpolatedUnivariateSpline([0, 1], [0, 1], k=1)
_IS_FAMILIAR = has_fields(_CURVE, "ext _data _eval_args _spline_class") and len(_CURVE._data) == 14
_SURFACE = RectBivariateSpline([0, 1], [0, 1], np.eye(2), kx=1, ky=1)
curve_method = methods_of(UnivariateSpline, _IS_FAMILIAR)
surface_method = methods_of(RectBivariateSpline, has_fields(_SURFACE, "fp tck degrees"))


def _fitpacks_degree(k: Any) -> int:
    if not 1 <= as_degree(k) <= 5:
        raise NotImplementedError
    return as_degree(k)


def _samples(x: Any, y: Any, mismatch: type[Exception]) -> tuple[Array, Array]:
    x, y = as_points(x), as_points(y)
    if x.ndim != 1 or y.ndim != 1:
        raise NotImplementedError
    if len(x) != len(y):
        raise mismatch("x and y should have a same length")
    return x, y[: len(x)]


def _require_rising(x: Array) -> None:
    if not np.all(x[1:] > x[:-1]):
        raise ValueError("x must be strictly increasing")


def _padded(c: Array, k: int) -> Array:
    return np.concatenate([c, np.zeros(k + 1)])


def _through(x: Array, y: Array, k: int, is_periodic: Any = False) -> tuple[Array, Array]:
    """A periodic spline ignores the last value."""
    _require_rising(x)
    if is_periodic:
        return periodic(x, np.concatenate([y[:-1], y[:1]]), k)
    t = interpolating_knots(x, k)
    return t, interpolating(x, y, t, k)


def _on_knots(x: Array, y: Array, w: Any, inner: Any, k: int) -> tuple[Array, Array]:
    t = clamped_knots(as_points(inner), x[0], x[-1], k)
    if np.any(x[1:] < x[:-1]) or np.any(t[k + 1 : -k] <= t[k : -k - 1]):
        raise ValueError("The points must not fall, and the knots must rise between their ends.")
    return t, _padded(fitted(x, y, t, k, w), k)


@decomposition(interpolate.splrep)
def splrep(
    x: Any, y: Any, w: Any = None, *, k: Any = 3, s: Any = None, t: Any = None, per: Any = False
) -> Any:
    (x, y), k = _samples(x, y, TypeError), _fitpacks_degree(k)
    if len(x) <= k:
        raise TypeError("m > k must hold")
    if t is not None and not per and may_be_dense(len(t)):
        return (*_on_knots(x, y, w, t, k), k)
    is_through = t is None and (w is None if s is None else surely(s == 0))
    if is_through and (not per or may_be_dense(len(x))):
        knots, c = _through(x, y, k, per)
        return knots, _padded(c, k), k
    return (*on_host(interpolate.splrep, None, x, y, w, k=k, s=s, t=t, per=per)[:2], k)


@decomposition(interpolate.splprep)
def splprep(x: Any, *, u: Any = None, k: Any = 3, s: Any = None, per: Any = False) -> Any:
    """By default the parameter of a curve is its share of the length of the polygon."""
    points, k = as_points(x).T, _fitpacks_degree(k)
    if points.ndim != 2 or s is None or not surely(s == 0) or operator.index(points.shape[1]) > 10:
        raise NotImplementedError
    if len(points) <= k:
        raise TypeError("m > k must hold")
    if per and isinstance(x, np.ndarray):  # SciPy closes it in place.
        assume(np.all(points[0] == points[-1]), "a periodic curve is not closed")
    if per:
        points = np.concatenate([points[:-1], points[:1]])
    if u is None:
        lengths = np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))
        u = np.concatenate([[0.0], lengths / lengths[-1]])
    u = np.array(u, np.float64)
    t, c = _through(u, points, k, per)
    return [t, [c[:, axis].copy() for axis in range(points.shape[1])], k], u


def _triple(tck: Any) -> tuple[Array, Array, int]:
    if not isinstance(tck, (tuple, list)) or len(items(tck)) != 3 or np.ndim(tck[1]) != 1:
        raise NotImplementedError
    return as_points(tck[0]), as_points(tck[1]), as_degree(tck[2])


def _clamped(x: Any, t: Array, k: int) -> Any:
    return pick(x < t[k], t[k], pick(x > t[-k - 1], t[-k - 1], x))


@decomposition(interpolate.splev)
def splev(x: Any, tck: Any, der: Any = 0, ext: Any = 0) -> Any:
    der, ext = operator.index(der), operator.index(ext)
    if isinstance(tck, interpolate.BSpline) and tck.c.ndim == 1 and ext == 0:
        return tck(x, der, True)
    if isinstance(tck, (tuple, list)) and isinstance(tck[1], list) and np.ndim(tck[1][0]) == 1:
        return [_on_curve(x, (tck[0], c, tck[2]), der, ext) for c in items(tck[1])]
    return _on_curve(x, tck, der, ext)


def _on_curve(x: Any, tck: Any, der: int, ext: int) -> Array:
    (t, c, k), x = _triple(tck), as_points(x)
    if not 0 <= der <= k or not 0 <= ext <= 3:
        raise NotImplementedError
    is_outside = (x < t[k]) | (x > t[-k - 1])
    if x.size == 0 or (ext == 2 and np.any(is_outside)):
        raise ValueError("Found x value not in the domain, or none at all")
    values = bsplines.spline_at(t, c, k, _clamped(x, t, k) if ext == 3 and not der else x, der)
    return np.asarray(pick(is_outside, 0.0, values) if ext == 1 else values)


@decomposition(interpolate.splint)
def splint(a: Any, b: Any, tck: Any) -> float:
    return float(bsplines.integral(*_triple(tck), a, b, False))


@decomposition(interpolate.splder, sign=1)
@decomposition(interpolate.splantider, sign=-1)
def splder(tck: Any, n: Any = 1, *, sign: int) -> Any:
    t, c, k = _triple(tck)
    assume(len(c) == len(t), "the coefficients of a spline are not padded as FITPACK's are")
    return derived(t, c, k, sign * operator.index(n))


def _beyond(ext: Any) -> int:
    if isinstance(ext, str) and ext in _BEYOND:
        return _BEYOND.index(ext)
    if not isinstance(ext, int) or not 0 <= operator.index(ext) <= 3:
        raise NotImplementedError
    return operator.index(ext)


def _curve(cls: type, data: tuple[Any, ...], k: int, ext: int) -> Any:
    """`data` is what FITPACK's `curfit` takes and gives."""
    made: Any = object.__new__(cls)
    made.ext, made._data = ext, (*data[:5], k, *data[6:])
    made._eval_args = data[8][: data[7]], data[9][: data[7]], k
    return made


def smoothed(x: Array, y: Array, w: Any, k: int, s: Any) -> Any:
    """A host function."""
    return tuple(
        np.copy(each) if np.ndim(each) else each
        for each in UnivariateSpline(x, y, w, k=k, s=s)._data
    )


@decomposition(UnivariateSpline if _IS_FAMILIAR else None)
def smoothing_spline(
    x: Any, y: Any, w: Any = None, *, k: Any = 3, s: Any = None, ext: Any = 0
) -> Any:
    if s is not None and surely(s == 0):
        return interpolating_spline(x, y, w, k=k, ext=ext)
    k = _fitpacks_degree(k)
    data = on_host(smoothed, None, *_samples(x, y, ValueError), w, k, s)
    assume(derivative_order() or data[-1] == 0, "SciPy gives a subclass for this smoothing factor")
    return _curve(UnivariateSpline, data, k, _beyond(ext))


@decomposition(InterpolatedUnivariateSpline if _IS_FAMILIAR else None)
def interpolating_spline(x: Any, y: Any, w: Any = None, *, k: Any = 3, ext: Any = 0) -> Any:
    if w is not None:
        raise NotImplementedError
    (x, y), k = _samples(x, y, ValueError), _fitpacks_degree(k)
    assume(len(x) > k, "there are too few points for a spline of this degree")
    t, c = _through(x, y, k)
    c = _padded(c, k)
    given = x, y, np.ones(len(x)), float(x[0]), float(x[-1]), k, 0.0
    data = *given, len(t), t, c, 0.0, np.zeros(len(t)), np.zeros(len(t), np.int32), -1
    made = _curve(InterpolatedUnivariateSpline, data, k, _beyond(ext))
    made._spline_class = InterpolatedUnivariateSpline
    return made


@decomposition(LSQUnivariateSpline if _IS_FAMILIAR else None)
def least_squares_spline(x: Any, y: Any, t: Any, w: Any = None, *, k: Any = 3, ext: Any = 0) -> Any:
    (x, y), k = _samples(x, y, ValueError), _fitpacks_degree(k)
    if not may_be_dense(len(t)):
        raise NotImplementedError
    weights = np.ones(len(x)) if w is None else as_points(w)
    t, c = _on_knots(x, y, weights, t, k)
    misfit = float(np.sum((weights * (bsplines.spline_at(t, c, k, x) - y)) ** 2))
    data = x, y, weights, float(x[0]), float(x[-1]), k, -1.0, len(t), t, c, misfit, None, None, 0
    return _curve(LSQUnivariateSpline, data, k, _beyond(ext))


@curve_method("__call__")
def evaluate(self: Any, x: Any, nu: Any = 0, ext: Any = None) -> Array:
    assume(np.size(x) > 0, "a spline is evaluated at no points")
    return _on_curve(
        x, self._eval_args, operator.index(nu), _beyond(self.ext if ext is None else ext)
    )


@decomposition(interpolate.sproot)
def sproot(tck: Any, mest: Any = 10) -> Array:
    t, c, k = _triple(tck)
    (found,) = declared_call(
        (Result(np.dtype(float), (None,)),), interpolate.sproot, (*detached((t, c)), k), mest
    )
    slopes = detached(bsplines.spline_at(t, c, k, found, 1))
    return implicit(found, lambda x: bsplines.spline_at(t, c, k, x), lambda excess: excess / slopes)


@curve_method("roots")
def roots(self: Any) -> Array:
    t, _, k = self._eval_args
    if as_degree(k) != 3:
        raise NotImplementedError
    return sproot(self._eval_args, 3 * (len(t) - 7))


@curve_method("integral")
def integral(self: Any, a: Any, b: Any) -> float:
    return float(splint(a, b, self._eval_args))


@curve_method("derivative", sign=1)
@curve_method("antiderivative", sign=-1)
def derive(self: Any, n: Any = 1, *, sign: int) -> Any:
    (t, c, k), ext = splder(self._eval_args, n, sign=sign), _beyond(self.ext)
    data = *[None] * 7, len(t), t, c, *[None] * 4
    return _curve(UnivariateSpline, data, k, 1 if sign > 0 and ext == 3 else ext)


@surface_method("__init__")
def initialise(self: Any, x: Any, y: Any, z: Any, *, kx: Any = 3, ky: Any = 3, s: Any = 0) -> None:
    axes, c = (np.ravel(as_points(x)), np.ravel(as_points(y))), as_points(z)
    self.degrees, knots = (_fitpacks_degree(kx), _fitpacks_degree(ky)), []
    if s is None or not surely(s == 0) or c.ndim != 2:
        raise NotImplementedError
    require_same_shape(c.shape, (len(axes[0]), len(axes[1])), "`z` and the grid")
    for points, k in zip(axes, self.degrees):
        _require_rising(points)
        assume(len(points) > k, "there are too few points for a spline of this degree")
        knots.append(interpolating_knots(points, k))
        c = interpolating(points, c, knots[-1], k).T
    self.fp, self.tck = 0.0, (*knots, c.ravel())


@surface_method("__call__")
def on_surface(self: Any, x: Any, y: Any, dx: Any = 0, dy: Any = 0, grid: Any = True) -> Array:
    points, orders = [as_points(x), as_points(y)], (operator.index(dx), operator.index(dy))
    knots, degrees = self.tck[:2], [as_degree(k) for k in self.degrees]
    if not all(0 <= nu < k for nu, k in zip(orders, degrees)) or (
        grid and max(np.ndim(x), np.ndim(y)) > 1
    ):
        raise NotImplementedError
    counts = [len(t) - k - 1 for t, k in zip(knots, degrees)]
    require_equal(len(self.tck[2]), counts[0] * counts[1], "the coefficients of a surface")
    if grid:
        if any(each.ndim and not np.all(each[1:] >= each[:-1]) for each in points):
            raise ValueError("x and y must be increasing when `grid` is True")
        points = [np.atleast_1d(points[0])[:, None], np.atleast_1d(points[1])]
    stencils = [
        consecutive(*basis(t, k, _clamped(at, t, k), nu))
        for t, k, at, nu in zip(knots, degrees, points, orders)
    ]
    return np.asarray(weighted_sum(self.tck[2].reshape(counts), stencils))


@surface_method("integral")
def volume(self: Any, xa: Any, xb: Any, ya: Any, yb: Any) -> float:
    (tx, ty, c), (kx, ky) = self.tck[:3], [as_degree(k) for k in self.degrees]
    across = bsplines.integral(tx, c.reshape(len(tx) - kx - 1, len(ty) - ky - 1), kx, xa, xb, False)
    return float(bsplines.integral(ty, across, ky, ya, yb, False))


record_as_written(function_of(RectBivariateSpline, "ev"))
record_as_written(
    *[function_of(UnivariateSpline, f"get_{name}") for name in ("knots", "coeffs", "residual")]
)
