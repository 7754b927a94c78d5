"""Windows and filter designs.

With fixed arguments, SciPy makes them while recording. A recursive filter is SciPy's in any case,
as it amplifies a change in the last bit of its coefficients; `autodiff/rules/` has its derivative.
"""

import copy
import functools
import inspect
import operator
from typing import Any

import numpy as np
from scipy import signal, special
from scipy.signal import windows

from tostatic.transpiler.registry import MEANINGS, Role, decomposition
from ...arguments import Array, integer, items
from ...declared import must_be_native
from ...differentiation import derivative_order
from ...installed import Decorator
from ...intrinsics import assume, on_host, precomputed

_WITHOUT_FORMULAS = """barthann bartlett blackman blackmanharris bohman boxcar cosine flattop
    hamming hann lanczos nuttall parzen taylor triang"""
_SHAPED = ("gaussian", "general_gaussian", "general_hamming", "kaiser", "tukey")


def _folded(*args: Any, function: Any, formula: Any, **kwargs: Any) -> Any:
    window = args[0] if function is signal.get_window and args else kwargs.get("window")
    name = window[0] if isinstance(window, tuple) else window
    may_warn = isinstance(name, str) and name.startswith("cheb")
    found = None if may_warn else precomputed(function, *args, **kwargs)
    if found is None and formula is None:
        raise NotImplementedError
    return formula(*args, **kwargs) if found is None else found


def _unless_fixed(function: Any) -> Decorator:
    """Like `decomposition`, for a formula that serves only where an argument is not fixed."""

    def register(formula: Any) -> Any:
        decomposition(function, function=function, formula=formula)(_folded)
        vars(MEANINGS[Role.DECOMPOSITION][function])["__signature__"] = inspect.signature(formula)
        return formula

    return register


for _function in (signal.savgol_coeffs, *map(vars(windows).get, _WITHOUT_FORMULAS.split())):
    decomposition(_function, function=_function, formula=None)(_folded)


def _places(M: Any, sym: Any) -> tuple[Array, Any]:
    """The distance of each sample from the middle of the window, and that of an end."""
    count = integer(M)
    if count < 0:
        raise ValueError("Window length M must be a non-negative integer")
    half = (count - int(bool(sym) or count == 1)) / 2
    return np.abs(np.arange(count) - half), max(half, 0.5)


@_unless_fixed(windows.gaussian)
def _gaussian(M: Any, std: Any, sym: Any = True) -> Array:
    return np.exp(-0.5 * (_places(M, sym)[0] / std) ** 2)


@_unless_fixed(windows.general_gaussian)
def _general_gaussian(M: Any, p: Any, sig: Any, sym: Any = True) -> Array:
    return np.exp(-0.5 * np.abs(_places(M, sym)[0] / sig) ** (2 * p))


@_unless_fixed(windows.general_hamming)
def _general_hamming(M: Any, alpha: Any, sym: Any = True) -> Array:
    distance, half = _places(M, sym)
    return alpha + (1 - alpha) * np.cos(np.pi * distance / half)


@_unless_fixed(windows.exponential)
def _exponential(M: Any, center: Any = None, tau: Any = 1.0, sym: Any = True) -> Array:
    if center is not None:
        assume(not sym and M > 1, "a symmetric window is given a centre")
    return np.exp(-(_places(M, sym)[0] if center is None else np.abs(np.arange(M) - center)) / tau)


@_unless_fixed(windows.kaiser)
def _kaiser(M: Any, beta: Any, sym: Any = True) -> Array:
    distance, half = _places(M, sym)
    return special.i0(beta * np.sqrt(1 - (distance / half) ** 2)) / special.i0(float(beta))


@_unless_fixed(windows.tukey)
def _tukey(M: Any, alpha: Any = 0.5, sym: Any = True) -> Array:
    (distance, half), share = _places(M, sym), min(max(alpha, 0.0), 1.0)
    into_taper = distance / half - (1 - share)
    return np.where(into_taper > 0, 0.5 + 0.5 * np.cos(np.pi * into_taper / share), 1.0)


@_unless_fixed(signal.get_window)
def _get_window(window: Any, Nx: Any, fftbins: Any = True) -> Array:
    is_shaped = isinstance(window, tuple) and window[0] in _SHAPED and isinstance(fftbins, bool)
    if is_shaped and len(window) == 2 + (window[0] == "general_gaussian"):
        assume(Nx > 0, "a window is empty")
        return getattr(windows, window[0])(Nx, *window[1:], sym=not fftbins)
    return on_host(signal.get_window, (integer(Nx),), window, Nx, fftbins)


@_unless_fixed(signal.firwin)
def _firwin(
    numtaps: Any,
    cutoff: Any,
    *,
    window: Any = "hamming",
    pass_zero: Any = True,
    scale: Any = True,
    fs: Any = None,
) -> Array:
    """The ideal response is a sum of steps in frequency, each of which is a `sinc` in time."""
    edges = [2.0 * each / (2.0 if fs is None else fs) for each in items(cutoff)]
    kinds = ("lowpass", "highpass") if len(edges) == 1 else ("bandstop", "bandpass")
    if not edges or not (isinstance(pass_zero, bool) or pass_zero in kinds):
        raise NotImplementedError
    passes_zero = pass_zero is True or pass_zero == kinds[0]
    passes_nyquist = (len(edges) % 2 == 0) == passes_zero
    if not np.all(np.diff([0.0, *edges, 1.0]) > 0) or (passes_nyquist and numtaps % 2 == 0):
        raise ValueError("Invalid cutoff frequencies for this number of taps")
    edges = [0.0] * passes_zero + edges + [1.0] * passes_nyquist
    lags = np.arange(integer(numtaps)) - (numtaps - 1) / 2
    ideal = sum([(-1) ** (k + 1) * edge * np.sinc(edge * lags) for k, edge in enumerate(edges)])
    taps = ideal * signal.get_window(window, numtaps, False)
    middle = (
        0.0 if passes_zero else 1.0 if passes_nyquist and len(edges) == 2 else sum(edges[:2]) / 2
    )
    return taps / np.sum(taps * np.cos(np.pi * lags * middle)) if scale else taps


