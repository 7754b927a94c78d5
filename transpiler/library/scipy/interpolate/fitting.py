"""The coefficients of a B-spline through given points, or near them."""

import operator
from typing import Any

import numpy as np
from scipy import interpolate
from scipy.interpolate import BSpline

from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...axes import one_axis
from ...differentiation import derivative_order
from ...intrinsics import put_inside, require_equal, surely
from ..stencils import widened
from .bsplines import IS_FAMILIAR, as_degree, basis, construct_fast
from .common import as_double, as_points, require_finite
from .cubic import solve_bands

_MOST_DENSE = 16


def clamped_knots(inner: Array, start: Any, stop: Any, k: int) -> Array:
    return np.concatenate([np.full(k + 1, start), inner, np.full(k + 1, stop)])


def interpolating_knots(x: Array, k: int) -> Array:
    """The not-a-knot condition: as many B-splines as points."""
    inner, margin = (x if k % 2 else (x[1:] + x[:-1]) / 2), (k + 1) // 2
    if len(x) <= k:
        raise ValueError("there are too few points for this degree")
    return clamped_knots(inner[margin : len(inner) - margin], x[0], x[-1], k)


def interpolating(x: Array, y: Array, t: Array, k: int, start: Any = (), end: Any = ()) -> Array:
    """The coefficients of the spline through the points, with given derivatives at the ends."""
    count = len(start) + len(x) + len(end)
    require_equal(len(t) - k - 1, count, "the B-splines and the conditions")
    bands, sides = np.zeros((2 * k + 1, count)), np.empty((count, *y.shape[1:]), y.dtype)
    equations: list[Any] = [(len(start) + np.arange(len(x)), basis(t, k, x))]
    sides[len(start) : len(start) + len(x)] = y
    for offset, point, conditions in ((0, x[0], start), (count - len(end), x[-1], end)):
        for n, (order, value) in enumerate(conditions):
            equations.append((offset + n, basis(t, k, point, order)))
            sides[offset + n] = value
    for row, (first, weights) in equations:
        if np.any((row < first) | (row > first + k)):
            raise np.linalg.LinAlgError("Colocation matrix is singular.")
        for j in range(k + 1):
            put_inside(bands, (k + row - first - j, first + j), weights[j])
    return solve_bands(k, bands, sides)


def may_be_dense(count: int) -> bool:
    """Whether to solve for so many coefficients as a dense system, where SciPy's is banded."""
    return derivative_order() > 0 or surely(count <= _MOST_DENSE)


def design_matrix(t: Array, k: int, x: Array, nu: int = 0) -> Array:
    first, weights = basis(t, k, x, nu)
    found = np.zeros((len(x), len(t) - k - 1))
    for j in range(k + 1):
        put_inside(found, (np.arange(len(x)), first + j), weights[j])
    return found


def fitted(x: Array, y: Array, t: Array, k: int, w: Any) -> Array:
    """The coefficients of least squares."""
    weights = np.ones(len(x)) if w is None else np.asarray(w, np.float64)
    q, r = np.linalg.qr(design_matrix(t, k, x) * weights[:, None])
    return np.linalg.solve(r, (q.T * weights) @ y)


def periodic(x: Array, y: Array, k: int) -> tuple[Array, Array]:
    """The knots and coefficients. The first `k` of these come again at the end."""
    if not may_be_dense(len(x)) or y.ndim > 2:
        raise NotImplementedError
    if not np.allclose(y[0], y[-1], atol=1e-15):
        raise ValueError("First and last points does not match while periodic case expected")
    count, inner = len(x) - 1, x[:-1].copy()
    if k % 2 == 0:
        inner[1:] = (x[1:-1] + x[:-2]) / 2
    index = np.arange(-k, count + k + 1)
    t = inner[index % count] + index // count * (x[-1] - x[0])
    folding = 1.0 * (np.arange(count + k)[:, None] % count == np.arange(count))
    return t, folding @ np.linalg.solve(design_matrix(t, k, x[:-1]) @ folding, y[:-1])


def _conditions(end: Any, y: Array, k: int) -> list[tuple[int, Any]]:
    if isinstance(end, str):
        if end not in ("clamped", "natural"):
            raise NotImplementedError
        end = [(1 if end == "clamped" else 2, np.zeros(y.shape[1:]))]
    found = [(operator.index(order), np.asarray(value)) for order, value in end or ()]
    if any(not 0 <= n <= k or v.ndim != y.ndim - 1 or v.dtype.kind == "c" for n, v in found):
        raise NotImplementedError
    return found


