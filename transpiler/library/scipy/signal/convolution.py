"""Convolution in any rank: by windows if one operand is small, else by Fourier transforms."""

from typing import Any

import numpy as np
from scipy import signal

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_shape
from ...axes import along, size_along, some_axes
from ...differentiation import derivative_order, detached, with_derivatives
from ...intrinsics import assume, guarded, on_host, surely
from ..ndimage.windows import for_each_axis, unless_not_finite, window_axes, windows_of

_MOST_TAPS = 128  # Up to so many products for each result, they cost less than three transforms.
_TAPS_TO_A_BLOCK = 5
_BOUNDARIES = ("fill", "wrap", "symm"), ("constant", "wrap", "symmetric")


def _operands(in1: Any, in2: Any, mode: Any) -> tuple[Array, Array]:
    a, b = np.asarray(in1), np.asarray(in2)
    dtype = np.result_type(a.dtype, b.dtype)
    if a.ndim == 0 or a.ndim != b.ndim or mode not in ("full", "same", "valid"):
        raise NotImplementedError
    if dtype.char not in "fdFD" or any(each.dtype.char not in "?lqfdFD" for each in (a, b)):
        raise NotImplementedError
    if dtype.char in "dD" and (a.dtype.char in "fF" or b.dtype.char in "fF"):
        raise NotImplementedError  # SciPy may transform that operand in single precision.
    assume((a.size > 0) & (b.size > 0), "an operand of a convolution is empty")
    return a.astype(dtype, copy=False), b.astype(dtype, copy=False)


def _covers(a: Array, b: Array, axes: tuple[int, ...]) -> Any:
    holds = True
    for axis in axes:
        holds = holds & (a.shape[axis] >= b.shape[axis])
    return holds


