"""Copies that rearrange: joining, rolling, inserting and deleting."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, Shape, as_vector, integer, items, require_same_shape
from ..axes import along, flat_or_axis, gather, long_axes, one_axis, replaced, with_rank
from ..intrinsics import empty_after, known
from ..versions import since

_ROLLS_BY_UNSIGNED = since("2.1.2")


def _join(
    arrays: Any, prepare: Callable[[Any], Array], axis: Any, dtype: Any, casting: Any
) -> Array:
    """Concatenate `prepare(a)` for each `a`. A run-time list is walked, and never copied."""
    if len(arrays) == 0:
        raise ValueError("need at least one array to concatenate")
    uniform = isinstance(arrays, np.ndarray) or known(len(arrays)) is None
    samples = [prepare(arrays[0])] if uniform else [prepare(a) for a in arrays]
    first = samples[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = one_axis(axis, first.ndim)
    dtype = np.result_type(*[a.dtype for a in samples]) if dtype is None else np.dtype(dtype)
    length = 0
    for each in arrays if uniform else samples:
        shape = (prepare(each) if uniform else each).shape
        if len(shape) != first.ndim:
            raise ValueError("all the input arrays must have same number of dimensions")
        require_same_shape(replaced(shape, axis, 0), replaced(first.shape, axis, 0), "concatenate")
        length += shape[axis]
    for sample in samples:
        if not np.can_cast(sample.dtype, dtype, casting):
            raise TypeError(f"Cannot cast {sample.dtype} to {dtype} by the rule '{casting}'")
    joined = _empty_in_common_order(samples, replaced(first.shape, axis, length), dtype)
    start = 0
    for each in arrays if uniform else samples:
        part = prepare(each) if uniform else each
        joined[along(axis, slice(start, start + part.shape[axis]))] = part
        start += part.shape[axis]
    return joined


def _empty_in_common_order(arrays: list[Array], shape: Shape, dtype: Any) -> Array:
    """An axis moves outside another only if it lies so in every array that has them both."""
    layouts = [long_axes(a) for a in arrays]
    order: list[int] = []
    for axis in range(len(shape)):
        slot, blocked = axis, False
        for position in range(axis - 1, -1, -1):
            other = order[position]
            votes = [o.index(axis) < o.index(other) for o in layouts if axis in o and other in o]
            blocked = blocked or not all(votes)
            if votes and not blocked:
                slot = position
        order.insert(slot, axis)
    memory = empty_after(arrays, tuple([shape[axis] for axis in order]), dtype)
    if order == list(range(len(shape))):
        return memory
    return np.transpose(memory, tuple([order.index(axis) for axis in range(len(shape))]))


@decomposition(np.concatenate)
def concatenate(
    arrays: Any, /, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Array:
    if axis is not None:
        return _join(arrays, np.asarray, axis, dtype, casting)
    if known(len(arrays)) is not None and any(np.isscalar(a) for a in arrays):
        raise NotImplementedError
    return _join(arrays, as_vector, 0, dtype, casting)


@decomposition(np.stack)
def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    return _join(arrays, lambda a: np.expand_dims(a, axis), axis, dtype, casting)


@decomposition(np.vstack)
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    return _join(tup, np.atleast_2d, 0, dtype, casting)


@decomposition(np.hstack)
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Array:
    if len(tup) == 0:
        raise ValueError("need at least one array to concatenate")
    return _join(tup, np.atleast_1d, 1 if np.ndim(tup[0]) > 1 else 0, dtype, casting)


def as_columns(a: Any) -> Array:
    a = with_rank(a, 1)
    return a[:, None] if a.ndim == 1 else a


@decomposition(np.dstack)
def dstack(tup: Any) -> Array:
    return _join(tup, np.atleast_3d, 2, None, "same_kind")


@decomposition(np.column_stack)
def column_stack(tup: Any) -> Array:
    return _join(tup, as_columns, 1, None, "same_kind")


@decomposition(np.block)
def block(arrays: Any) -> Array:
    depth, ndim = _nesting(arrays)
    return _assemble(arrays, depth, max(depth, ndim)) if depth else np.array(arrays)


def _nesting(blocks: Any) -> tuple[int, int]:
    """The depth of the lists and the highest rank in them."""
    if isinstance(blocks, tuple):
        raise TypeError("only lists can be used to arrange blocks")
    if not isinstance(blocks, list):
        return 0, np.ndim(blocks)
    inner = [_nesting(each) for each in items(blocks)]
    if not inner or any(depth != inner[0][0] for depth, _ in inner):
        raise ValueError("the lists of blocks must be non-empty and of equal depth")
    return inner[0][0] + 1, max([ndim for _, ndim in inner])


def _assemble(blocks: Any, depth: int, ndim: int) -> Array:
    if depth == 0:
        return with_rank(blocks, ndim)
    return np.concatenate([_assemble(each, depth - 1, ndim) for each in items(blocks)], -depth)


@decomposition(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return np.concatenate((np.asarray(arr), np.asarray(values)), axis)


@decomposition(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Array:
    a = np.asarray(a)
    if axis is None:
        return roll(as_vector(a), shift, 0).reshape(a.shape)
    shifts, axes = items(shift), [one_axis(each, a.ndim) for each in items(axis)]
    unsigned = not _ROLLS_BY_UNSIGNED and any(np.result_type(n).kind == "u" for n in shifts)
    if unsigned or not shifts or not axes:
        raise NotImplementedError
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError("'shift' and 'axis' must have the same length")
    totals: dict[int, int] = {}
    for i in range(max(len(shifts), len(axes))):
        each = axes[i % len(axes)]
        totals[each] = totals.get(each, 0) + int(shifts[i % len(shifts)])
    whole = (slice(None),) * a.ndim
    moves = [(whole, whole)]
    for each, total in totals.items():
        length = a.shape[each]
        wrapped = total % max(length, 1)
        halves = (
            (slice(wrapped, None), slice(None, length - wrapped)),
            (slice(None, wrapped), slice(length - wrapped, None)),
        )
        moves = [
            (replaced(target, each, to), replaced(source, each, origin))
            for target, source in moves
            for to, origin in halves
        ]
    rolled = np.empty_like(a)
    for target, source in moves:
        rolled[target] = a[source]
    return rolled


def empty_c_or_f(a: Array, shape: Shape) -> Array:
    """A new array in Fortran order if `a` is in that order and not in C order."""
    axes = long_axes(a)
    fortran = len(axes) > 1 and axes == sorted(axes)[::-1]
    return empty_after([a], shape, a.dtype, "F" if fortran else "C")


@decomposition(np.delete)
def delete(arr: Any, obj: Any, axis: Any = None) -> Array:
    if np.ndim(arr) == 0:
        raise NotImplementedError
    arr, axis = flat_or_axis(arr, axis)
    length = arr.shape[axis]
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        index = integer(obj)
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
        index += length * (index < 0)
        shorter = empty_c_or_f(arr, replaced(arr.shape, axis, length - 1))
        shorter[along(axis, slice(None, index))] = arr[along(axis, slice(None, index))]
        shorter[along(axis, slice(index, None))] = arr[along(axis, slice(index + 1, None))]
        return shorter
    kept = np.nonzero(_kept(obj, length))[0]
    if arr.ndim == 1 or (not isinstance(obj, slice) and np.ndim(obj) > 0):
        return gather(arr, kept, axis)
    shorter = empty_c_or_f(arr, replaced(arr.shape, axis, len(kept)))
    shorter[...] = gather(arr, kept, axis)
    return shorter


def _kept(deleted: Any, length: int) -> Array:
    """The mask of the positions that a slice, indices or a mask leave."""
    if not isinstance(deleted, slice):
        deleted = np.asarray(deleted)
        if deleted.dtype == bool:
            require_same_shape(deleted.shape, (length,), "the mask of delete")
            return ~deleted
        if deleted.dtype.kind not in "iu":
            raise NotImplementedError
    keep = np.ones(length, bool)
    keep[deleted] = False
    return keep


@decomposition(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Array:
    if isinstance(obj, bool) or not isinstance(obj, (int, np.integer)) or np.ndim(arr) == 0:
        raise NotImplementedError
    arr, axis = flat_or_axis(arr, axis)
    length, index = arr.shape[axis], integer(obj)
    if not -length <= index <= length:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
    index += length * (index < 0)
    values = np.moveaxis(with_rank(np.asarray(values, dtype=arr.dtype), arr.ndim), 0, axis)
    count = values.shape[axis]
    longer = empty_c_or_f(arr, replaced(arr.shape, axis, length + count))
    longer[along(axis, slice(None, index))] = arr[along(axis, slice(None, index))]
    longer[along(axis, slice(index, index + count))] = values
    longer[along(axis, slice(index + count, None))] = arr[along(axis, slice(index, None))]
    return longer
