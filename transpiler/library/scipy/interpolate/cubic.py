"""Piecewise cubics through given points. They differ only in the slopes that they choose there."""

import operator
from typing import Any

import numpy as np
from scipy import interpolate, linalg

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, pick, require_same_shape
from ...installed import Decorator, methods_of
from ...intrinsics import guarded, known, require_equal
from ..stencils import widened
from .common import as_double, extrapolation, require_finite
from .piecewise import IS_FAMILIAR, fill

_NAMED_ENDS = ("not-a-knot", "clamped", "natural")


def _initialiser(cls: type) -> Decorator:
    return methods_of(cls, IS_FAMILIAR)("__init__")


def _data(x: Any, y: Any, axis: Any, may_be_complex: bool = True) -> tuple[Array, Array, int]:
    """The points, the values with their axis first, and that axis."""
    x, y = np.asarray(x), as_double(y)
    if (
        x.ndim != 1
        or y.ndim == 0
        or x.dtype.kind == "c"
        or (y.dtype.kind == "c" and not may_be_complex)
    ):
        raise NotImplementedError
    x, axis = x.astype(np.float64), operator.index(axis) % y.ndim
    if len(x) < 2:
        raise ValueError("`x` must contain at least 2 elements.")
    require_equal(y.shape[axis], len(x), "`y` and `x`")
    require_finite(x, y)
    if np.any(x[1:] <= x[:-1]):
        raise ValueError("`x` must be strictly increasing sequence.")
    return x, np.moveaxis(y, axis, 0), axis


def _chords(x: Array, y: Array) -> tuple[Array, Array]:
    """The widths of the intervals, and the slopes of the straight lines across them."""
    widths = widened(x[1:] - x[:-1], y.ndim - 1)
    return widths, (y[1:] - y[:-1]) / widths


def _fill(self: Any, x: Array, y: Array, slopes: Array, extrapolate: Any, axis: int) -> None:
    require_finite(slopes)
    widths, chords = _chords(x, y)
    bend = (slopes[:-1] + slopes[1:] - 2 * chords) / widths
    c = np.empty((4, *chords.shape), bend.dtype)
    c[0], c[1] = bend / widths, (chords - slopes[:-1]) / widths - bend
    c[2], c[3] = slopes[:-1], y[:-1]
    fill(self, c, x, extrapolate, axis)


@_initialiser(interpolate.CubicHermiteSpline)
def hermite(self: Any, x: Any, y: Any, dydx: Any, axis: Any = 0, extrapolate: Any = None) -> None:
    require_same_shape(np.shape(dydx), np.shape(y), "`dydx` and `y`")
    x, y, axis = _data(x, y, axis)
    _fill(self, x, y, np.moveaxis(as_double(dydx), axis, 0), extrapolation(extrapolate, True), axis)


def solve_bands(width: int, bands: Array, sides: Array) -> Array:
    """Solve a system with so many diagonals on either side, for right-hand sides of any rank."""
    columns = sides if sides.ndim <= 2 else sides.reshape(len(sides), -1)
    found = linalg.solve_banded((width, width), bands, columns, check_finite=False)
    return found.reshape(sides.shape)


def _end_equation(end: Any, h: Array, chords: Array, inwards: int, is_parabola: Any) -> Any:
    """`(p, q, r)` in `p * s[0] + q * s[1] = r`. The intervals and slopes count from that end."""
    if isinstance(end, str) and end == "not-a-knot":
        if guarded(len(h) == 1):
            return np.float64(1), np.float64(0), chords[0]
        if is_parabola:
            return np.float64(1), np.float64(1), 2 * chords[0]
        both = h[0] + h[1]
        return h[1], both, ((h[0] + 2 * both) * h[1] * chords[0] + h[0] ** 2 * chords[1]) / both
    if isinstance(end, str):
        order, value = 1 if end == "clamped" else 2, np.zeros(())
    else:
        order, value = operator.index(end[0]), np.asarray(end[1])
        if order not in (1, 2) or (value.dtype.kind == "c" and chords.dtype.kind != "c"):
            raise NotImplementedError
        require_same_shape(value.shape, chords.shape[1:], "the derivative at an end")
    return (
        (1.0, 0.0, value) if order == 1 else (2.0, 1.0, 3 * chords[0] - inwards * h[0] * value / 2)
    )


def _smooth_slopes(x: Array, y: Array, start: Any, end: Any) -> Array:
    """The slopes with which the second derivative is continuous."""
    (widths, chords), h = _chords(x, y), np.diff(x)
    bands, sides = np.zeros((3, len(x))), np.empty(y.shape, y.dtype)
    bands[0, 2:], bands[1, 1:-1], bands[2, :-2] = h[:-1], 2 * (h[:-1] + h[1:]), h[1:]
    sides[1:-1] = 3 * (widths[1:] * chords[:-1] + widths[:-1] * chords[1:])
    are_free = all(isinstance(each, str) and each == "not-a-knot" for each in (start, end))
    is_parabola = are_free and guarded(len(x) == 3)
    bands[1, 0], bands[0, 1], sides[0] = _end_equation(start, h, chords, 1, is_parabola)
    bands[1, -1], bands[2, -2], sides[-1] = _end_equation(
        end, h[::-1], chords[::-1], -1, is_parabola
    )
    return solve_bands(1, bands, sides)


