"""Recursive filters, in the transposed direct form II and with SciPy's order of operations.

That order matters: a filter of high order amplifies rounding errors. The state of a short filter is
a tuple of numbers, which stay in registers.
"""

import operator
from typing import Any

import numpy as np
from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, integer, require_same_shape
from ...axes import one_axis, replaced, size_along
from ...differentiation import detached, with_derivatives
from ...intrinsics import (
    assume,
    at_most,
    constant_if_small,
    counted,
    guarded,
    on_device,
    on_host,
    require_equal,
    surely,
)
from .convolution import by_windows

_MOST_DELAYS = 16  # So many are held as numbers.
_WELL_CONDITIONED = 1e-5


def _dtype(*arrays: Any) -> Any:
    dtype = np.result_type(*[np.asarray(each).dtype for each in arrays if each is not None])
    if dtype.char not in "fdFD" or on_device():
        raise NotImplementedError
    return dtype


def _as_rows(x: Array, axis: int) -> Array:
    others = tuple([each for each in range(x.ndim) if each != axis])
    return np.moveaxis(x, axis, -1).reshape(size_along(x, others), x.shape[axis])


def _from_rows(rows: Array, like: Array, axis: int) -> Array:
    shape = (*like.shape[:axis], *like.shape[axis + 1 :], rows.shape[1])
    return np.moveaxis(rows.reshape(shape), -1, axis)


def _advance(b: Any, a: Any, value: Any, state: Any) -> tuple[Any, Any]:
    """One sample through one section."""
    found = state[0] + b[0] * value
    inner = [state[k] + value * b[k] - found * a[k] for k in range(1, len(state))]
    return found, (*inner, value * b[-1] - found * a[-1])


def _cascade(b: Array, a: Array, x: Array, delays: Array) -> Array:
    """Filter the rows of `x`. `b` and `a` have a row for each section; `delays` is updated."""
    count, order = operator.index(len(b)), operator.index(b.shape[1]) - 1
    tops, bottoms = [[[c[s, k] for k in range(order + 1)] for s in range(count)] for c in (b, a)]
    y = np.empty(x.shape, x.dtype)
    for row in range(1) if surely(len(x) == 1) else counted(0, len(x)):
        states = tuple([tuple([delays[row, s, k] for k in range(order)]) for s in range(count)])
        for n in counted(0, x.shape[1]):
            value = x[row, n]
            later: tuple[Any, ...] = ()
            for s in range(count):
                value, state = _advance(tops[s], bottoms[s], value, states[s])
                later = (*later, state)
            y[row, n], states = value, later
        for s in range(count):
            for k in range(order):
                delays[row, s, k] = states[s][k]
    return y


def _long_section(b: Array, a: Array, x: Array, delays: Array) -> Array:
    """The delays slide along one vector, so that a step only adds to them."""
    y, order = np.empty(x.shape, x.dtype), len(b) - 1
    for row in counted(0, len(x)):
        line = np.zeros(x.shape[1] + order, x.dtype)
        line[:order] = delays[row]
        for n in counted(0, x.shape[1]):
            y[row, n] = found = line[n] + b[0] * x[row, n]
            ahead = line[n + 1 : n + 1 + order]
            ahead[...] = ahead + x[row, n] * b[1:] - found * a[1:]
        delays[row] = line[x.shape[1] :]
    return y


def _coefficients(b: Any, a: Any, dtype: Any) -> tuple[Array, Array]:
    """Both equally long, and with `a[0] == 1`."""
    b, a = np.atleast_1d(b).astype(dtype), np.atleast_1d(a).astype(dtype)
    if b.ndim != 1 or a.ndim != 1:
        raise NotImplementedError
    if len(a) == 0 or len(b) == 0:
        raise ValueError("the coefficients of a filter must not be empty")
    assume(a[0] != 0, "the first coefficient of a denominator is zero")
    both = np.zeros((2, max(len(b), len(a))), dtype)
    both[0, : len(b)], both[1, : len(a)] = b / a[0], a / a[0]
    return both[0], both[1]


