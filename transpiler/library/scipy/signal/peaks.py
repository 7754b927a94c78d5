"""Peaks and their measures. SciPy searches for the samples; the measures are formulas of those."""

from typing import Any

import numpy as np
from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...declared import Result, declared_call
from ...differentiation import detached, with_derivatives


def _samples(x: Any) -> Array:
    x = np.asarray(x)
    if x.ndim != 1 or x.dtype.kind == "c":
        raise NotImplementedError
    return x.astype(np.float64, copy=False)


def _searched(search: Any, dtypes: tuple[type, ...], peaks: Array, x: Array, *args: Any) -> Any:
    if peaks.ndim != 1:
        raise NotImplementedError
    return declared_call(
        tuple([Result(np.dtype(t), peaks.shape) for t in dtypes]), search, detached(x), peaks, *args
    )


@decomposition(signal.peak_prominences)
def peak_prominences(x: Any, peaks: Any, wlen: Any = None) -> Any:
    x, peaks = _samples(x), np.asarray(peaks)
    _, left, right = _searched(signal.peak_prominences, (float, int, int), peaks, x, wlen)
    return x[peaks.astype(np.intp)] - np.maximum(x[left], x[right]), left, right


def _crossing(x: Array, place: Array, height: Array) -> Array:
    """Between two samples it follows the height. At a sample, a base has stopped the search."""
    low = np.minimum(place.astype(np.intp), len(x) - 2)
    moved = (height - x[low]) / (x[low + 1] - x[low])
    return with_derivatives(place, np.where(place == np.floor(place), 0.0, moved))


@decomposition(signal.peak_widths)
def peak_widths(
    x: Any, peaks: Any, rel_height: Any = 0.5, prominence_data: Any = None, wlen: Any = None
) -> Any:
    x, peaks = _samples(x), np.asarray(peaks)
    data = peak_prominences(x, peaks, wlen) if prominence_data is None else prominence_data
    places = _searched(signal.peak_widths, (float,) * 4, peaks, x, *detached((rel_height, data)))[
        2:
    ]
    height = x[peaks.astype(np.intp)] - data[0] * rel_height
    left, right = [_crossing(x, each, height) for each in places]
    return right - left, height, left, right


def peak_indices(*args: Any) -> Array:
    """A host function."""
    return signal.find_peaks(*args)[0]


@decomposition(signal.find_peaks)
def find_peaks(
    x: Any,
    height: Any = None,
    *,
    distance: Any = None,
    prominence: Any = None,
    width: Any = None,
    wlen: Any = None,
    rel_height: Any = 0.5,
) -> Any:
    x, found = _samples(x), {}
    given = detached((x, height, None, distance, prominence, width, wlen, rel_height))
    (peaks,) = declared_call((Result(np.dtype(int), (None,)),), peak_indices, *given)
    if height is not None:
        found["peak_heights"] = x[peaks]
    if prominence is not None or width is not None:
        data = peak_prominences(x, peaks, wlen)
        found["prominences"], found["left_bases"], found["right_bases"] = data
    if width is not None:
        measures = peak_widths(x, peaks, rel_height, data)
        found["widths"], found["width_heights"], found["left_ips"], found["right_ips"] = measures
    return peaks, found
