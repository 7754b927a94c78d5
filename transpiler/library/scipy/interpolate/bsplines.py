"""Splines as sums of B-splines: knots `t`, coefficients `c` and a constant degree `k`."""

import operator
from typing import Any

import numpy as np
from scipy import interpolate
from scipy.interpolate import BSpline

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, pick
from ...axes import one_axis
from ...differentiation import derivative_order
from ...installed import has_fields, methods_of
from ...intrinsics import put_inside, require_equal, surely
from ..stencils import consecutive, weighted_sum, widened
from .common import (
    as_double,
    as_points,
    extrapolation,
    in_place_of_axis,
    interval_of,
    nan_unless,
    require_finite,
    rows,
    wrapped,
)
from .cubic import solve_bands

_SAMPLE: Any = BSpline([0.0, 1.0], [0.0], 0)
IS_FAMILIAR = has_fields(_SAMPLE, "_t _c k extrapolate axis _asarray")
_AS_ARRAY = getattr(_SAMPLE, "_asarray", None)
_HIGHEST_DEGREE = 7
_MOST_DENSE = 16
method = methods_of(BSpline, IS_FAMILIAR)


def as_degree(k: Any) -> int:
    if not isinstance(k, (int, np.integer)) or not 0 <= operator.index(k) <= _HIGHEST_DEGREE:
        raise NotImplementedError
    return operator.index(k)


def basis(t: Array, k: int, x: Any, nu: int = 0) -> tuple[Any, list[Any]]:
    """The first of the `k + 1` B-splines that reach each point, and their `nu`-th derivatives.

    This is the recurrence of Cox and de Boor, whose last `nu` steps differentiate.
    """
    if len(t) < 2 * k + 2:
        raise ValueError("there are too few knots for this degree")
    span = interval_of(t, x, margin=k)
    knots = [rows(t, span + j) for j in range(1 - k, k + 1)]
    values: list[Any] = [np.where(np.isnan(x), x, float(nu <= k))[()] if nu >= k else 1.0]
    for degree in range(1, k + 1):
        raised: list[Any] = [0.0]
        for m in range(degree):
            low, high = knots[k + m - degree], knots[k + m]
            share = pick(high > low, values[m] / (high - low), 0.0)
            falls, rises = (-degree, degree) if degree > k - nu else (high - x, x - low)
            raised = [*raised[:m], raised[m] + share * falls, share * rises]
        values = raised
    return span - k, values


def spline_at(t: Array, c: Array, k: int, x: Any, nu: int = 0) -> Any:
    if len(c) < len(t) - k - 1:
        raise ValueError("Knots, coefficients and degree are inconsistent.")
    return weighted_sum(c, [consecutive(*basis(t, k, x, nu))])


def derived(t: Array, c: Array, k: int, order: int) -> tuple[Array, Array, int]:
    """A derivative, or for a negative order an integral. As in FITPACK, `c` is as long as `t`."""
    if order > k:
        raise ValueError("the order of a derivative must not exceed the degree of the spline")
    for _ in range(abs(order)):
        count = len(t) - k - 1
        if order > 0:
            widths = widened(t[k + 1 : -1] - t[1:count], c.ndim - 1)
            if np.any(widths == 0):
                raise ValueError("The spline has internal repeated knots and is not differentiable")
            found = np.zeros((len(t) - 2, *c.shape[1:]), c.dtype)
            found[: count - 1] = (c[1:count] - c[: count - 1]) * k / widths
            t, c, k = t[1:-1], found, k - 1
        else:
            sums = np.cumsum(c[:count] * widened(t[k + 1 :] - t[:count], c.ndim - 1), 0) / (k + 1)
            found = np.zeros((len(t) + 2, *c.shape[1:]), c.dtype)
            found[1 : count + 1], found[count + 1 :] = sums, sums[-1]
            t, c, k = np.concatenate([t[:1], t, t[-1:]]), found, k + 1
    return t, c, k