def _resonator(w0: Any, Q: Any, fs: Any) -> tuple[Array, Array]:
    """The notch. The peak is the rest of the signal."""
    frequency = 2 * float(w0) / fs
    if frequency > 1.0 or frequency < 0.0:
        raise ValueError("w0 should be such that 0 < w0 < 1")
    gain = 1.0 / (1.0 + np.tan(frequency / float(Q) * np.pi / 2.0))
    middle = -2.0 * gain * np.cos(frequency * np.pi)
    return np.array([gain, middle, gain]), np.array([1.0, middle, 2.0 * gain - 1.0])


@_unless_fixed(signal.iirnotch)
def _iirnotch(w0: Any, Q: Any, fs: Any = 2.0) -> Any:
    return _resonator(w0, Q, fs)


@_unless_fixed(signal.iirpeak)
def _iirpeak(w0: Any, Q: Any, fs: Any = 2.0) -> Any:
    b, a = _resonator(w0, Q, fs)
    return np.array([1 - b[0], 0.0, b[0] - 1]), a


@functools.lru_cache(128)
def _designed(N: int, edges: Any, *options: Any) -> Any:
    return signal.iirfilter(N, edges, *options)


def remembered_iirfilter(N: int, Wn: Array, *options: Any) -> Any:
    """A host function. A loop often designs one filter again for each channel, which is slow."""
    if Wn.ndim > 1 or any(isinstance(each, np.ndarray) for each in options):
        return signal.iirfilter(N, Wn, *options)
    return copy.deepcopy(_designed(N, tuple(Wn.tolist()) if Wn.ndim else Wn.item(), *options))


@_unless_fixed(signal.iirfilter)
def _iirfilter(
    N: Any,
    Wn: Any,
    rp: Any = None,
    rs: Any = None,
    btype: Any = "band",
    analog: Any = False,
    ftype: Any = "butter",
    output: Any = "ba",
    fs: Any = None,
) -> Any:
    """One host call for all families, with sizes that let the filter's loop unroll."""
    edges = np.asarray(Wn, np.float64)
    order = operator.index(N) * operator.index(edges.size)
    sizes = {"ba": (order + 1,), "sos": ((order + 1) // 2, 6)}.get(output)
    design = signal.iirfilter if must_be_native() else remembered_iirfilter
    given = operator.index(N), edges, rp, rs, btype, analog, ftype, output, fs
    return on_host(design, None if analog or order < 1 else sizes, *given)


@_unless_fixed(signal.butter)
def _butter(
    N: Any, Wn: Any, btype: Any = "low", analog: Any = False, output: Any = "ba", fs: Any = None
) -> Any:
    return _iirfilter(N, Wn, None, None, btype, analog, "butter", output, fs)


@_unless_fixed(signal.cheby1)
def _cheby1(
    N: Any,
    rp: Any,
    Wn: Any,
    btype: Any = "low",
    analog: Any = False,
    output: Any = "ba",
    fs: Any = None,
) -> Any:
    return _iirfilter(N, Wn, rp, None, btype, analog, "cheby1", output, fs)


@_unless_fixed(signal.cheby2)
def _cheby2(
    N: Any,
    rs: Any,
    Wn: Any,
    btype: Any = "low",
    analog: Any = False,
    output: Any = "ba",
    fs: Any = None,
) -> Any:
    return _iirfilter(N, Wn, None, rs, btype, analog, "cheby2", output, fs)


@_unless_fixed(signal.ellip)
def _ellip(
    N: Any,
    rp: Any,
    rs: Any,
    Wn: Any,
    btype: Any = "low",
    analog: Any = False,
    output: Any = "ba",
    fs: Any = None,
) -> Any:
    return _iirfilter(N, Wn, rp, rs, btype, analog, "ellip", output, fs)


@_unless_fixed(signal.bessel)
def _bessel(
    N: Any,
    Wn: Any,
    btype: Any = "low",
    analog: Any = False,
    output: Any = "ba",
    norm: Any = "phase",
    fs: Any = None,
) -> Any:
    return _iirfilter(N, Wn, None, None, btype, analog, "bessel_" + norm, output, fs)


@decomposition(signal.bilinear)
def bilinear(b: Any, a: Any, fs: Any = 1.0) -> Any:
    """Put `2 * fs * (z - 1) / (z + 1)` for `s`, by Horner's rule."""
    b, a = np.atleast_1d(b), np.atleast_1d(a)
    if not derivative_order() or b.ndim != 1 or a.ndim != 1:
        raise NotImplementedError
    count = max(len(b), len(a))
    both = np.zeros((2, count), np.result_type(b, a, np.float64))
    both[0, count - len(b) :], both[1, count - len(a) :] = b, a
    assume(np.any(both[:, 0] != 0), "both polynomials of a filter start with a zero")
    found, power = np.zeros_like(both), 1.0 * (np.arange(count) == 0)
    for k in range(count):
        found[:, 1:] -= found[:, :-1].copy()
        found = 2 * fs * found + both[:, k, None] * power
        power[1:] += power[:-1].copy()
    assume(np.abs(found[0, 0] / found[1, 0]) > 1e-14, "a filter is badly conditioned")
    return found[0] / found[1, 0], found[1] / found[1, 0]
