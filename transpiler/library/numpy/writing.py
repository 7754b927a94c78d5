"""The ways to write into an array other than by subscript."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_indices, is_weak
from ..axes import gather, one_axis
from ..intrinsics import put_inside, surely
from ..versions import since
from .selection import along_axis_key, by_mode

_COPIES_CHECK_INTEGERS = since("2.1.0")


def _require_array(target: Any) -> None:
    if not isinstance(target, np.ndarray):
        raise TypeError("the target of a write must be a numpy.ndarray")


def _require_writeable(target: Array) -> None:
    """NumPy asks this first, even if it has nothing to write."""
    _require_array(target)
    if not target.flags.writeable:
        raise ValueError("the target of a write is read-only")


def _converted(values: Any, dtype: Any, casting: Any = "safe") -> Array:
    """An array must cast by the given rule; anything else converts as it can."""
    if isinstance(values, np.ndarray) and not np.can_cast(values.dtype, dtype, casting):
        raise TypeError(f"Cannot cast {values.dtype} to {dtype} according to the rule '{casting}'")
    return np.asarray(values, dtype=dtype)


def _cycled(values: Array, positions: Array) -> Array:
    """The values at `positions` of the endless repetition of a non-empty array."""
    return values if values.ndim == 0 else gather(values.ravel(), positions % values.size, 0)


@decomposition(np.copyto)
def copyto(dst: Array, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    _require_array(dst)
    weak = is_weak(src) and (_COPIES_CHECK_INTEGERS or type(src) is not int)
    if is_weak(src) and not weak and casting != "unsafe":
        raise NotImplementedError  # NumPy 2.0 decides the cast by the integer's value.
    if not (weak and np.result_type(dst.dtype, src) == dst.dtype):
        src = _converted(np.asarray(src), dst.dtype, casting)
    if where is True:
        dst[...] = src
    else:
        mask = np.broadcast_to(_converted(where, np.dtype(bool)), dst.shape)
        dst[...] = np.where(mask, np.asarray(src, dtype=dst.dtype), dst)


@decomposition(np.ndarray.fill)
def fill(a: Array, value: Any) -> None:
    if np.ndim(value) > 0:
        raise ValueError("setting an array element with a sequence.")
    np.asarray(a)[...] = value


@decomposition(np.put)
def put(a: Array, ind: Any, v: Any, mode: str = "raise") -> None:
    _require_writeable(a)
    index, values = as_indices(ind).ravel(), np.asarray(v, dtype=a.dtype)
    if len(index) > 0 and a.size == 0:
        raise IndexError("cannot replace elements of an empty array")
    if values.size > 0:
        a.flat[by_mode(index, a.size, mode)] = _cycled(values, np.arange(len(index)))


@decomposition(np.ndarray.put)
def put_method(a: Array, indices: Any, values: Any, mode: str = "raise") -> None:
    put(a, indices, values, mode)


def _mask_for(a: Array, mask: Any) -> Array:
    _require_writeable(a)
    if np.size(mask) != a.size:
        raise ValueError("mask and data must be the same size")
    return np.asarray(mask, dtype=bool).reshape(a.shape)


@decomposition(np.putmask)
def putmask(a: Array, /, mask: Any, values: Any) -> None:
    mask, values = _mask_for(a, mask), _converted(values, a.dtype)
    if values.ndim == a.ndim > 0 and all(surely(n == m) for n, m in zip(values.shape, a.shape)):
        a[mask] = values[mask]
    elif values.size > 0:
        a[mask] = _cycled(values, np.flatnonzero(mask))


@decomposition(np.place)
def place(arr: Array, mask: Any, vals: Any) -> None:
    mask, values = _mask_for(arr, mask), _converted(vals, arr.dtype)
    if values.size > 0:
        arr[mask] = _cycled(values, np.arange(int(np.count_nonzero(mask))))
    elif np.any(mask):
        raise ValueError("Cannot insert from an empty array!")


@decomposition(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Any, axis: Any) -> None:
    if axis is None:
        raise NotImplementedError  # Whether NumPy can write to it depends on the strides.
    arr[along_axis_key(arr, indices, one_axis(axis, arr.ndim))] = values


@decomposition(np.fill_diagonal)
def fill_diagonal(a: Array, val: Any, wrap: bool = False) -> None:
    if a.ndim < 2:
        raise ValueError("array must be at least 2-d")
    if a.ndim > 2 and min(a.shape) != max(a.shape):
        raise ValueError("All dimensions of input must be of equal length")
    _require_writeable(a)
    values = np.asarray(val, dtype=a.dtype)
    if wrap and a.ndim == 2:
        a.flat[:: a.shape[1] + 1] = values
    elif values.size > 0:
        index = np.arange(min(a.shape))
        put_inside(a, (index,) * a.ndim, _cycled(values, index))
