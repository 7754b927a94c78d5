"""Reading by index and by mask."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_indices, as_operand, as_shape, as_values, as_vector, items
from ..axes import along, flat_or_axis, gather, in_c_order, one_axis, oriented, size_along
from ..intrinsics import assume, guarded, in_any_layout, surely
from ..versions import since

_TAKE_CASTING = "same_kind" if since("2.1.0") else "safe"
_MOST_CHOICES, _MOST_AXES = 64, 32  # The limits of `np.choose`.


@decomposition(np.ndarray.nonzero)
def nonzero(a: Array) -> Any:
    return np.nonzero(a)


@decomposition(np.where)
def where(condition: Any, /) -> Any:
    return np.nonzero(np.asarray(condition))


@decomposition(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    return np.nonzero(as_vector(a))[0]


@decomposition(np.argwhere)
def argwhere(a: Any) -> Array:
    if np.ndim(a) == 0:
        raise NotImplementedError
    return np.stack(np.nonzero(np.asarray(a))).T


def by_mode(indices: Array, length: int, mode: str) -> Array:
    """Apply NumPy's treatment of indices out of range; "raise" is left to the subscript."""
    if mode == "wrap":
        return indices % max(length, 1)
    if mode == "clip":
        return np.clip(indices, 0, length - 1)
    if mode != "raise":
        raise NotImplementedError  # Older releases of NumPy go by the first letter.
    return indices


@decomposition(np.take, np.ndarray.take)
def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, axis = flat_or_axis(a, axis)
    index = np.asarray(by_mode(as_indices(indices, _TAKE_CASTING), a.shape[axis], mode))
    if axis > 0 and guarded(size_along(a, range(axis)) == 0):  # NumPy checks no index then.
        return np.empty((*a.shape[:axis], *index.shape, *a.shape[axis + 1 :]), a.dtype)
    return in_c_order(a[along(axis, index)])


def along_axis_key(a: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    n = a.ndim
    key = [indices if i == axis else oriented(np.arange(a.shape[i]), i, n) for i in range(n)]
    return tuple(key)


@decomposition(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: Any = -1) -> Array:
    arr, axis = (arr.ravel(), 0) if axis is None else (arr, one_axis(axis, arr.ndim))
    return arr[along_axis_key(arr, indices, axis)]


@decomposition(np.compress)
def compress(condition: Any, a: Any, axis: Any = None) -> Array:
    if np.ndim(condition) != 1:
        raise ValueError("condition must be a 1-d array")
    a, axis = flat_or_axis(a, axis)
    if surely(len(condition) <= a.shape[axis]):
        return in_c_order(gather(a, flatnonzero(condition), axis))
    return take(a, flatnonzero(condition), axis)


@decomposition(np.ndarray.compress)
def compress_method(a: Array, condition: Any, axis: Any = None) -> Array:
    return compress(condition, a, axis)


@decomposition(np.extract)
def extract(condition: Any, arr: Any) -> Array:
    if isinstance(arr, np.ndarray) and arr.ndim == np.ndim(condition) > 0:
        mask = np.asarray(condition, dtype=bool)
        if all(surely(n == m) for n, m in zip(mask.shape, arr.shape)):
            return arr[mask]
    return take(arr, flatnonzero(condition))


@decomposition(np.choose, np.ndarray.choose)
def choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    if np.isscalar(choices) or np.asarray(a).dtype.kind not in "biu":
        raise NotImplementedError
    options = [as_operand(choice) for choice in items(choices)]
    if not 0 < len(options) < _MOST_CHOICES or max(map(np.ndim, (a, *options))) > _MOST_AXES:
        raise NotImplementedError
    index = by_mode(as_indices(a), len(options), mode)
    if mode == "raise" and np.any((index < 0) | (index >= len(options))):
        raise ValueError("invalid entry in choice array")
    dtype = np.result_type(*options)
    chosen = np.zeros((), dtype)
    for i in range(len(options)):
        chosen = np.where(index == i, as_values(options[i]).astype(dtype, copy=False), chosen)
    return in_c_order(chosen)[()]


@decomposition(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[Any, ...]:
    sizes, flat = as_shape(shape), as_values(indices)
    if flat.dtype.kind not in "iu" or not sizes or order not in ("C", "F"):
        raise NotImplementedError
    rest, total = flat.astype(np.intp), 1
    for size in sizes:
        total *= size
    if np.any((rest < 0) | (rest >= total)):
        raise ValueError(f"index is out of bounds for array with size {total}")
    coordinates = []
    for size in sizes[::-1] if order == "C" else sizes:
        coordinates.append(in_any_layout(rest % size) if len(sizes) > 1 else rest)
        rest = rest // size
    return tuple(coordinates[::-1] if order == "C" else coordinates)


@decomposition(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    sizes, coordinates = as_shape(dims), [as_values(each) for each in items(multi_index)]
    plain = isinstance(mode, str) and order in ("C", "F") and len(sizes) == len(coordinates) > 0
    if not plain or any(each.dtype.kind not in "iu" for each in coordinates):
        raise NotImplementedError
    assume(min(sizes) >= 0, "a size in `ravel_multi_index` is negative")
    room = 2**63 - 1
    for size in sizes:
        room //= max(size, 1)
    if room == 0:
        raise ValueError("invalid dims: they describe too large an array")
    flat: Any = 0
    outside: Any = False
    for axis in range(len(sizes)) if order == "C" else range(len(sizes) - 1, -1, -1):
        index = by_mode(coordinates[axis].astype(np.intp), sizes[axis], mode)
        outside = outside | (index < 0) | (index >= sizes[axis])
        flat = flat * sizes[axis] + index
    if np.any(outside):
        raise ValueError("invalid entry in coordinates array")
    return flat
