"""The older interface `scipy.fftpack`, in terms of `scipy.fft`."""

from typing import Any

import numpy as np
from scipy import fft, fftpack

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, integer
from ..intrinsics import pinned


def along_one_axis(
    x: Any, n: Any = None, axis: Any = -1, overwrite_x: Any = False, *, twin: Any
) -> Array:
    return twin(x, n, axis, None, overwrite_x)


def along_axes(
    x: Any, shape: Any = None, axes: Any = ABSENT, overwrite_x: Any = False, *, twin: Any
) -> Array:
    if axes is ABSENT:
        axes = (-2, -1) if twin in (fft.fft2, fft.ifft2) else None
    return twin(x, _whole(shape, axes, x), axes, None, overwrite_x)


def _whole(shape: Any, axes: Any, x: Any) -> Any:
    """Without `axes`, a shape must have a length for every axis."""
    if shape is not None and axes is None and np.size(shape) != np.ndim(x):
        raise NotImplementedError
    return shape


def _norm(norm: Any, is_inverse: bool) -> Any:
    """By default, an inverse cosine or sine transform is not scaled here."""
    if norm not in (None, "ortho"):
        raise NotImplementedError
    return "forward" if is_inverse and norm is None else norm


def trigonometric(
    x: Any,
    type: Any = 2,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    overwrite_x: Any = False,
    *,
    twin: Any,
) -> Array:
    return twin(x, type, n, axis, _norm(norm, twin in (fft.idct, fft.idst)), overwrite_x)


def trigonometric_along_axes(
    x: Any,
    type: Any = 2,
    shape: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: Any = False,
    *,
    twin: Any,
) -> Array:
    norm = _norm(norm, twin in (fft.idctn, fft.idstn))
    return twin(x, type, _whole(shape, axes, x), axes, norm, overwrite_x)


for _function, _names in (
    (along_one_axis, "fft ifft"),
    (along_axes, "fft2 ifft2 fftn ifftn"),
    (trigonometric, "dct idct dst idst"),
    (trigonometric_along_axes, "dctn idctn dstn idstn"),
):
    for _name in _names.split():
        decomposition(getattr(fftpack, _name), twin=getattr(fft, _name))(_function)


def _last(x: Any, axis: Any) -> Array:
    a = np.asarray(x)
    if a.dtype.kind == "c" or a.ndim == 0:
        raise NotImplementedError
    return np.moveaxis(a, axis, -1)


@decomposition(fftpack.rfft)
def rfft(x: Any, n: Any = None, axis: Any = -1) -> Array:
    """The mean term, and then the real and the imaginary part of each frequency in turn."""
    a = _last(x, axis)
    points, spectrum = a.shape[-1] if n is None else integer(n), fft.rfft(a, n)
    packed = np.empty((*a.shape[:-1], points), spectrum.real.dtype)
    packed[..., 0] = spectrum.real[..., 0]
    packed[..., 1::2] = spectrum.real[..., 1:]
    packed[..., 2::2] = spectrum.imag[..., 1 : (points + 1) // 2]
    return np.ascontiguousarray(np.moveaxis(packed, -1, axis))


@decomposition(fftpack.irfft)
def irfft(x: Any, n: Any = None, axis: Any = -1) -> Array:
    a = _last(x, axis)
    if a.dtype not in (np.float32, np.float64):
        raise NotImplementedError
    points = a.shape[-1] if n is None else integer(n)
    a = a[..., :points]
    spectrum = np.zeros((*a.shape[:-1], a.shape[-1] // 2 + 1), np.result_type(a, 1j))
    spectrum.real[..., :1] = a[..., :1]
    spectrum.real[..., 1:] = a[..., 1::2]
    spectrum.imag[..., 1 : (a.shape[-1] + 1) // 2] = a[..., 2::2]
    return np.ascontiguousarray(np.moveaxis(fft.irfft(spectrum, points), -1, axis))


def _filtered(x: Any, response: Any) -> Array:
    """Multiply each harmonic by `response(its number)`, and drop the mean and Nyquist's."""
    if not isinstance(x, np.ndarray) or x.ndim != 1 or x.dtype not in (np.float64, np.complex128):
        raise NotImplementedError
    if x.dtype.kind == "c":
        return _filtered(x.real, response) + 1j * _filtered(x.imag, response)
    k = np.arange(len(x) // 2 + 1)
    gains = np.where((k > 0) & (2 * k < len(x)), response(np.maximum(k, 1)), 0)
    return fft.irfft(fft.rfft(x) * gains, len(x))


@decomposition(fftpack.diff)
def diff(x: Any, order: Any = 1, period: Any = None) -> Array:
    if pinned(integer(order) == 0):
        raise NotImplementedError
    unit, turn = (
        1.0 if period is None else 2 * np.pi / period,
        (1 + 0j, 1j, -1 + 0j, -1j)[order % 4],
    )
    return _filtered(x, lambda k: turn * (unit * k) ** order)


@decomposition(fftpack.hilbert, gain=1j)
@decomposition(fftpack.ihilbert, gain=-1j)
def hilbert(x: Any, *, gain: complex) -> Array:
    return _filtered(x, lambda k: gain)
