"""Rules of quadrature on given samples: trapezoids, Simpson's parabolas and Romberg's table."""

import operator
from typing import Any

import numpy as np
from scipy import integrate

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_operand, is_weak, pick, require_same_shape
from ...axes import along, one_axis, oriented, replaced
from ...intrinsics import assume, guarded, require_equal, surely


def _samples(y: Any, axis: Any) -> tuple[Array, int]:
    y = np.asarray(y)
    if y.dtype.char not in "lqfdFD" or not -y.ndim <= operator.index(axis) < y.ndim:
        raise NotImplementedError
    return y, one_axis(axis, y.ndim)


def _steps(y: Array, x: Any, axis: int) -> Array:
    """The widths of the intervals between the points `x`, which broadcast against `y`."""
    x = np.asarray(x)
    if x.ndim not in (1, y.ndim) or x.dtype.char not in "lqfd":
        raise NotImplementedError
    x = oriented(x, axis, y.ndim) if x.ndim == 1 else x
    require_equal(x.shape[axis], y.shape[axis], "the samples and their points")
    return np.diff(x, axis=axis)


def _trapezoids(y: Array, widths: Any, axis: int) -> Array:
    return widths * (y[along(axis, slice(1, None))] + y[along(axis, slice(-1))]) / 2.0


@decomposition(integrate.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y, axis = _samples(y, axis)
    if x is None:
        widths = as_operand(dx)
    elif np.ndim(x) == 1:
        widths = oriented(np.diff(x), axis, y.ndim)
    else:
        widths = np.diff(np.broadcast_to(x, y.shape), axis=axis)
    if np.iscomplexobj(widths) and y.dtype.kind != "c":
        raise NotImplementedError
    return np.sum(_trapezoids(y, widths, axis), axis, np.result_type(y.dtype, 1.0))


def _from(initial: Any, sums: Array, axis: int) -> Array:
    found = np.empty(replaced(sums.shape, axis, sums.shape[axis] + 1), sums.dtype)
    found[along(axis, slice(1))], found[along(axis, slice(1, None))] = initial, sums
    return found


@decomposition(integrate.cumulative_trapezoid)
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None
) -> Array:
    y, axis = _samples(y, axis)
    if not (initial is None or np.isscalar(initial)):
        raise NotImplementedError
    if y.shape[axis] == 0:
        raise ValueError("At least one point is required along `axis`.")
    sums = np.cumsum(
        _trapezoids(y, as_operand(dx) if x is None else _steps(y, x, axis), axis), axis
    )
    if initial is None:
        return sums
    if initial != 0:
        raise ValueError("`initial` must be `None` or `0`.")
    return _from(0, sums, axis)


def _ratio(a: Any, b: Any) -> Any:
    """SciPy drops the terms that an interval of no width would make infinite."""
    return pick(b != 0, a / b, 0.0)


def _last_interval(y: Array, before: Any, last: Any) -> Any:
    """The area over the last interval, under the parabola through the last three samples."""
    both = before + last
    return (
        _ratio(last * (2 * last + 3 * before), 6 * both) * y[..., -1]
        + _ratio(last * (last + 3 * before), 6 * before) * y[..., -2]
        - _ratio(last * last * last, 6 * before * both) * y[..., -3]
    )