def integral(t: Array, c: Array, k: int, a: Any, b: Any, extrapolate: Any) -> Any:
    a, b, start, stop = as_points(a), as_points(b), t[k], t[-k - 1]
    if a.ndim or b.ndim:
        raise NotImplementedError
    primitive = derived(t, c, k, -1)
    if extrapolate == "periodic":
        low, high = wrapped(a, start, stop), wrapped(b, start, stop)
        values = spline_at(*primitive, np.array([low, high, start, stop]))
        periods = np.rint((b - high - (a - low)) / (stop - start))
        return values[1] - values[0] + periods * (values[3] - values[2])
    ends = np.array([a, b])
    ends = ends if extrapolate else np.where(ends < start, start, np.where(ends > stop, stop, ends))
    values = spline_at(*primitive, ends)
    return values[1] - values[0]


def _fill(self: Any, t: Array, c: Array, k: Any, extrapolate: Any, axis: Any) -> Any:
    self._asarray, self._t, self._c, self.k = _AS_ARRAY, t, c, k
    self.extrapolate, self.axis = extrapolate, axis
    return self


def parts(self: Any) -> tuple[Array, Array, int]:
    if self._c.dtype.char not in "dD" or self._t.dtype != float:
        raise NotImplementedError
    return self._t, self._c, as_degree(self.k)


@method("__init__")
def initialise(self: Any, t: Any, c: Any, k: Any, extrapolate: Any = True, axis: Any = 0) -> None:
    t, c, k = np.ascontiguousarray(t, np.float64), as_double(c), as_degree(k)
    if t.ndim != 1:
        raise NotImplementedError
    axis, count = one_axis(axis, c.ndim), len(t) - k - 1
    if count <= k or c.shape[axis] < count:
        raise ValueError("Knots, coefficients and degree are inconsistent.")
    if np.any(t[1:] < t[:-1]) or t[k] == t[count]:
        raise ValueError("Knots must be in a non-decreasing order, and span an interval.")
    require_finite(t)
    c = np.ascontiguousarray(np.moveaxis(c, axis, 0))
    _fill(self, t, c, k, extrapolation(extrapolate, False), axis)


@method("construct_fast")
def construct_fast(cls: Any, t: Any, c: Any, k: Any, extrapolate: Any = True, axis: Any = 0) -> Any:
    return _fill(object.__new__(cls), np.asarray(t), np.asarray(c), k, extrapolate, axis)


@method("basis_element")
def basis_element(cls: Any, t: Any, extrapolate: Any = True) -> Any:
    t, k = as_points(t), as_degree(len(t) - 2)
    t = np.concatenate([np.full(k, t[0] - 1), t, np.full(k, t[-1] + 1)])
    return construct_fast(cls, t, 1.0 * (np.arange(len(t)) == k), k, extrapolate)


@method("t", name="_t")
@method("c", name="_c")
def field(self: Any, *, name: str) -> Array:
    return getattr(self, name)


@method("tck")
def tck(self: Any) -> Any:
    return self._t, self._c, self.k


@method("__call__")
def evaluate(self: Any, x: Any, nu: Any = 0, extrapolate: Any = None) -> Array:
    (t, c, k), points, nu = parts(self), as_points(x), operator.index(nu)
    extrapolate = extrapolation(extrapolate, self.extrapolate)
    if nu < 0:
        raise NotImplementedError
    if extrapolate == "periodic":
        points, extrapolate = wrapped(points, t[k], t[-k - 1]), False
    values = spline_at(t, c, k, points, nu)
    if not extrapolate:
        values = nan_unless((points >= t[k]) & (points <= t[-k - 1]), values)
    return in_place_of_axis(values, points.ndim, self.axis)


@method("derivative", sign=1)
@method("antiderivative", sign=-1)
def derive(self: Any, nu: Any = 1, *, sign: int) -> Any:
    order, extrapolate = sign * operator.index(nu), self.extrapolate
    if order == 0:
        raise NotImplementedError
    extrapolate = False if sign < 0 and extrapolate == "periodic" else extrapolate
    return construct_fast(type(self), *derived(*parts(self), order), extrapolate, self.axis)


@method("integrate")
def integrate(self: Any, a: Any, b: Any, extrapolate: Any = None) -> Array:
    return np.asarray(integral(*parts(self), a, b, extrapolation(extrapolate, self.extrapolate)))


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


def _periodic(x: Array, y: Array, k: int) -> tuple[Array, Array]:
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
        return construct_fast(BSpline, *_periodic(x, y, k), k, name, axis)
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
