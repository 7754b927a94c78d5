"""The frequency responses of filters, and the waveforms that probe them."""

from typing import Any

import numpy as np
from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_values
from ...differentiation import derivative_order
from ...intrinsics import assume, counted, surely
from .recursive import as_sections

_MOST_TERMS = 64  # Beyond so many taps, SciPy's transform is quicker than Horner's rule.


def _vector(c: Any) -> Array:
    c = np.atleast_1d(c)
    if c.ndim != 1 or c.dtype.char not in "lqdD":
        raise NotImplementedError
    return c


def _angles(worN: Any, whole: Any, fs: Any, include_nyquist: Any) -> Array:
    if worN is None or isinstance(worN, (int, np.integer)):
        count = 512 if worN is None else worN
        return np.linspace(0, 2 * np.pi if whole else np.pi, count, include_nyquist and not whole)
    if np.ndim(worN) == 0 and not isinstance(worN, float):
        raise NotImplementedError
    return 2 * np.pi * np.atleast_1d(as_values(worN, np.float64)) / fs


def _response(b: Array, a: Array, angles: Array) -> Array:
    delay = np.cos(angles) - 1j * np.sin(angles)
    return np.polynomial.polynomial.polyval(delay, b) / np.polynomial.polynomial.polyval(delay, a)


@decomposition(signal.freqz)
def freqz(
    b: Any,
    a: Any = 1,
    worN: Any = 512,
    whole: Any = False,
    *,
    fs: Any = 2 * np.pi,
    include_nyquist: Any = False,
) -> Any:
    b, a, angles = _vector(b), _vector(a), _angles(worN, whole, fs, include_nyquist)
    is_counted = worN is None or isinstance(worN, (int, np.integer))
    if not is_counted and np.result_type(b, a).kind == "c":
        raise NotImplementedError  # SciPy makes the frequencies complex.
    if is_counted and not (derivative_order() or surely(len(b) <= _MOST_TERMS)):
        raise NotImplementedError
    return angles * (fs / (2 * np.pi)), _response(b, a, angles)


@decomposition(signal.sosfreqz, vars(signal).get("freqz_sos"))
def freqz_sos(sos: Any, worN: Any = 512, whole: Any = False, fs: Any = 2 * np.pi) -> Any:
    sos, angles = as_sections(sos), _angles(worN, whole, fs, False)
    if sos.dtype != float:
        raise NotImplementedError
    if len(sos) == 0:
        raise ValueError("Cannot compute frequencies with no sections")
    found = np.ones(angles.shape, np.complex128)
    for k in counted(0, len(sos)):
        found *= _response(sos[k, :3], sos[k, 3:], angles)
    return angles * (fs / (2 * np.pi)), found


@decomposition(signal.freqs)
def freqs(b: Any, a: Any, worN: Any) -> Any:
    if np.ndim(worN) == 0:
        raise NotImplementedError  # SciPy chooses the frequencies.
    w = np.asarray(worN)
    return w, np.polyval(_vector(b), 1j * w) / np.polyval(_vector(a), 1j * w)


@decomposition(signal.chirp)
def chirp(t: Any, f0: Any, t1: Any, f1: Any, method: Any = "linear", phi: Any = 0) -> Any:
    t, f0, t1, f1 = as_values(t), float(f0), float(t1), float(f1)
    if method == "linear":
        turns = f0 * t + 0.5 * ((f1 - f0) / t1) * t * t
    elif method == "quadratic":
        turns = f0 * t + (f1 - f0) / t1**2 * t**3 / 3
    elif method == "logarithmic":
        assume((f0 * f1 > 0) & (f0 != f1), "a logarithmic chirp has no range of frequencies")
        turns = t1 / np.log(f1 / f0) * f0 * ((f1 / f0) ** (t / t1) - 1.0)
    else:
        raise NotImplementedError
    return np.cos(2 * np.pi * turns + np.deg2rad(phi))


@decomposition(signal.gausspulse)
def gausspulse(t: Any, fc: Any = 1000, bw: Any = 0.5, bwr: Any = -6) -> Any:
    if not isinstance(t, (float, np.ndarray)):
        raise NotImplementedError
    if fc < 0 or bw <= 0 or bwr >= 0:
        raise ValueError(
            "The centre frequency and the bandwidth must be positive, and bwr negative."
        )
    decay = (np.pi * fc * bw) ** 2 / (4.0 * np.log(10.0 ** (bwr / 20.0)))
    return np.exp(decay * t * t) * np.cos(2 * np.pi * fc * t)


@decomposition(signal.sawtooth)
def sawtooth(t: Any, width: Any = 1) -> Array:
    t, width = as_values(t), as_values(width)
    if np.result_type(t, width).char != "d":
        raise NotImplementedError
    phase = np.mod(t, 2 * np.pi)
    rising, falling = (
        phase / (np.pi * width) - 1,
        (np.pi * (width + 1) - phase) / (np.pi * (1 - width)),
    )
    return np.where(
        (width > 1) | (width < 0), np.nan, np.where(phase < width * 2 * np.pi, rising, falling)
    )
