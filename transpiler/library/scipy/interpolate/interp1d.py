"""`interp1d`: steps, straight lines or a spline through the points, and what lies beyond them."""

import operator
from typing import Any

import numpy as np
from scipy.interpolate import interp1d

from ...arguments import Array, as_inexact, pick
from ...axes import gather, one_axis, size_along
from ...installed import has_fields, methods_of
from ...intrinsics import assume, known, require_equal
from ...numpy.searching import count_before
from ..stencils import widened
from . import bsplines
from .common import in_place_of_axis, interval_of, rows
from .fitting import make_interp_spline

_FIELDS = """_y_axis _y_extra_shape dtype bounds_error copy axis x y _y _kind _call _spline
    _extrapolate _fill_value_below _fill_value_above _fill_value_orig"""
_DEGREES = ("zero", "slinear", "quadratic", "cubic")
_STEPS = ("nearest", "nearest-up", "previous", "next")
_IS_FAMILIAR = bsplines.IS_FAMILIAR and has_fields(interp1d([0, 1], [0, 1], "zero"), _FIELDS)
method = methods_of(interp1d, _IS_FAMILIAR)


def _filler(value: Any, shape: tuple[int, ...]) -> Array:
    value = np.asarray(value)
    if value.ndim > max(len(shape), 1):
        raise NotImplementedError
    return (value if known(value.size) == 1 else np.broadcast_to(value, shape or (1,))).ravel()


def _set_outside(self: Any, fill_value: Any, bounds_error: Any) -> None:
    self._extrapolate, self._fill_value_orig = isinstance(fill_value, str), fill_value
    if not self._extrapolate:
        is_pair = isinstance(fill_value, tuple) and len(fill_value) == 2
        pair = [
            _filler(each, self._y_extra_shape) for each in (fill_value if is_pair else [fill_value])
        ]
        self._fill_value_below, self._fill_value_above = pair[0], pair[-1]
    elif fill_value != "extrapolate" or bounds_error:
        raise NotImplementedError
    self.bounds_error = not self._extrapolate if bounds_error is None else bounds_error


def _set_steps(self: Any, kind: str) -> None:
    self._side = "left" if kind in ("nearest", "previous") else "right"
    if kind.startswith("nearest"):
        self.x_bds, self._call = self.x[1:] / 2.0 + self.x[:-1] / 2.0, interp1d._call_nearest
    else:
        self._ind, self._call = int(kind == "next"), interp1d._call_previousnext
        self._x_shift = np.nextafter(self.x, np.inf if kind == "next" else -np.inf)


@method("__init__")
def initialise(
    self: Any,
    x: Any,
    y: Any,
    kind: Any = "linear",
    axis: Any = -1,
    copy: Any = True,
    bounds_error: Any = None,
    fill_value: Any = np.nan,
    assume_sorted: Any = False,
) -> None:
    x, y = np.asarray(x), np.asarray(y)
    is_known = isinstance(kind, int) or kind in ("linear", *_STEPS, *_DEGREES)
    if (
        x.ndim != 1
        or y.ndim == 0
        or x.dtype.kind not in "if"
        or not is_known
        or type(self) is not interp1d
    ):
        raise NotImplementedError
    y, axis = as_inexact(y), one_axis(axis, y.ndim)
    require_equal(len(x), y.shape[axis], "x and y")
    if len(x) == 0:
        raise ValueError("x and y arrays must have at least 1 entries")
    if not assume_sorted:
        order = np.arange(len(x)) if np.all(x[1:] >= x[:-1]) else np.argsort(x, kind="stable")
        x, y = rows(x, order), np.ascontiguousarray(gather(y, order, axis))
    elif copy:
        x, y = np.array(x), np.array(y)
    others = tuple([each for each in range(y.ndim) if each != axis])
    self._y_axis, self._y_extra_shape = axis, tuple([y.shape[each] for each in others])
    self.dtype = np.complex128 if y.dtype.kind == "c" else np.float64
    self.copy, self.axis, self.x, self.y = copy or None, axis, x, y
    self._y = np.moveaxis(y, axis, 0).reshape(len(x), size_along(y, others))
    self._kind = kind if isinstance(kind, str) and kind not in _DEGREES else "spline"
    if self._kind == "spline":
        degree = bsplines.as_degree(kind if isinstance(kind, int) else _DEGREES.index(kind))
        if len(x) <= degree:
            raise ValueError("x and y arrays have too few entries for this kind")
        assume(degree < 2 or not np.isnan(x.sum() + y.sum()), "`interp1d` is given a NaN")
        self._spline = make_interp_spline(x, self._y, degree, check_finite=False)
        self._call = interp1d._call_spline
    elif kind == "linear":
        is_plain = x.dtype in (float, int) and y.dtype == float and y.ndim == 1
        is_plain = is_plain and not isinstance(fill_value, str)
        self._call = interp1d._call_linear_np if is_plain else interp1d._call_linear
    else:
        _set_steps(self, kind)
        if kind in ("previous", "next") and isinstance(fill_value, str):
            _set_outside(self, fill_value, bounds_error)
            fill_value = (
                (np.take(y, 0, axis), np.nan) if self._ind else (np.nan, np.take(y, -1, axis))
            )
            bounds_error = False
    _set_outside(self, fill_value, bounds_error)