def _data(x: Any, y: Any, axis: Any, check_finite: Any) -> tuple[Array, Array, int]:
    x, y = np.asarray(as_points(x)), as_double(y)
    if x.ndim != 1 or y.ndim == 0:
        raise NotImplementedError
    if check_finite:
        require_finite(x, y)
    axis = one_axis(axis, y.ndim)
    require_equal(y.shape[axis], len(x), "`y` and `x`")
    return x, np.moveaxis(y, axis, 0), axis


def _given_knots(t: Any, x: Array, k: int) -> Array:
    t = np.ascontiguousarray(t, np.float64)
    if t.ndim != 1:
        raise NotImplementedError
    if not np.all(t[1:] >= t[:-1]) or x[0] < t[k] or x[-1] > t[-k]:
        raise ValueError("Expect the knots to be sorted, and to span the points.")
    return t


@decomposition(interpolate.make_interp_spline if IS_FAMILIAR else None)
def make_interp_spline(
    x: Any,
    y: Any,
    k: Any = 3,
    t: Any = None,
    bc_type: Any = None,
    axis: Any = 0,
    check_finite: Any = True,
) -> Any:
    (x, y, axis), k = _data(x, y, axis, check_finite), as_degree(k)
    if np.any(x[1:] <= x[:-1]):
        raise ValueError("Expect x to be a 1D strictly increasing sequence.")
    name = bc_type if isinstance(bc_type, str) else None
    if (k < 2 and (bc_type is not None or t is not None)) or (name == "periodic" and t is not None):
        raise NotImplementedError
    if k < 2:
        t, c = np.concatenate([x[:k], x, x[-1:]]), y
    elif name == "periodic":
        return construct_fast(BSpline, *periodic(x, y, k), k, name, axis)
    else:
        ends = (None, None) if bc_type is None or name == "not-a-knot" else bc_type
        start, end = [_conditions(each, y, k) for each in ((ends, ends) if ends is name else ends)]
        if t is not None:
            t = _given_knots(t, x, k)
        else:
            t = (
                clamped_knots(x[1:-1], x[0], x[-1], k)
                if start or end
                else interpolating_knots(x, k)
            )
        c = interpolating(x, y, t, k, start, end)
    return construct_fast(BSpline, t, np.ascontiguousarray(c), k, True, axis)


@decomposition(interpolate.make_lsq_spline if IS_FAMILIAR else None)
def make_lsq_spline(x: Any, y: Any, t: Any, k: Any = 3, w: Any = None, axis: Any = 0) -> Any:
    (x, y, axis), k = _data(x, y, axis, True), as_degree(k)
    if not may_be_dense(len(t)) or y.ndim > 2:
        raise NotImplementedError
    if len(x) <= k or np.any(x[1:] < x[:-1]):
        raise ValueError("Expect x to be a 1D non-decreasing sequence of more than k points.")
    t = _given_knots(t, x, k)
    return construct_fast(BSpline, t, fitted(x, y, t, k, w), k, True, axis)


@decomposition(interpolate.make_smoothing_spline if IS_FAMILIAR else None)
def make_smoothing_spline(x: Any, y: Any, w: Any = None, lam: Any = None) -> Any:
    """Reinsch's method: a banded system gives the curvatures, and those the smoothed values."""
    x, y, _ = _data(x, y, 0, True)
    if lam is None or np.ndim(lam) > 0 or y.dtype != float or y.ndim > 2:
        raise NotImplementedError
    h, weights = np.diff(x), np.ones(len(x)) if w is None else np.asarray(w)
    if len(x) < 5 or np.any(h <= 0) or np.any(weights <= 0) or lam < 0:
        raise ValueError("Expect five or more rising points, positive weights and lam >= 0.")
    left, right, slack = 1 / h[:-1], 1 / h[1:], lam / weights
    middle, bands = -left - right, np.zeros((5, len(x) - 2))
    bands[2] = (
        (h[:-1] + h[1:]) / 3 + left**2 * slack[:-2] + middle**2 * slack[1:-1] + right**2 * slack[2:]
    )
    coupling = middle[:-1] * slack[1:-2] + middle[1:] * slack[2:-1]
    bands[1, 1:] = bands[3, :-1] = h[1:-1] / 6 + right[:-1] * coupling
    bands[0, 2:] = bands[4, :-2] = right[:-2] * left[2:] * slack[2:-2]
    widths, curvatures = widened(h, y.ndim - 1), np.zeros(y.shape)
    curvatures[1:-1] = solve_bands(2, bands, np.diff(np.diff(y, axis=0) / widths, axis=0))
    jumps = np.diff(np.diff(curvatures, axis=0) / widths, axis=0, prepend=0.0, append=0.0)
    return make_interp_spline(x, y - widened(slack, y.ndim - 1) * jumps, bc_type="natural")
