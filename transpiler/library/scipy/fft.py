"""The transforms of `scipy.fft`. SciPy computes them, from arguments that are put in one form."""

import operator
from typing import Any

import numpy as np
from scipy import fft

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, integer, items
from ..axes import replaced
from ..differentiation import derivative_order
from ..intrinsics import on_host, pinned, surely

_SMALL = 4096
"""Up to this many elements, the cost of a call of SciPy counts beside that of the transform."""

_OF_REALS, _TO_REALS = (fft.rfft, fft.ihfft), (fft.irfft, fft.hfft)
_OTHER_AXES = {fft.rfft: fft.fft, fft.hfft: fft.fft, fft.irfft: fft.ifft, fft.ihfft: fft.ifft}


def _as_floats(x: Any) -> Array:
    a = np.asarray(x)
    if a.dtype == np.float16:
        return a.astype(np.float32)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)


def _axis(axis: Any, a: Array) -> int:
    """SciPy is left to refuse any other."""
    index = operator.index(integer(axis))
    if not -a.ndim <= index < a.ndim:
        raise NotImplementedError
    return int(index % a.ndim)


def _in_place(x: Any, result: Array) -> Array:
    """Under `overwrite_x`, a transform that keeps the dtype is made in the memory of `x`."""
    if not isinstance(x, np.ndarray) or x.dtype != result.dtype:
        return result
    if any(pinned(result.shape[axis] > x.shape[axis]) for axis in range(x.ndim)):
        return result
    window = x[tuple([slice(n) for n in result.shape])]
    window[...] = result
    return window


def along_one_axis(
    x: Any,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
    *,
    transform: Any,
) -> Array:
    a = _as_floats(x)
    axis, n = _axis(axis, a), None if n is None else integer(n)
    natural = 2 * (a.shape[axis] - 1) if transform in _TO_REALS else a.shape[axis]
    points = natural if n is None else n
    shape = replaced(a.shape, axis, points // 2 + 1 if transform in _OF_REALS else points)
    if a.dtype.kind == "f" and transform not in _OF_REALS and surely(a.size <= _SMALL):
        a = a.astype(np.result_type(a, 1j))  # The fast path takes nothing else.
    result = on_host(transform, shape, a, n, axis, norm, workers=workers)
    keeps_dtype = transform not in _OF_REALS + _TO_REALS
    return _in_place(x, result) if keeps_dtype and pinned(overwrite_x) else result


def _sizes_and_axes(a: Array, s: Any, axes: Any) -> tuple[tuple[Any, ...], tuple[int, ...]]:
    if axes is None:
        axes = range(-(a.ndim if s is None else len(items(s))), 0)
    axes = tuple([_axis(axis, a) for axis in items(axes)])
    sizes: tuple[Any, ...] = (
        (None,) * len(axes) if s is None else tuple([integer(n) for n in items(s)])
    )
    if not axes or len(sizes) != len(axes) or any(axes.count(axis) > 1 for axis in axes):
        raise NotImplementedError
    if any(n is not None and not surely(n > 0) for n in sizes):
        sizes = tuple([a.shape[axis] if n == -1 else n for n, axis in zip(sizes, axes)])
    return sizes, axes


def along_axes(
    x: Any,
    s: Any = None,
    axes: Any = ABSENT,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
    *,
    last: Any,
    planar: bool,
) -> Array:
    """One transform for each axis. On a large array, SciPy's single call is quicker."""
    a = _as_floats(x)
    if not (derivative_order() or surely(a.size <= _SMALL)):
        raise NotImplementedError
    sizes, axes = _sizes_and_axes(
        a, s, axes if axes is not ABSENT else (-2, -1) if planar else None
    )
    count = len(axes)
    for k in tuple(range(count) if last in _TO_REALS else range(count - 1, -1, -1)):
        transform = last if k == count - 1 else _OTHER_AXES.get(last, last)
        a = transform(a, sizes[k], axes[k], norm, workers=workers)
    return _in_place(x, a) if last not in _OTHER_AXES and pinned(overwrite_x) else a


def trigonometric(
    x: Any,
    type: Any = 2,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
    orthogonalize: Any = None,
    *,
    transform: Any,
) -> Array:
    """A cosine or a sine transform."""
    a = _as_floats(x)
    axis, n = _axis(axis, a), None if n is None else integer(n)
    shape = a.shape if n is None else replaced(a.shape, axis, n)
    options = {"workers": workers, "orthogonalize": orthogonalize}
    result = on_host(transform, shape, a, operator.index(type), n, axis, norm, **options)
    return _in_place(x, result) if pinned(overwrite_x) else result


def trigonometric_along_axes(
    x: Any,
    type: Any = 2,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
    *,
    orthogonalize: Any = None,
    transform: Any,
) -> Array:
    if not derivative_order():
        raise NotImplementedError
    a = _as_floats(x)
    sizes, axes = _sizes_and_axes(a, s, axes)
    for n, axis in zip(sizes, axes):
        a = transform(a, type, n, axis, norm, False, workers, orthogonalize)
    return _in_place(x, a) if pinned(overwrite_x) else a


for _name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    _transform = getattr(fft, _name)
    decomposition(_transform, transform=_transform)(along_one_axis)
    decomposition(getattr(fft, _name + "2"), last=_transform, planar=True)(along_axes)
    decomposition(getattr(fft, _name + "n"), last=_transform, planar=False)(along_axes)

for _name in ("dct", "idct", "dst", "idst"):
    _transform = getattr(fft, _name)
    decomposition(_transform, transform=_transform)(trigonometric)
    decomposition(getattr(fft, _name + "n"), transform=_transform)(trigonometric_along_axes)


@decomposition(fft.fftfreq, twin=np.fft.fftfreq)
@decomposition(fft.rfftfreq, twin=np.fft.rfftfreq)
def frequencies(n: Any, d: Any = 1.0, *, twin: Any) -> Array:
    return twin(n, d)


@decomposition(fft.fftshift, twin=np.fft.fftshift)
@decomposition(fft.ifftshift, twin=np.fft.ifftshift)
def shift(x: Any, axes: Any = None, *, twin: Any) -> Array:
    return twin(x, axes)


_FAST_LENGTH: Any = getattr(fft.next_fast_len, "__wrapped__", None)


@decomposition(_FAST_LENGTH)
def fast_length(target: Any, real: Any = False) -> Any:
    """The allow list goes by public names, which the function inside the cache lacks."""
    return on_host(_FAST_LENGTH, (), integer(target), real)