@method("fill_value")
def fill_value(self: Any) -> Any:
    return self._fill_value_orig


def _between(self: Any, x: Any, is_vector: bool) -> Any:
    """The values at the points, with one more axis unless the data are a vector."""
    knots, y = self.x, self.y if is_vector else self._y
    if self._call is interp1d._call_linear_np:
        return np.interp(x, knots, y)
    if self._call is interp1d._call_spline:
        t, c, k = bsplines.parts(self._spline)
        return bsplines.spline_at(t, c[:, 0] if is_vector else c, k, x.astype(np.float64))
    require_equal(len(knots), len(y), "x and y")
    dtype = np.result_type(knots.dtype, x.dtype)
    if self._call is interp1d._call_linear:
        assume(len(knots) > 1, "`interp1d` has a single point")
        low = interval_of(knots.astype(dtype, copy=False), x.astype(dtype), closed_left=False)
        start, width = rows(knots, low), rows(knots, low + 1) - rows(knots, low)
        slope = (rows(y, low + 1) - rows(y, low)) / widened(width, y.ndim - 1)
        return slope * widened(x - start, y.ndim - 1) + rows(y, low)
    if self._call is interp1d._call_nearest:
        index = np.searchsorted(self.x_bds, x, self._side)
    elif self._call is interp1d._call_previousnext:
        is_next = self._side == "right"
        index = count_before(knots.astype(dtype), x.astype(dtype), not is_next) - (not is_next)
    else:
        raise NotImplementedError
    return rows(y, np.minimum(np.maximum(index, 0), len(y) - 1)).copy()


@method("__call__")
def evaluate(self: Any, x: Any) -> Array:
    if type(self) is not interp1d or np.iscomplexobj(x):
        raise NotImplementedError  # Other interpolators share this method.
    x, is_vector, axis = as_inexact(x)[()], self.y.ndim == 1, operator.index(self.axis)
    values = _between(self, x, is_vector)
    if not self._extrapolate:
        below, above = x < self.x[0], x > self.x[-1]
        if self.bounds_error:
            if np.any(below | above):
                raise ValueError("A value in x_new is outside the interpolation range.")
        else:
            for is_outside, filler in (
                (below, self._fill_value_below),
                (above, self._fill_value_above),
            ):
                if filler.dtype.kind == "c" and values.dtype.kind != "c":
                    raise NotImplementedError
                filler = (filler[0] if is_vector else filler).astype(values.dtype)
                values = pick(widened(is_outside, int(not is_vector)), filler, values)
    if not is_vector:
        values = values.reshape((*x.shape, *self.y.shape[:axis], *self.y.shape[axis + 1 :]))
    return in_place_of_axis(values, x.ndim, axis)
