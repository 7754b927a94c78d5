"""Sorting, which NumPy does, and the order statistics that are read off a sorted array."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array
from ..axes import flat_or_axis, grouped, in_c_order, one_axis, some_axes
from ..intrinsics import guarded, host_may_write, in_any_layout, may_be_read_only, on_host, surely
from ..versions import since

_MERGES_EMPTY_AXES = since("2.5.0")
_LONG = 100  # Longer lines of bytes are quicker to sort by counting than by comparing.


@decomposition(np.sort, function=np.sort)
@decomposition(np.argsort, np.ndarray.argsort, function=np.argsort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, function: Any) -> Array:
    if np.ndim(a) == 0:
        raise NotImplementedError
    a, axis = flat_or_axis(a, axis)
    is_open = function is np.sort and kind is None and stable is None
    if is_open and a.dtype.kind in "biu" and a.itemsize == 1 and surely(a.shape[axis] > _LONG):
        kind = "stable"  # That is a radix sort.
    return on_host(function, a.shape, a, axis=axis, kind=kind, stable=stable)


@decomposition(np.sort_complex)
def sort_complex(a: Any) -> Array:
    a = np.asarray(a)
    if a.dtype.kind not in "biufc":
        raise NotImplementedError
    return np.sort(a).astype(np.complex64 if a.dtype.char in "bhBHF" else np.complex128, copy=False)


@decomposition(np.ndarray.sort)
def sort_in_place(a: Array, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = np.sort(a, one_axis(axis, a.ndim), kind, stable=stable)


@decomposition(np.ndarray.partition)
def partition_in_place(a: Array, kth: Any, axis: Any = -1) -> None:
    if host_may_write() and not may_be_read_only(a):
        raise NotImplementedError  # NumPy's own method copies nothing.
    a[...] = np.partition(a, kth, one_axis(axis, a.ndim))


@decomposition(np.ndarray.argpartition)
def argpartition(a: Array, kth: Any, axis: Any = -1) -> Array:
    return np.argpartition(a, kth, axis)


def _sorted_lines(a: Any, axis: Any, skips_nan: bool) -> tuple[Array, tuple[int, ...]]:
    """The values with the reduced axes merged into a sorted last one, and those axes."""
    a = np.asarray(a)
    if a.dtype.kind not in "iuf" or a.dtype == np.float16 or a.ndim == 0:
        raise NotImplementedError
    axes = some_axes(axis, a.ndim)
    kept = [(each,) for each in range(a.ndim) if each not in axes]
    lines = grouped(a, (*kept, axes))
    if len(axes) != 1 and not (skips_nan or _MERGES_EMPTY_AXES) and 0 in lines.shape[:-1]:
        raise ValueError("cannot merge several axes of an array of size 0")
    return np.sort(lines), axes


@decomposition(np.median, skips_nan=False)
@decomposition(np.nanmedian, skips_nan=True)
def median(a: Any, axis: Any = None, *, keepdims: Any = False, skips_nan: bool) -> Any:
    lines, axes = _sorted_lines(a, axis, skips_nan)
    dtype = lines.dtype if lines.dtype.kind == "f" else np.float64
    middle = np.full((*lines.shape[:-1], 1), np.nan, dtype)
    if lines.shape[-1] > 0:
        count = np.count_nonzero(~np.isnan(lines), -1, keepdims=True)
        low = np.take_along_axis(lines, (count - 1) // 2, -1).astype(dtype)
        high = np.take_along_axis(lines, count // 2, -1).astype(dtype)
        value = np.where(count % 2 == 1, low, (low + high) / 2) + 0.0  # A mean is never -0.0.
        middle[...] = value if skips_nan else np.where(count < lines.shape[-1], np.nan, value)
    return np.expand_dims(middle[..., 0], axes) if keepdims else middle[..., 0][()]


@decomposition(np.quantile, skips_nan=False, percent=False)
@decomposition(np.percentile, skips_nan=False, percent=True)
@decomposition(np.nanquantile, skips_nan=True, percent=False)
@decomposition(np.nanpercentile, skips_nan=True, percent=True)
def quantile(
    a: Any, q: Any, axis: Any = None, *, keepdims: Any = False, skips_nan: bool, percent: bool
) -> Any:
    """The default, linear method, in float64."""
    lines, axes = _sorted_lines(a, axis, skips_nan)
    share = np.asarray(np.true_divide(q, 100) if percent else q)
    if lines.dtype not in (np.float64, np.int64) or share.dtype != np.float64 or share.ndim > 1:
        raise NotImplementedError
    if not np.all((share >= 0) & (share <= 1)):
        raise ValueError(f"q must be in the range [0, {100 if percent else 1}]")
    if skips_nan and share.ndim and guarded(lines.size == 0):
        return np.nanmean(a, axis, keepdims=keepdims)  # It has no axis for `q`.
    values = np.full((*lines.shape[:-1], share.size), np.nan)
    if lines.shape[-1] > 0 or not skips_nan:
        count = np.count_nonzero(~np.isnan(lines), -1, keepdims=True)
        position = np.maximum(count - 1, 0) * share.ravel()
        index = position.astype(np.intp)
        low = np.take_along_axis(lines, index, -1)
        high = np.take_along_axis(lines, np.minimum(index + 1, count - 1), -1)
        rise, part = high - low, position - index
        value = np.where(part >= 0.5, high - rise * (1 - part), low + rise * part)
        values[...] = value if skips_nan else np.where(count < lines.shape[-1], np.nan, value)
    values = np.moveaxis(np.expand_dims(values, axes) if keepdims else values, -1, 0)
    if skips_nan and share.ndim and values.ndim > 1:
        return in_any_layout(values)
    return in_c_order(values) if share.ndim else values[0]