def _finite_response(b: Array, x: Array, delays: Array) -> Array:
    full = by_windows(x, b[None], (1,), [(len(b) - 1, len(b) - 1)])
    full[:, : len(b) - 1] += delays
    delays[...] = full[:, x.shape[1] :]
    return full[:, : x.shape[1]]


@decomposition(signal.lfilter)
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    dtype, is_finite = _dtype(b, a, x, zi), guarded(np.size(a) == 1)
    x, (b, a) = np.asarray(x).astype(dtype, copy=False), _coefficients(b, a, dtype)
    if x.ndim == 0 or (zi is not None and np.ndim(zi) != x.ndim):
        raise NotImplementedError
    axis = one_axis(axis, x.ndim)
    assume(x.size > 0, "a signal is empty")
    rows, shape = _as_rows(x, axis), replaced(x.shape, axis, len(b) - 1)
    delays = np.zeros((len(rows), len(b) - 1), dtype)
    if zi is not None:
        require_equal(np.shape(zi)[axis], len(b) - 1, "the initial state")
        delays[...] = _as_rows(np.broadcast_to(zi, shape), axis)
    if is_finite:
        y = _finite_response(b, rows, delays)
    elif at_most(constant_if_small(len(b), _MOST_DELAYS + 1), _MOST_DELAYS + 1):
        y = _cascade(b[None], a[None], rows, delays[:, None])
    else:
        y = _long_section(b, a, rows, delays)
    y = np.ascontiguousarray(_from_rows(y, x, axis))
    return y if zi is None else (y, _from_rows(delays, x, axis))


def as_sections(sos: Any) -> Array:
    sos = np.atleast_2d(sos)
    if sos.ndim != 2:
        raise NotImplementedError
    require_equal(sos.shape[1], 6, "the columns of `sos`")
    if not np.all(sos[:, 3] == 1):
        raise ValueError("sos[:, 3] should be all ones")
    return sos.reshape(len(sos), 6)


