"""Spectra from windowed segments of a signal: Welch's estimates and short-time transforms."""

import warnings
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, integer
from ...axes import one_axis
from ...intrinsics import assume, guarded, put_inside, require_equal
from .rates import as_signal, detrend
from .recursive import extended

_LEAST_VARIANCE = float(np.finfo(float).epsneg)


def _window(window: Any, nperseg: Any, count: int) -> Array:
    if not isinstance(window, (str, tuple)):
        found = np.asarray(window)
        if found.ndim != 1 or found.dtype.char not in "lqd":
            raise NotImplementedError
        assume(
            (len(found) > 0) & (len(found) <= count), "a window is empty or longer than its signal"
        )
        require_equal(
            len(found), len(found) if nperseg is None else nperseg, "a window and `nperseg`"
        )
        return found.astype(np.float64, copy=False)
    size = 256 if nperseg is None else int(nperseg)
    if size < 1:
        raise ValueError("nperseg must be a positive integer")
    if guarded(size > count):
        warnings.warn(
            "nperseg is greater than the length of the signal, which is used instead", stacklevel=2
        )
        size = count
    return signal.get_window(window, size).reshape(size)


def _hop(size: int, noverlap: Any, nfft: Any) -> tuple[int, int]:
    """The step from one segment to the next, and the length of the transforms."""
    hop, length = (
        size - (size // 2 if noverlap is None else int(noverlap)),
        size if nfft is None else int(nfft),
    )
    if hop < 1 or length < size:
        raise ValueError("noverlap must be less than nperseg, and nfft must not be")
    return hop, length


def _transforms(
    x: Array, window: Array, hop: int, length: int, trend: Any, is_onesided: Any
) -> Array:
    """The last two axes number the segments and the frequencies."""
    if not (trend is False or isinstance(trend, str)):
        raise NotImplementedError
    segments = sliding_window_view(x, len(window), -1)[..., ::hop, :]
    tapered = (segments if trend is False else detrend(segments, -1, trend)) * window
    return np.fft.rfft(tapered, length) if is_onesided else np.fft.fft(tapered, length)


def _frequencies(length: int, fs: Any, is_onesided: Any) -> Array:
    return np.fft.rfftfreq(length, 1 / fs) if is_onesided else np.fft.fftfreq(length, 1 / fs)


def _scale(window: Array, fs: Any, scaling: Any) -> Any:
    if scaling not in ("density", "spectrum"):
        raise NotImplementedError
    return 1 / (fs * np.sum(window * window)) if scaling == "density" else 1 / np.sum(window) ** 2


def _folded(power: Array, length: int, is_onesided: Any) -> Array:
    """One side takes the power of both, except at the frequencies that have no partner."""
    index = np.arange(power.shape[-1])
    return (
        power * np.where((index == 0) | (2 * index == length), 1.0, 2.0) if is_onesided else power
    )


def _power(z: Array) -> Array:
    return z.real * z.real + z.imag * z.imag


def _average(values: Array, average: Any) -> Array:
    if average == "mean":
        return np.mean(values, -2)
    if average != "median":
        raise NotImplementedError
    even = 2.0 * np.arange(1, (values.shape[-2] - 1) // 2 + 1)
    bias = 1 + np.sum(1 / (even + 1) - 1 / even)  # That of the median of an exponential law.
    if values.dtype.kind == "c":
        return (np.median(values.real, -2) + 1j * np.median(values.imag, -2)) / bias
    return np.median(values, -2) / bias


def _estimate(
    signals: tuple[Any, ...],
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
    average: Any = "mean",
) -> tuple[Array, Array]:
    """Welch's estimate, of the power of one signal or of the cross-spectrum of two."""
    data = [as_signal(each, axis) for each in signals]
    if data[0].ndim != data[-1].ndim or data[0].dtype != data[-1].dtype:
        raise NotImplementedError
    count = data[0].shape[-1]
    assume(
        (data[-1].shape[-1] == count) & (fs > 0),
        "two signals differ in length, or `fs` is not positive",
    )
    window, is_onesided = (
        _window(window, nperseg, count),
        data[0].dtype.kind != "c" and return_onesided,
    )
    hop, length = _hop(len(window), noverlap, nfft)
    parts = [_transforms(x, window, hop, length, detrend, is_onesided) for x in data]
    products = _power(parts[0]) if len(parts) == 1 else parts[0].conj() * parts[1]
    found = _folded(_average(products, average) * _scale(window, fs, scaling), length, is_onesided)
    return _frequencies(length, fs, is_onesided), np.moveaxis(found, -1, axis)


_OPTIONS = "fs window nperseg noverlap nfft detrend return_onesided scaling axis average"


def _checked(args: tuple[Any, ...], kwargs: dict[str, Any], names: str) -> dict[str, Any]:
    """The options by their names. A call that gives others is left to SciPy."""
    known = tuple(names.split())
    if len(args) > len(known) or any(key not in known[len(args) :] for key in kwargs):
        raise NotImplementedError
    return {**dict(zip(known, args)), **kwargs}


@decomposition(signal.welch)
def welch(x: Any, *args: Any, **kwargs: Any) -> Any:
    return _estimate((x,), **_checked(args, kwargs, _OPTIONS))


@decomposition(signal.csd)
def csd(x: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
    return _estimate((x,) if y is x else (x, y), **_checked(args, kwargs, _OPTIONS))


@decomposition(signal.coherence)
def coherence(x: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
    options = _checked(args, kwargs, "fs window nperseg noverlap nfft detrend axis")
    frequencies, cross = _estimate((x, y), **options)
    return frequencies, _power(cross) / _estimate((x,), **options)[1] / _estimate((y,), **options)[
        1
    ]


@decomposition(signal.periodogram)
def periodogram(
    x: Any,
    fs: Any = 1.0,
    window: Any = "boxcar",
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
) -> Any:
    x = as_signal(x, axis)[..., : None if nfft is None else integer(nfft)]
    window = (
        np.ones(x.shape[-1])
        if window is None or (isinstance(window, str) and window == "boxcar")
        else window
    )
    frequencies, found = _estimate(
        (x,), fs, window, x.shape[-1], 0, nfft, detrend, return_onesided, scaling
    )
    return frequencies, np.moveaxis(found, -1, axis)


def _over_time(values: Array, axis: Any) -> Array:
    """With the frequencies in the place of the samples, and the segments last."""
    return np.moveaxis(values, -1, one_axis(axis, values.ndim - 1))


def _is_onesided(x: Array, is_asked: Any) -> Any:
    if x.dtype.kind == "c" and is_asked:
        warnings.warn("Input data is complex, switching to return_onesided=False", stacklevel=2)
    return x.dtype.kind != "c" and is_asked


@decomposition(signal.spectrogram)
def spectrogram(
    x: Any,
    fs: Any = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
    mode: Any = "psd",
) -> Any:
    if mode not in ("psd", "complex", "magnitude") or not isinstance(x, np.ndarray):
        raise NotImplementedError
    x = as_signal(x, axis)
    window, is_onesided = _window(window, nperseg, x.shape[-1]), _is_onesided(x, return_onesided)
    hop, length = _hop(len(window), len(window) // 8 if noverlap is None else noverlap, nfft)
    found, scale = (
        _transforms(x, window, hop, length, detrend, is_onesided),
        _scale(window, fs, scaling),
    )
    if mode == "psd":
        found = _folded(_power(found) * scale, length, is_onesided)
    else:
        found = (np.abs(found) if mode == "magnitude" else found) * np.sqrt(scale)
    times = (len(window) / 2 + hop * np.arange(found.shape[-2])) / float(fs)
    return _frequencies(length, fs, is_onesided), times, _over_time(found, axis)


@decomposition(signal.stft)
def stft(
    x: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = 256,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = False,
    return_onesided: Any = True,
    boundary: Any = "zeros",
    padded: Any = True,
    axis: Any = -1,
    scaling: Any = "spectrum",
) -> Any:
    if scaling not in ("spectrum", "psd") or boundary not in (
        "zeros",
        "even",
        "odd",
        "constant",
        None,
    ):
        raise NotImplementedError
    x = as_signal(x, axis)
    window, is_onesided = _window(window, nperseg, x.shape[-1]), _is_onesided(x, return_onesided)
    (hop, length), size = _hop(len(window), noverlap, nfft), len(window)
    x = extended(x, boundary, size // 2)
    if padded:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, (size - x.shape[-1]) % hop % size)])
    found = _transforms(x, window, hop, length, detrend, is_onesided)
    found = found * np.sqrt(_scale(window, fs, "density" if scaling == "psd" else scaling))
    times = ((size / 2 if boundary is None else 0) + hop * np.arange(found.shape[-2])) / float(fs)
    return _frequencies(length, fs, is_onesided), times, _over_time(found, axis)


@decomposition(signal.istft)
def istft(
    Zxx: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    *,
    boundary: Any = True,
) -> Any:
    """The segments are windowed again and added where they overlap."""
    spectra = as_signal(Zxx, -2)
    if spectra.ndim != 2:
        raise NotImplementedError
    natural = 2 * (spectra.shape[1] - 1)
    size = natural if nperseg is None else int(nperseg)
    assume(size > 1, "a segment has a single sample")
    window = _window(window, size, size)
    hop, length = _hop(size, noverlap, natural + (size == natural + 1) if nfft is None else nfft)
    segments = np.fft.irfft(spectra, length)[:, :size] * (window * np.sum(window))
    places = hop * np.arange(len(segments))[:, None] + np.arange(size)
    sums, norms = np.zeros((2, size + (len(segments) - 1) * hop))
    put_inside(sums, (places,), segments, np.add)
    put_inside(norms, (places,), window * window, np.add)
    kept = slice(size // 2, len(sums) - size // 2) if boundary else slice(0, len(sums))
    if not np.all(norms[kept] > 1e-10):
        warnings.warn("NOLA condition failed, STFT may not be invertible.", stacklevel=2)
    found = sums[kept] / np.where(norms[kept] > 1e-10, norms[kept], 1.0)
    return np.arange(len(found)) / float(fs), found


@decomposition(signal.lombscargle)
def lombscargle(
    x: Any,
    y: Any,
    freqs: Any,
    *,
    normalize: Any = False,
    weights: Any = None,
    floating_mean: Any = False,
) -> Array:
    """The power of a fitted sinusoid, in a phase that makes its two parts uncorrelated."""
    x, y, freqs = [as_signal(each, 0) for each in (x, y, freqs)]
    weights = np.ones(len(x)) if weights is None else as_signal(weights, 0)
    if any(each.ndim != 1 or each.dtype != float for each in (x, y, freqs, weights)):
        raise NotImplementedError
    if not (isinstance(normalize, bool) or normalize in ("power", "normalize")):
        raise NotImplementedError
    require_equal(len(y), len(x), "x and y")
    require_equal(len(weights), len(x), "x and the weights")
    assume((len(freqs) > 1) & np.all(weights >= 0), "there is one frequency, or a negative weight")
    weights, angles = weights / np.sum(weights), freqs[:, None] * x
    y = y - weights @ y if floating_mean else y
    cos, sin = np.cos(angles), np.sin(angles)
    cc, cs, yc, ys = (
        (cos * cos) @ weights,
        (cos * sin) @ weights,
        cos @ (weights * y),
        sin @ (weights * y),
    )
    ss = 1 - cc
    if floating_mean:
        c, s = cos @ weights, sin @ weights
        cc, ss, cs = cc - c * c, ss - s * s, cs - c * s
    phase, spread = np.arctan2(2 * cs, cc - ss) / 2, np.hypot(2 * cs, cc - ss)
    first, second = yc * np.cos(phase) + ys * np.sin(phase), ys * np.cos(phase) - yc * np.sin(phase)
    power = first**2 / np.maximum((cc + ss + spread) / 2, _LEAST_VARIANCE)
    power = power + second**2 / np.maximum((cc + ss - spread) / 2, _LEAST_VARIANCE)
    return power / (weights @ (y * y)) if normalize in (True, "normalize") else power * (len(x) / 2)
