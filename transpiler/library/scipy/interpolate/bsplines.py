"""Splines as sums of B-splines: knots `t`, coefficients `c` and a constant degree `k`."""

import operator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline

from ...arguments import Array, pick
from ...axes import one_axis
from ...installed import has_fields, methods_of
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

_SAMPLE: Any = BSpline([0.0, 1.0], [0.0], 0)
IS_FAMILIAR = has_fields(_SAMPLE, "_t _c k extrapolate axis _asarray")
_AS_ARRAY = getattr(_SAMPLE, "_asarray", None)
_HIGHEST_DEGREE = 7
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


@method("design_matrix")
def sparse_design_matrix(cls: Any, x: Any, t: Any, k: Any, extrapolate: Any = False) -> Any:
    x, t, k = np.atleast_1d(as_points(x)), as_points(t), as_degree(k)
    if x.ndim != 1 or t.ndim != 1 or extrapolate == "periodic":
        raise NotImplementedError
    require_finite(x, t)
    first, weights = basis(t, k, x)
    if np.any(t[1:] < t[:-1]) or not (extrapolate or np.all((x >= t[k]) & (x <= t[-k - 1]))):
        raise ValueError("Expect the knots to be sorted, and to span the points.")
    columns = (first[:, None] + np.arange(k + 1)).astype(np.int32).ravel()
    starts = np.arange(len(x) + 1, dtype=np.int32) * np.int32(k + 1)
    parts = np.stack(weights, 1).ravel(), columns, starts
    return sparse.csr_array(parts, shape=(len(x), len(t) - k - 1))