def _periodic_slopes(x: Array, y: Array) -> Array:
    """Both ends get one slope. The second derivatives there are linear in it, and must agree."""
    if not np.allclose(y[0], y[-1], 1e-15, 1e-15):
        raise ValueError("The first and last `y` point must be identical for a periodic spline.")
    (widths, chords), flat = _chords(x, y), _smooth_slopes(x, y, "clamped", "clamped")
    unit = widened(_smooth_slopes(x, np.zeros(len(x)), (1, 1.0), (1, 1.0)), y.ndim - 1)
    first, last = widths[0], widths[-1]
    missing = last * (3 * chords[0] - flat[1]) + first * (3 * chords[-1] - flat[-2])
    return flat + unit * (missing / (last * (2 + unit[1]) + first * (2 + unit[-2])))


@_initialiser(interpolate.CubicSpline)
def spline(
    self: Any, x: Any, y: Any, axis: Any = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> None:
    x, y, axis = _data(x, y, axis)
    if isinstance(bc_type, str) and bc_type == "periodic":
        return _fill(self, x, y, _periodic_slopes(x, y), extrapolation(extrapolate, bc_type), axis)
    ends = (bc_type, bc_type) if isinstance(bc_type, str) else tuple(bc_type)
    are_known = [e in _NAMED_ENDS if isinstance(e, str) else known(len(e)) == 2 for e in ends]
    if len(ends) != 2 or not all(are_known):
        raise NotImplementedError
    return _fill(self, x, y, _smooth_slopes(x, y, *ends), extrapolation(extrapolate, True), axis)


def _monotone_end(widths: Array, chords: Array) -> Any:
    """The slope of the parabola through three points, held to what keeps the shape of the data."""
    second = min(1, len(widths) - 1)
    near, far = chords[0], chords[second]
    slope = near + widths[0] * (near - far) / (widths[0] + widths[second])
    is_steep = (np.sign(near) != np.sign(far)) & (np.abs(slope) > 3 * np.abs(near))
    return pick(np.sign(slope) != np.sign(near), 0.0, pick(is_steep, 3 * near, slope))


@_initialiser(interpolate.PchipInterpolator)
def monotone(self: Any, x: Any, y: Any, axis: Any = 0, extrapolate: Any = None) -> None:
    """Fritsch and Butland's weighted harmonic mean of the chords, or zero at an extremum."""
    x, y, axis = _data(x, y, axis, may_be_complex=False)
    (widths, chords), slopes = _chords(x, y), np.empty(y.shape)
    left, right = chords[:-1], chords[1:]
    of_left, of_right = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
    mean = (of_left + of_right) / (of_left / left + of_right / right)
    slopes[1:-1] = np.where(np.sign(left) * np.sign(right) > 0, mean, 0.0)
    slopes[0], slopes[-1] = _monotone_end(widths, chords), _monotone_end(widths[::-1], chords[::-1])
    _fill(self, x, y, slopes, extrapolation(extrapolate, True), axis)


@decomposition(interpolate.pchip_interpolate if IS_FAMILIAR else None)
def pchip_interpolate(xi: Any, yi: Any, x: Any, der: Any = 0, axis: Any = 0) -> Array:
    if not isinstance(der, int):
        raise NotImplementedError
    return interpolate.PchipInterpolator(xi, yi, axis)(x, der)


@_initialiser(interpolate.Akima1DInterpolator)
def akima(
    self: Any, x: Any, y: Any, axis: Any = 0, *, method: Any = "akima", extrapolate: Any = None
) -> None:
    """Each of two chords weighs as much as the chords change on the other side of the point."""
    if method not in ("akima", "makima"):
        raise NotImplementedError
    x, y, axis = _data(x, y, axis, may_be_complex=False)
    inner, chords = _chords(x, y)[1], np.empty((len(y) + 3, *y.shape[1:]))
    second = min(1, len(inner) - 1)
    before, after = inner[0] - inner[second], inner[-1] - inner[-1 - second]
    chords[0], chords[1], chords[2:-2] = inner[0] + 2 * before, inner[0] + before, inner
    chords[-2], chords[-1] = inner[-1] + after, inner[-1] + 2 * after
    weights = np.abs(chords[1:] - chords[:-1])
    if method == "makima":
        weights = weights + 0.5 * np.abs(chords[1:] + chords[:-1])
    total = weights[2:] + weights[:-2]
    mean = chords[1:-2] + weights[:-2] / total * (chords[2:-1] - chords[1:-2])
    is_defined = total > 1e-9 * np.max(total, initial=0)
    slopes = np.where(is_defined, mean, 0.5 * (chords[3:] + chords[:-3]))
    _fill(self, x, y, slopes, extrapolation(extrapolate, False), axis)
