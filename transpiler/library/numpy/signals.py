"""Differences, integrals, interpolation, convolution and window functions."""

import operator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, as_inexact, as_values, as_vector, pick
from ..axes import along, one_axis, oriented, replaced, some_axes
from ..differentiation import derivative_order, with_derivatives
from ..intrinsics import counted, guarded, is_exact, require_equal, take_inside
from ..versions import since
from .products import contract
from .searching import count_before

_INTERPOLATES_NOTHING = since("2.5.0")


def _cut(a: Array, axis: int, start: int | None, stop: int | None) -> Array:
    return a[along(axis, slice(start, stop))]


@decomposition(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = ABSENT, append: Any = ABSENT) -> Any:
    n = operator.index(n)
    if n == 0:
        return a
    a = np.asarray(a)
    if n < 0 or a.ndim == 0:
        raise ValueError("diff needs a non-negative order and an input with at least one dimension")
    axis = one_axis(axis, a.ndim)
    parts = [np.asarray(part) for part in (prepend, a, append) if part is not ABSENT]
    if len(parts) > 1:
        layer = replaced(a.shape, axis, 1)
        a = np.concatenate([p if p.ndim else np.broadcast_to(p, layer) for p in parts], axis)
    for _ in range(n):
        later, earlier = _cut(a, axis, 1, None), _cut(a, axis, None, -1)
        a = later != earlier if a.dtype == bool else later - earlier
    return a


@decomposition(np.ediff1d)
def ediff1d(ary: Any) -> Array:
    flat = as_vector(ary)
    return flat[1:] - flat[:-1]


