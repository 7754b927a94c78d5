"""Fourier transforms, which NumPy computes, and the frequencies and shifts around them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, integer, items
from ..axes import along, one_axis, replaced
from ..intrinsics import on_host, pinned
from ..versions import since

_HALVED_OUTPUT = (np.fft.rfft, np.fft.ihfft)
_HALVED_INPUT = (np.fft.irfft, np.fft.hfft)
_RFFTN_GOES_BACKWARDS = since("2.1.2")


def _length(transform: Callable[..., Any], size: int, given: Any) -> int:
    """The size of the result along the axis that a real transform halves."""
    natural = 2 * (size - 1) if transform in _HALVED_INPUT else size
    points = natural if given is None else integer(given)
    return points // 2 + 1 if transform in _HALVED_OUTPUT else points


def along_one_axis(
    a: Any, n: Any = None, axis: Any = -1, norm: Any = None, *, transform: Any
) -> Array:
    a = np.asarray(a)
    axis = one_axis(axis, a.ndim)
    shape = replaced(a.shape, axis, _length(transform, a.shape[axis], n))
    if a.dtype.kind in "biu" or a.dtype == np.float64:  # NumPy's loops take only these two.
        a = a if n is None else a[along(axis, slice(integer(n)))]  # The rest is never read.
        a = a.astype(np.float64 if transform in _HALVED_OUTPUT else np.complex128, copy=False)
    return on_host(transform, shape, a, n=n, axis=axis, norm=norm)


def along_axes(
    a: Any, s: Any = None, axes: Any = ABSENT, norm: Any = None, *, last: Any, planar: bool
) -> Array:
    """A transform of several axes is one transform for each, in NumPy's order."""
    if axes is ABSENT:
        axes = (-2, -1) if planar else None
    if (s is not None and (axes is None or len(s) != len(axes))) or np.ndim(a) == 0:
        raise NotImplementedError
    axes = items(range(np.ndim(a)) if axes is None else axes)
    sizes = (None,) * len(axes) if s is None else items(s)
    if not axes or any(size is not None and pinned(size == -1) for size in sizes):
        raise NotImplementedError
    others = np.fft.ifft if last in (np.fft.ifft, np.fft.irfft) else np.fft.fft
    count = len(axes)
    order = tuple(range(count) if last is np.fft.irfft else range(count - 1, -1, -1))
    if last is np.fft.rfft and not _RFFTN_GOES_BACKWARDS:
        order = (count - 1, *range(count - 1))
    for i in order:
        a = (last if i == count - 1 else others)(a, sizes[i], axes[i], norm)
    return a


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _transform = getattr(np.fft, _name)
    decomposition(_transform, transform=_transform)(along_one_axis)
    if "h" not in _name:
        decomposition(getattr(np.fft, _name + "2"), last=_transform, planar=True)(along_axes)
        decomposition(getattr(np.fft, _name + "n"), last=_transform, planar=False)(along_axes)


def _points(n: Any) -> int:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    return int(n)


@decomposition(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Array:
    points, unit = _points(n), 1.0 / (n * d)
    if points < 0:
        raise ValueError("negative dimensions are not allowed")
    index = np.arange(points)
    return np.where(index < (points + 1) // 2, index, index - points) * unit


@decomposition(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Array:
    return np.arange(_points(n) // 2 + 1) * (1.0 / (n * d))


@decomposition(np.fft.fftshift, sign=1)
@decomposition(np.fft.ifftshift, sign=-1)
def shift(x: Any, axes: Any = None, *, sign: int) -> Array:
    x = np.asarray(x)
    axes = items(range(x.ndim) if axes is None else axes)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)