def _larger_first(a: Array, b: Array, mode: str, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """Only the mode "same" tells the operands apart."""
    if mode == "valid" and not guarded(_covers(a, b, axes)):
        assume(_covers(b, a, axes), 'in the mode "valid", neither operand is as large as the other')
        return b, a
    return (
        (b, a) if mode == "full" and guarded(size_along(a, axes) < size_along(b, axes)) else (a, b)
    )


def _margin(taps: int, mode: str) -> tuple[int, int]:
    """How far the windows reach beyond either end."""
    if mode == "same":
        return taps // 2, taps - 1 - taps // 2
    return (taps - 1, taps - 1) if mode == "full" else (0, 0)


def by_windows(
    a: Array,
    b: Array,
    axes: tuple[int, ...],
    margins: Any,
    padding: str = "constant",
    fill: Any = 0,
) -> Array:
    windows = windows_of(a, axes, [b.shape[axis] for axis in axes], margins, padding, fill)
    kernel = np.moveaxis(np.flip(b, axes), axes, window_axes(len(axes))).copy()
    return np.sum(windows * np.expand_dims(kernel, axes), window_axes(len(axes)))


def _fast_length(n: int) -> int:
    """The least length from `n` on that is a power of two times one of a few small factors."""
    best = 2 * n
    for length in (1, 3, 5, 9, 15, 25, 45, 75):
        while length < n:
            length *= 2
        best = min(best, length)
    return max(best, 1)


def _circular(a: Array, b: Array, sizes: list[int], axes: tuple[int, ...]) -> Array:
    if a.dtype.kind == "c":
        return np.fft.ifftn(np.fft.fftn(a, sizes, axes) * np.fft.fftn(b, sizes, axes), sizes, axes)
    return np.fft.irfftn(np.fft.rfftn(a, sizes, axes) * np.fft.rfftn(b, sizes, axes), sizes, axes)


def _by_transforms(a: Array, b: Array, axes: tuple[int, ...], margins: Any) -> Array:
    """The transforms are so long that what wraps around lands only in the part that is cut off."""
    sizes = [
        _fast_length(max(a.shape[k] + max(ends), b.shape[k])) for k, ends in zip(axes, margins)
    ]
    found = _circular(a, b, sizes, axes)
    for axis, (before, after) in zip(axes, margins):
        found = found[along(axis, slice(b.shape[axis] - 1 - before, a.shape[axis] + after))]
    return found


def _by_blocks(a: Array, b: Array, axis: int, margin: tuple[int, int]) -> Array:
    """Overlap-save: many short transforms, which stay in the cache and run side by side."""
    a, b, taps = np.moveaxis(a, axis, -1), np.moveaxis(b, axis, -1), b.shape[axis]
    size, count = _fast_length(_TAPS_TO_A_BLOCK * taps), a.shape[-1] + sum(margin) - taps + 1
    step = size - taps + 1
    ends = margin[0], margin[1] + -count % step
    blocks = windows_of(a, (a.ndim - 1,), [size], [ends], "constant", 0)[..., ::step, :]
    found = _circular(blocks, b[..., None, :], [size], (-1,))[..., taps - 1 :]
    joined = found.reshape((*found.shape[:-2], found.shape[-2] * found.shape[-1]))
    return np.moveaxis(joined[..., :count], -1, axis)


def _convolved(
    a: Array, b: Array, mode: str, axes: tuple[int, ...], is_direct: Any = False
) -> Array:
    a, b = _larger_first(a, b, mode, axes)
    margins = [_margin(b.shape[axis], mode) for axis in axes]
    if is_direct or guarded(size_along(b, axes) <= _MOST_TAPS):
        return np.ascontiguousarray(by_windows(a, b, axes, margins))
    if len(axes) == 1 and surely(a.shape[axes[0]] > 4 * _TAPS_TO_A_BLOCK * b.shape[axes[0]]):
        return np.ascontiguousarray(_by_blocks(a, b, axes[0], margins[0]))
    return np.ascontiguousarray(_by_transforms(a, b, axes, margins))


@decomposition(signal.fftconvolve, function=signal.fftconvolve)
@decomposition(signal.oaconvolve, function=signal.oaconvolve)
def fftconvolve(
    in1: Any, in2: Any, mode: Any = "full", axes: Any = None, *, function: Any
) -> Array:
    a, b = _operands(in1, in2, mode)
    chosen = some_axes(axes, a.ndim)
    others = tuple([axis for axis in range(a.ndim) if axis not in chosen])
    if not chosen or chosen != tuple(sorted(chosen)):
        raise NotImplementedError
    if mode == "same":
        assume(_covers(a, b, others), "the first operand of a convolution is broadcast")
    return unless_not_finite(_convolved(a, b, mode, chosen), function, a, b, mode, chosen)


@decomposition(signal.convolve, is_flipped=False)
@decomposition(signal.correlate, is_flipped=True)
def convolve(
    in1: Any, in2: Any, mode: Any = "full", method: Any = "auto", *, is_flipped: bool
) -> Array:
    a, b = _operands(in1, in2, mode)
    if method not in ("auto", "direct", "fft") or (a.ndim > 1 and np.asarray(in1).dtype != a.dtype):
        raise NotImplementedError
    function, given = signal.correlate if is_flipped else signal.convolve, (a, b, mode, method)
    b, axes = np.flip(b).conj() if is_flipped else b, tuple(range(a.ndim))
    is_small = surely(b.size <= 4 * _MOST_TAPS) or (
        mode != "same" and surely(a.size <= 4 * _MOST_TAPS)
    )
    if method != "auto" or is_small:
        return unless_not_finite(_convolved(a, b, mode, axes, method != "fft"), function, *given)
    if not derivative_order():
        raise NotImplementedError
    model = _convolved(a, b, mode, axes)  # Small results keep their digits only if SciPy's do.
    return with_derivatives(on_host(function, model.shape, *detached(given)), model)


@decomposition(signal.convolve2d, is_flipped=False)
@decomposition(signal.correlate2d, is_flipped=True)
def convolve2d(
    in1: Any,
    in2: Any,
    mode: Any = "full",
    boundary: Any = "fill",
    fillvalue: Any = 0,
    *,
    is_flipped: bool,
) -> Array:
    a, b = _operands(in1, in2, mode)
    if a.ndim != 2 or boundary not in _BOUNDARIES[0]:
        raise NotImplementedError
    b, padding = (
        np.flip(b).conj() if is_flipped else b,
        _BOUNDARIES[1][_BOUNDARIES[0].index(boundary)],
    )
    if mode == "valid":
        a, b = _larger_first(a, b, mode, (0, 1))
    margins = [_margin(taps, mode)[:: -1 if is_flipped else 1] for taps in b.shape]
    return np.ascontiguousarray(by_windows(a, b, (0, 1), margins, padding, fillvalue))


@decomposition(signal.wiener)
def wiener(im: Any, mysize: Any = None, noise: Any = None) -> Array:
    """Each sample is drawn towards its local mean, the more the smaller the local variance is."""
    image = np.asarray(im)
    if image.dtype != float:
        raise NotImplementedError
    box = np.ones(as_shape(for_each_axis(3 if mysize is None else mysize, image.ndim)))
    mean, square = [
        signal.convolve(each, box, "same") / box.size for each in (image, image * image)
    ]
    variance = square - mean * mean
    noise = np.mean(variance) if noise is None else noise
    return np.where(variance < noise, mean, mean + (image - mean) * (1 - noise / variance))