@decomposition(integrate.simpson)
def simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: Any = -1) -> Any:
    y, axis = _samples(y, axis)
    if y.dtype.char in "fF" or np.ndim(dx) > 0 or np.iscomplexobj(dx):
        raise NotImplementedError  # In single precision, SciPy's dtype goes by the length.
    h = None if x is None else np.moveaxis(_steps(y, x, axis), axis, -1).astype(np.float64)
    y = np.moveaxis(y, axis, -1)
    if y.shape[-1] == 0:
        raise IndexError("there are no samples")
    intervals = y.shape[-1] - 1
    paired = intervals // 2 * 2
    left, middle, right = [y[..., k : paired + k : 2] for k in range(3)]
    if h is None:
        total = np.sum(left + 4.0 * middle + right, -1) * (dx / 3.0)
    else:
        a, b = h[..., 0:paired:2], h[..., 1 : paired + 1 : 2]
        weighted = left * (2 - _ratio(1, _ratio(a, b))) + right * (2 - _ratio(a, b))
        total = np.sum((a + b) / 6 * (weighted + middle * (a + b) * _ratio(a + b, a * b)), -1)
    if guarded(intervals == 1):
        total = total + 0.5 * (dx if h is None else h[..., 0]) * (y[..., 0] + y[..., 1])
    elif guarded(intervals > paired):
        widths = (np.float64(dx), np.float64(dx)) if h is None else (h[..., -2], h[..., -1])
        total = total + _last_interval(y, *widths)
    return total


def _first_halves(y: Array, h: Array) -> Array:
    """For each three samples in a row, the area over the first interval under their parabola."""
    first, second = h[..., :-1], h[..., 1:]
    share = first / (first + second)
    far = share * first / second
    return (
        first
        / 6
        * ((3 - share) * y[..., :-2] + (3 + share + far) * y[..., 1:-1] - far * y[..., 2:])
    )


@decomposition(vars(integrate).get("cumulative_simpson"))
def cumulative_simpson(
    y: Any, *, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None
) -> Array:
    y, axis = _samples(y, axis)
    if y.dtype.char in "fF" or (not is_weak(dx) and np.ndim(dx) > 0) or surely(y.shape[axis] < 3):
        raise NotImplementedError
    if np.ndim(initial) > 0 or np.iscomplexobj(initial) or np.iscomplexobj(dx):
        raise NotImplementedError
    assume(y.shape[axis] > 2, "a cumulative Simpson's rule has fewer than three samples")
    if x is None:
        h = np.full(y.shape[axis] - 1, dx, np.float64)
    else:
        h = np.moveaxis(_steps(y, x, axis), axis, -1)
        if np.ndim(x) > 1:
            require_same_shape(np.shape(x), y.shape, "the samples and their points")
        if np.any(h <= 0):
            raise ValueError("Input x must be strictly increasing.")
    y = np.moveaxis(y, axis, -1)
    forwards, backwards = _first_halves(y, h), _first_halves(y[..., ::-1], h[..., ::-1])[..., ::-1]
    areas = np.empty((*y.shape[:-1], y.shape[-1] - 1), forwards.dtype)
    areas[..., :-1:2], areas[..., 1::2] = forwards[..., ::2], backwards[..., ::2]
    areas[..., -1] = backwards[..., -1]
    sums = np.cumsum(areas, -1)
    return np.moveaxis(
        sums if initial is None else _from(initial, sums + initial, y.ndim - 1), -1, axis
    )


@decomposition(integrate.romb)
def romb(y: Any, dx: Any = 1.0, axis: Any = -1) -> Any:
    y, axis = _samples(y, axis)
    if y.dtype.char in "fF" or np.ndim(dx) > 0 or np.iscomplexobj(dx):
        raise NotImplementedError
    y = np.moveaxis(y, axis, -1)
    intervals = y.shape[-1] - 1
    if intervals < 1 or intervals & (intervals - 1):
        raise ValueError("Number of samples must be one plus a non-negative power of 2.")
    levels = int(np.log2(intervals) + 0.5) + 1
    table = np.empty((levels, *y.shape[:-1]), np.result_type(y.dtype, 1.0))
    table[0], stride = (y[..., 0] + y[..., -1]) / 2.0 * (intervals * dx), intervals
    for level in range(1, levels):  # The trapezoidal rule, on ever more samples.
        table[level] = 0.5 * (
            table[level - 1] + stride * dx * y[..., stride // 2 :: stride].sum(-1)
        )
        stride //= 2
    for level in range(1, levels):  # Richardson's extrapolation.
        table[level:] += (table[level:] - table[level - 1 : -1]) / (4.0**level - 1)
    return table[-1].copy()