@decomposition(signal.sosfilt)
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    dtype = _dtype(sos, x, zi)
    x, sos = np.asarray(x).astype(dtype, copy=False), as_sections(sos).astype(dtype)
    if x.ndim == 0:
        raise NotImplementedError
    axis = one_axis(axis, x.ndim)
    assume((x.size > 0) & (len(sos) > 0), "a signal or a filter is empty")
    y, shape = _as_rows(x, axis), (len(sos), *replaced(x.shape, axis, 2))
    delays = np.zeros((len(y), len(sos), 2), dtype)
    outside = np.moveaxis(
        delays.reshape((*x.shape[:axis], *x.shape[axis + 1 :], len(sos), 2)),
        (-2, -1),
        (0, axis + 1),
    )
    if zi is not None:
        require_same_shape(np.shape(zi), shape, "the initial state")
        outside[...] = zi
    if at_most(constant_if_small(len(sos), _MOST_DELAYS // 2), _MOST_DELAYS // 2):
        y = _cascade(sos[:, :3], sos[:, 3:], y, delays)
    else:
        for s in counted(0, len(sos)):
            y = _cascade(sos[s, None, :3], sos[s, None, 3:], y, delays[:, s, None])
    y = _from_rows(y, x, axis)
    return y if zi is None else (y, outside)


@decomposition(signal.lfilter_zi)
def lfilter_zi(b: Any, a: Any) -> Array:
    """The state while a constant input of 1 gives a constant output."""
    top, bottom = _coefficients(b, a, _dtype(b, 1.0 * np.asarray(a)))
    assume(np.size(a) > 1 or np.size(b) > 1, "a filter has no state")
    found = np.cumsum((top - bottom * (top.sum() / bottom.sum()))[:0:-1])[::-1].copy()
    if np.abs(bottom.sum()) > _WELL_CONDITIONED * np.abs(bottom).sum():
        return found
    return with_derivatives(
        on_host(signal.lfilter_zi, found.shape, *detached((top, bottom))), found
    )


@decomposition(signal.lfiltic)
def lfiltic(b: Any, a: Any, y: Any, x: Any = None) -> Array:
    """The state after given outputs and inputs, the latest first."""
    dtype = _dtype(b, a, y, x)
    b, a = _coefficients(b, a, dtype)
    assume(len(a) > 1, "a filter has no state")
    found = np.zeros(len(a) - 1, dtype)
    for terms, given in ((-a, y), (b, () if x is None else x)):
        past = np.asarray(given, dtype)
        if past.ndim != 1:
            raise NotImplementedError
        for k in counted(0, min(len(past), len(found))):
            found[: len(found) - k] += terms[k + 1 :] * past[k]
    return found


@decomposition(signal.sosfilt_zi)
def sosfilt_zi(sos: Any) -> Array:
    sos = as_sections(sos).astype(_dtype(sos))
    found, gain = np.empty((len(sos), 2), sos.dtype), sos.dtype.type(1)
    for s in counted(0, len(sos)):
        found[s] = gain * lfilter_zi(sos[s, :3], sos[s, 3:])
        gain = gain * (sos[s, :3].sum() / sos[s, 3:].sum())
    return found


def extended(x: Array, padtype: Any, width: int) -> Array:
    """With more samples at both ends of the last axis."""
    if padtype is None:
        return x
    found = np.empty((*x.shape[:-1], x.shape[-1] + 2 * width), x.dtype)
    found[..., width : width + x.shape[-1]] = x
    for target, source in ((found, x), (found[..., ::-1], x[..., ::-1])):
        end, mirrored = source[..., :1], source[..., 1 : width + 1][..., ::-1]
        if padtype in ("odd", "even"):
            target[..., :width] = 2 * end - mirrored if padtype == "odd" else mirrored
        else:
            target[..., :width] = end if padtype == "constant" else 0
    return found


def _there_and_back(run: Any, x: Any, axis: Any, padtype: Any, padlen: Any, taps: int) -> Array:
    """`run(x, start)` filters the last axis, from the steady state for the value `start`."""
    x = np.asarray(x)
    if padtype not in ("odd", "even", "constant", None) or x.ndim == 0 or x.dtype.kind not in "fc":
        raise NotImplementedError
    width = 0 if padtype is None else 3 * taps if padlen is None else integer(padlen)
    assume(width >= 0, "`padlen` is negative")
    x = np.moveaxis(x, axis, -1)
    if x.shape[-1] <= width:
        raise ValueError("The length of the input vector x must be greater than padlen.")
    y = extended(x, padtype, width)
    for _ in range(2):
        y = run(y, y[..., :1])[..., ::-1]
    return np.moveaxis(y[..., width : width + x.shape[-1]], -1, axis)


@decomposition(signal.filtfilt)
def filtfilt(
    b: Any,
    a: Any,
    x: Any,
    axis: Any = -1,
    padtype: Any = "odd",
    padlen: Any = None,
    method: Any = "pad",
) -> Array:
    if method != "pad":
        raise NotImplementedError
    steady, taps = lfilter_zi(b, a), max(np.size(a), np.size(b))
    return _there_and_back(
        lambda y, start: lfilter(b, a, y, -1, steady * start)[0], x, axis, padtype, padlen, taps
    )


@decomposition(signal.sosfiltfilt)
def sosfiltfilt(
    sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None
) -> Array:
    sos = as_sections(sos)
    steady = sosfilt_zi(sos)[(slice(None), *[None] * (np.ndim(x) - 1))]
    taps = 2 * len(sos) + 1 - int(min(np.sum(sos[:, 2] == 0), np.sum(sos[:, 5] == 0)))
    return _there_and_back(
        lambda y, start: sosfilt(sos, y, -1, steady * start)[0], x, axis, padtype, padlen, taps
    )
