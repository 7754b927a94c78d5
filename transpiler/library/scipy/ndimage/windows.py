"""Sliding windows over an array whose boundary is extended, for images and signals alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arguments import Array, integer, items
from ...axes import some_axes
from ...differentiation import detached, with_derivatives
from ...intrinsics import assume, known, on_host

_MODES = (
    "reflect",
    "grid-mirror",
    "mirror",
    "nearest",
    "wrap",
    "grid-wrap",
    "constant",
    "grid-constant",
)
_AS_NUMPY_PADS = (
    "symmetric",
    "symmetric",
    "reflect",
    "edge",
    "wrap",
    "wrap",
    "constant",
    "constant",
)


def padding_of(mode: Any) -> str:
    """What `np.pad` calls one of the modes of `ndimage`."""
    if not isinstance(mode, str) or mode not in _MODES:
        raise NotImplementedError
    return _AS_NUMPY_PADS[_MODES.index(mode)]


def as_image(input: Any) -> Array:
    """Integers are left to SciPy, which rounds its results for them."""
    image = np.asarray(input)
    if image.ndim == 0 or image.dtype.char not in "fdFD":
        raise NotImplementedError
    assume(image.size > 0, "an image is empty")
    return image


def for_each_axis(setting: Any, count: int) -> tuple[Any, ...]:
    is_single = (
        not isinstance(setting, (tuple, list, np.ndarray)) or getattr(setting, "ndim", 1) == 0
    )
    found = (setting,) * count if is_single else items(setting)
    if len(found) != count:
        raise NotImplementedError
    return found


def delivered(found: Array, image: Array, output: Any) -> Array:
    """The result as SciPy gives it: in C order, or in the array `output`."""
    if output is None or (
        isinstance(output, (type, str, np.dtype)) and np.dtype(output) == image.dtype
    ):
        return np.ascontiguousarray(found, image.dtype)
    if (
        not isinstance(output, np.ndarray)
        or output.dtype != image.dtype
        or output.ndim != found.ndim
    ):
        raise NotImplementedError
    if output.shape != found.shape:
        raise RuntimeError("output shape not correct")
    output[...] = found
    return output


def windows_of(a: Array, axes: Any, sizes: Any, margins: Any, padding: Any, fill: Any) -> Array:
    """The windows, along new last axes, once `a` has a margin before and after each of `axes`."""
    widths = [margins[axes.index(axis)] if axis in axes else (0, 0) for axis in range(a.ndim)]
    if any(known(width) != 0 for pair in widths for width in pair):
        if np.ndim(fill) > 0 or (np.iscomplexobj(fill) and a.dtype.kind != "c"):
            raise NotImplementedError
        a = (
            np.pad(a, widths, constant_values=fill)
            if padding == "constant"
            else np.pad(a, widths, padding)
        )
    return sliding_window_view(a, tuple(sizes), axes)


def neighbours(image: Array, axes: Any, sizes: Any, origin: Any, mode: Any, cval: Any) -> Array:
    """A window around each element. `origin` moves it towards lower indices."""
    axes, margins = some_axes(axes, image.ndim), []
    if len(sizes) != len(axes) or axes != tuple(sorted(axes)):
        raise NotImplementedError
    for size, shift in zip(sizes, for_each_axis(origin, len(axes))):
        before = size // 2 + integer(shift)
        if size < 1:
            raise RuntimeError("no filter weights given")
        if before < 0 or before >= size:
            raise ValueError("Invalid origin")
        margins.append((before, size - 1 - before))
    return windows_of(image, axes, sizes, margins, padding_of(mode), cval)


def window_axes(count: int) -> tuple[int, ...]:
    return tuple(range(-count, 0))


def unless_not_finite(found: Array, function: Callable[..., Any], *args: Any) -> Array:
    """How far an infinity or a NaN spreads depends on the algorithm, so then SciPy's own runs."""
    if np.isfinite(np.sum(found)):
        return found
    return with_derivatives(on_host(function, found.shape, *detached(args)), found)