@decomposition(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = np.asarray(f)
    axes = some_axes(axis, f.ndim)
    spacings = (varargs or (1.0,)) * len(axes) if len(varargs) < 2 else varargs
    if len(spacings) != len(axes) or edge_order not in (1, 2) or f.dtype == bool:
        raise NotImplementedError
    has_coordinates = any(np.ndim(spacing) > 0 for spacing in spacings)
    if has_coordinates and (is_exact() or len(varargs) != len(axes)):
        raise NotImplementedError
    f = as_inexact(f)
    slopes = [
        (_slope_on_grid if np.ndim(spacings[i]) else _slope)(f, axes[i], spacings[i], edge_order)
        for i in range(len(axes))
    ]
    return slopes[0] if len(axes) == 1 else tuple(slopes)


def _slope(f: Array, axis: int, dx: Any, edge_order: int) -> Array:
    if f.shape[axis] <= edge_order:
        raise ValueError("at least (edge_order + 1) elements are required for a gradient")
    slope = np.empty_like(f)
    out, y = np.moveaxis(slope, axis, 0), np.moveaxis(f, axis, 0)
    out[1:-1] = (y[2:] - y[:-2]) / (2.0 * dx)
    if edge_order == 1:
        out[0] = (y[1] - y[0]) / dx
        out[-1] = (y[-1] - y[-2]) / dx
    else:
        out[0] = -1.5 / dx * y[0] + 2.0 / dx * y[1] + -0.5 / dx * y[2]
        out[-1] = 0.5 / dx * y[-3] + -2.0 / dx * y[-2] + 1.5 / dx * y[-1]
    return slope


def _slope_on_grid(f: Array, axis: int, x: Any, edge_order: int) -> Array:
    """The slope of the parabola through each sample and its neighbours."""
    x = np.asarray(x)
    if x.ndim != 1 or x.dtype.kind not in "iuf":
        raise NotImplementedError
    require_equal(len(x), f.shape[axis], "the coordinates of a gradient")
    steps = np.diff(as_inexact(x))
    even = _slope(f, axis, steps[0], edge_order)
    slope, h = np.empty_like(f), oriented(steps, 0, f.ndim)
    out, chords = np.moveaxis(slope, axis, 0), np.diff(np.moveaxis(f, axis, 0), axis=0) / h
    bends = (chords[1:] - chords[:-1]) / (h[1:] + h[:-1])
    out[1:-1] = chords[:-1] + h[:-1] * bends
    out[0] = chords[0] if edge_order == 1 else chords[0] - h[0] * bends[0]
    out[-1] = chords[-1] if edge_order == 1 else chords[-1] + h[-1] * bends[-1]
    # On an even grid NumPy does not read the middle sample, which may be NaN.
    return with_derivatives(even, slope) if np.all(steps == steps[0]) else slope


@decomposition(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    y = np.asarray(y)
    if y.ndim == 0:
        raise NotImplementedError
    index = one_axis(axis, y.ndim)
    if x is not None:
        dx = oriented(np.diff(x), index, y.ndim) if np.ndim(x) == 1 else np.diff(x, axis=axis)
    return np.sum(dx * (_cut(y, index, 1, None) + _cut(y, index, None, -1)) / 2.0, axis)


@decomposition(np.unwrap)
def unwrap(p: Any, *, axis: Any = -1, period: Any = 2 * np.pi) -> Array:
    p = np.asarray(p)
    if p.dtype.kind != "f" or not isinstance(period, (int, float)):
        raise NotImplementedError
    jump, half = np.diff(p, axis=axis), period / 2
    wrapped = np.mod(jump + half, period) - half
    wrapped = np.where((wrapped == -half) & (jump > 0), half, wrapped)
    correction = np.where(abs(jump) < half, 0, wrapped - jump)
    unwrapped = np.array(p)
    unwrapped[along(one_axis(axis, p.ndim), slice(1, None))] += np.cumsum(correction, axis)
    return unwrapped


@decomposition(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    if np.iscomplexobj(fp) and left is None and right is None and derivative_order():
        parts = [interp(x, xp, part, None, None, period) for part in (np.real(fp), np.imag(fp))]
        return parts[0] + 1j * parts[1]
    if any(np.iscomplexobj(each) for each in (x, xp, fp)) or np.ndim(xp) != 1 or np.ndim(fp) != 1:
        raise NotImplementedError
    x, xp, fp = [as_values(each, np.float64) for each in (x, xp, fp)]
    require_equal(len(xp), len(fp), "xp and fp")
    if period is not None:
        if period == 0:
            raise ValueError("period must be a non-zero value")
        x, xp, left, right = x % abs(period), xp % abs(period), None, None
        order = np.argsort(xp)
        xp, fp = xp[order], fp[order]
        xp = np.concatenate([xp[-1:] - abs(period), xp, xp[:1] + abs(period)])
        fp = np.concatenate([fp[-1:], fp, fp[:1]])
    if _INTERPOLATES_NOTHING and x.ndim and guarded(len(xp) + x.size == 0):
        return np.zeros(x.shape)
    if len(xp) == 0:
        raise ValueError("array of sample points is empty")
    count, last = count_before(xp, x, inclusive=True), len(xp) - 1
    low = np.maximum(count - 1, 0)
    high = np.minimum(low + 1, last)
    x0, x1 = take_inside(xp, low), take_inside(xp, high)
    y0, y1 = take_inside(fp, low), take_inside(fp, high)
    # Beyond the ends the line is kept finite, or its gradient would be NaN although unused.
    below, above = x < xp[0], x > xp[last]
    between = (low < high) & ~below
    slope = (y1 - y0) / pick(between, x1 - x0, 1.0)
    inner = pick(between, x, x0)
    line = slope * (inner - x0) + y0
    # An infinite sample spoils the line from one end, but perhaps not from the other.
    rescued = pick(x == x0, y0, slope * (inner - x1) + y1)
    rescued = pick(np.isnan(rescued) & (y0 == y1), y0, rescued)
    value = pick(between, pick(np.isnan(line), rescued, line), y0)
    value = pick(below, fp[0] if left is None else float(left), value)
    value = pick(above, fp[last] if right is None else float(right), value)
    return pick(np.isnan(x) & (last > 0), x, value)


def _vectors(a: Any, v: Any, mode: Any) -> tuple[Array, Array]:
    a, v = np.asarray(a), np.asarray(v)
    if a.ndim != 1 or v.ndim != 1 or mode not in ("full", "same", "valid"):
        raise NotImplementedError
    if len(a) == 0 or len(v) == 0:
        raise ValueError("the inputs of a convolution cannot be empty")
    dtype = np.result_type(a.dtype, v.dtype)
    return a.astype(dtype, copy=False), v.astype(dtype, copy=False)


def _dot(a: Array, b: Array) -> Any:
    require_equal(len(a), len(b), "convolve")  # Never fails, and rules out broadcasting.
    return contract(a, b, 0)


def _slide(a: Array, v: Array, mode: str) -> Array:
    """Products of `v` with each window of the longer `a`. Zero padding would turn inf into NaN."""
    inside = contract(sliding_window_view(a, len(v)), v, -1)
    if mode == "valid":
        return inside
    width = len(v)
    before, after = (width - 1, width - 1) if mode == "full" else (width // 2, (width - 1) // 2)
    result = np.empty(before + len(inside) + after, a.dtype)
    middle = result[before : before + len(inside)]
    require_equal(len(middle), len(inside), "convolve")  # Never fails, and lets the two fuse.
    middle[...] = inside
    for overhang in counted(1, before + 1):
        result[before - overhang] = _dot(a[: width - overhang], v[overhang:])
    for overhang in counted(1, after + 1):
        tail = a[len(a) - width + overhang :]
        result[before + len(inside) - 1 + overhang] = _dot(tail, v[: width - overhang])
    return result


@decomposition(np.convolve)
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    a, v = _vectors(a, v, mode)
    if len(v) > len(a):
        a, v = v, a
    return _slide(a, v[::-1].copy(), mode)


@decomposition(np.correlate)
def correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    a, v = _vectors(a, v, mode)
    v = v.conj()
    swapped = len(v) > len(a)
    if swapped:
        a, v = v, a
    result = _slide(a, v, mode)
    if swapped:
        result[:] = result[::-1]
    return result


@decomposition(np.hanning, weights=(0.5, 0.5))
@decomposition(np.hamming, weights=(0.54, 0.46))
@decomposition(np.blackman, weights=(0.42, 0.5, 0.08))
def cosine_window(M: Any, *, weights: tuple[float, ...]) -> Array:
    phase = np.pi * np.arange(1.0 - M, float(M), 2)
    window = weights[0] + weights[1] * np.cos(phase / max(M - 1, 1))
    if len(weights) > 2:
        window = window + weights[2] * np.cos(2.0 * phase / max(M - 1, 1))
    return np.where(M == 1, 1.0, window)


@decomposition(np.bartlett)
def bartlett(M: Any) -> Array:
    window = 1 - np.abs(np.arange(1.0 - M, float(M), 2)) / (float(M) - 1)
    return np.where(M == 1, 1.0, window)
