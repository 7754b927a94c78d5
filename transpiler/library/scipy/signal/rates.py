"""Changes of the sampling rate, and the other operations that are linear in a whole signal."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, integer
from ...intrinsics import assume, at_most, counted, on_host, precomputed
from ..ndimage.windows import unless_not_finite


def as_signal(x: Any, axis: Any) -> Array:
    """In double precision, with time along the last axis."""
    x = np.asarray(x)
    if x.ndim == 0 or x.dtype.char not in "lqdD" or not -x.ndim <= operator.index(axis) < x.ndim:
        raise NotImplementedError
    assume(x.size > 0, "a signal is empty")
    return np.moveaxis(x if x.dtype.kind in "fc" else x.astype(np.float64), axis, -1)


@decomposition(signal.detrend)
def detrend(data: Any, axis: Any = -1, type: Any = "linear") -> Array:
    if type not in ("linear", "l", "constant", "c"):
        raise NotImplementedError
    x = as_signal(data, axis)
    found, count = x - np.mean(x, -1, keepdims=True), x.shape[-1]
    if type in ("linear", "l"):
        if not np.all(np.isfinite(x)):
            raise ValueError("array must not contain infs or NaNs")
        time = np.arange(count) - (count - 1) / 2
        spread = max(count * (count * float(count) - 1) / 12, 0.5)
        found = found - time * (np.sum(found * time, -1, keepdims=True) / spread)
    return np.moveaxis(found, -1, axis)


@decomposition(signal.hilbert)
def hilbert(x: Any, N: Any = None, axis: Any = -1) -> Array:
    """The real part is the signal. The imaginary part has each frequency a quarter turn later."""
    x = as_signal(x, axis)
    count = x.shape[-1] if N is None else integer(N)
    if x.dtype.kind == "c" or count <= 0:
        raise ValueError("x must be real, and N positive.")
    if N is not None:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, max(count - x.shape[-1], 0))])[..., :count]
    shifted = np.fft.irfft(-1j * np.fft.rfft(x), count)
    return np.moveaxis(x + 1j * shifted, -1, axis)


@decomposition(signal.resample)
def resample(x: Any, num: Any, t: Any = None, axis: Any = 0, window: Any = None) -> Any:
    x, num = as_signal(x, axis), integer(num)
    if not isinstance(window, (str, tuple, type(None))):
        raise NotImplementedError
    assume(num > 0, "a signal is resampled to no samples")
    count = x.shape[-1]
    common = min(count, num)
    index = np.arange(common // 2 + 1)
    # The highest frequency of an even length stands for a positive and a negative one.
    weights = np.where(
        2 * index == common, 2.0 if num < count else 0.5 if num > count else 1.0, 1.0
    )
    if window is not None:
        if x.dtype.kind == "c":
            raise NotImplementedError
        taper = np.fft.fftshift(signal.get_window(window, count))
        weights = weights * (taper[index] + taper[-index]) / 2
    parts = [
        np.fft.irfft(np.fft.rfft(part)[..., : len(index)] * (weights * (num / count)), num)
        for part in ((x.real, x.imag) if x.dtype.kind == "c" else (x,))
    ]
    found = np.moveaxis(parts[0] + 1j * parts[1] if x.dtype.kind == "c" else parts[0], -1, axis)
    return found if t is None else (found, t[0] + (t[1] - t[0]) * (count / num) * np.arange(num))


def _polyphase(h: Array, x: Array, up: int, down: int, delay: int, count: int) -> Array:
    """`count` samples of `upfirdn`, from the time `delay` of the raised rate on."""
    width = (len(h) + up - 1) // up
    phases = np.pad(h, (0, width * up - len(h))).reshape(width, up)[::-1].T.copy()
    after = max(((count - 1) * down + delay) // up + 1 - x.shape[-1], 0)
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(width - 1, after)])
    windows, found = (
        sliding_window_view(padded, width, -1),
        np.empty((*x.shape[:-1], count), np.result_type(h, x)),
    )
    # Every `up`-th result takes the same phase of the filter.
    for first in range(up) if at_most(up, 3) else counted(0, up):
        time, results = first * down + delay, found[..., first::up]
        chosen = windows[..., time // up :: down, :][..., : results.shape[-1], :]
        results[...] = np.sum(chosen * phases[time % up], -1)
    return found


@decomposition(signal.upfirdn)
def upfirdn(h: Any, x: Any, up: Any = 1, down: Any = 1, axis: Any = -1) -> Array:
    taps, data, up, down = as_signal(h, 0), as_signal(x, axis), integer(up), integer(down)
    if taps.ndim != 1 or up < 1 or down < 1:
        raise ValueError("h must be 1-D, and both up and down must be >= 1")
    count = ((data.shape[-1] - 1) * up + len(taps) - 1) // down + 1
    found = np.moveaxis(_polyphase(taps, data, up, down, 0, count), -1, axis)
    return unless_not_finite(found, signal.upfirdn, taps, np.asarray(x), up, down, axis)


@decomposition(signal.resample_poly)
def resample_poly(
    x: Any, up: Any, down: Any, axis: Any = 0, window: Any = ("kaiser", 5.0)
) -> Array:
    data, rates = as_signal(x, axis), [operator.index(integer(each)) for each in (up, down)]
    if min(rates) < 1 or rates[0] == rates[1] or np.asarray(x).dtype.kind == "i":
        raise NotImplementedError
    up, down = [each // math.gcd(*rates) for each in rates]
    if isinstance(window, (list, np.ndarray)):
        taps = as_signal(window, 0)
    else:
        taps = signal.firwin(20 * max(up, down) + 1, 1.0 / max(up, down), window=window)
    if taps.ndim != 1:
        raise NotImplementedError
    count = (data.shape[-1] * up + down - 1) // down
    found = _polyphase(taps * up, data, up, down, (len(taps) - 1) // 2, count)
    return unless_not_finite(
        np.moveaxis(found, -1, axis), signal.resample_poly, np.asarray(x), up, down, axis, taps
    )


@decomposition(signal.decimate)
def decimate(
    x: Any, q: Any, n: Any = None, ftype: Any = "iir", axis: Any = -1, zero_phase: Any = True
) -> Array:
    data, q = as_signal(x, axis), operator.index(integer(q))
    if ftype not in ("iir", "fir") or q < 2:
        raise NotImplementedError
    if ftype == "iir":
        sos = signal.cheby1(8 if n is None else n, 0.05, 0.8 / q, output="sos")
        found = (signal.sosfiltfilt(sos, data) if zero_phase else signal.sosfilt(sos, data))[
            ..., ::q
        ]
    else:
        taps = signal.firwin((20 * q if n is None else n) + 1, 1.0 / q)
        count = (data.shape[-1] + q - 1) // q
        found = (
            resample_poly(data, 1, q, -1, taps)
            if zero_phase
            else upfirdn(taps, data, 1, q)[..., :count]
        )
    return np.moveaxis(found, -1, axis)


def savgol_ends(width: int, degree: int, deriv: int) -> Array:
    """The matrix that gives the first half of a window from all of it. It runs while recording."""
    return signal.savgol_filter(np.eye(width), width, degree, deriv, axis=0)[: width // 2].copy()


@decomposition(signal.savgol_filter)
def savgol_filter(
    x: Any,
    window_length: Any,
    polyorder: Any,
    deriv: Any = 0,
    delta: Any = 1.0,
    axis: Any = -1,
    mode: Any = "interp",
    cval: Any = 0.0,
) -> Array:
    data, width, deriv = as_signal(x, axis), integer(window_length), operator.index(deriv)
    if mode not in ("interp", "mirror", "constant", "nearest", "wrap") or data.dtype.kind == "c":
        raise NotImplementedError
    taps, scale = signal.savgol_coeffs(width, polyorder, deriv), 1.0 / delta**deriv
    if mode != "interp":
        return np.moveaxis(ndimage.convolve1d(data, taps * scale, mode=mode, cval=cval), -1, axis)
    if width > data.shape[-1]:
        raise ValueError("If mode is 'interp', window_length must not exceed the size of x.")
    ends = precomputed(savgol_ends, width, polyorder, deriv)
    ends = (
        on_host(savgol_ends, (width // 2, width), width, polyorder, deriv) if ends is None else ends
    )
    found = ndimage.convolve1d(data, taps * scale, mode="constant")
    for target, source, sign in (
        (found, data, 1),
        (found[..., ::-1], data[..., ::-1], (-1) ** deriv),
    ):
        target[..., : width // 2] = np.sum(ends * source[..., None, :width], -1) * (sign * scale)
    given = np.asarray(x), width, polyorder, deriv, delta, axis
    return unless_not_finite(np.moveaxis(found, -1, axis), signal.savgol_filter, *given)
