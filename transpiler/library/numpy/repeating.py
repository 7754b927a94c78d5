"""Copies that repeat the elements of an array, or the whole of it."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_indices, as_shape, as_vector
from ..axes import flat_or_axis, gather, in_c_order, replaced, with_rank
from ..intrinsics import counted, guarded, may_be_read_only, on_device, put_inside, surely

_LONG_RUN = 3  # From this mean length on, runs are quicker to fill one by one than to gather.
_VECTOR_BYTES = 64


@decomposition(np.tile)
def tile(A: Any, reps: Any) -> Array:
    counts = as_shape(reps)
    a = with_rank(A, len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    axes = range(a.ndim)
    shape = tuple([counts[i] * a.shape[i] for i in axes])
    if may_be_read_only(a) and guarded(a.size == 0) and any(n != 1 for n in counts):
        return a.reshape(shape)  # With nothing to repeat, NumPy gives a view.
    tiles = np.empty(tuple([n for i in axes for n in (counts[i], a.shape[i])]), a.dtype)
    tiles[...] = a[(None, slice(None)) * a.ndim]
    return tiles.reshape(shape)


@decomposition(np.repeat, np.ndarray.repeat)
def repeat(a: Any, repeats: Any, axis: Any = None) -> Array:
    a, axis = flat_or_axis(a, axis)
    length = a.shape[axis]
    if not isinstance(repeats, (int, np.integer)):
        return _runs(a, np.broadcast_to(as_indices(repeats), (length,)), axis)
    count = int(repeats)
    if guarded(count < 0) and length == 0:  # NumPy looks at the count of each element.
        count = 0
    if axis == a.ndim - 1 and a.itemsize < 8:  # Only a constant count lets such a copy vectorise.
        count = 2 if surely(count == 2) else 3 if surely(count == 3) else count
    copies = np.empty((*a.shape[: axis + 1], count, *a.shape[axis + 1 :]), a.dtype)
    copies[...] = np.expand_dims(a, axis + 1)
    return copies.reshape(replaced(a.shape, axis, length * count))


def _runs(a: Array, counts: Array, axis: int) -> Array:
    """Repeat each element as often as its own count says."""
    if np.any(counts < 0):
        raise ValueError("repeats may not contain negative values.")
    total = int(np.sum(counts))
    if np.any(counts > total):  # The sum has wrapped, and the writes below are not checked.
        raise ValueError("the repeats add up to more than an array can hold")
    if a.ndim == 1 and not on_device() and total // _LONG_RUN > len(a):
        return _filled_runs(a, counts, total)
    # Each end of a run advances the source index by one.
    advances = np.zeros(total + 1, np.intp)
    put_inside(advances, (np.cumsum(counts),), 1, np.add)
    return in_c_order(gather(a, np.cumsum(advances[:-1]), axis))


def _filled_runs(a: Array, counts: Array, total: int) -> Array:
    """Write each run in whole vectors. The next run overwrites the excess."""
    width = _VECTOR_BYTES // a.itemsize
    runs, stop = np.empty(total + width, a.dtype), 0
    for i in counted(0, len(a)):
        start, stop = stop, min(stop + int(counts[i]), total)
        while start < stop:
            put_inside(runs, (start + np.arange(width),), a[i])
            start += width
    return runs[:total]


@decomposition(np.resize)
def resize(a: Any, new_shape: Any) -> Array:
    resized, a = np.empty(new_shape, np.asarray(a).dtype), as_vector(a)
    flat = resized.ravel()
    if len(a) == 0:
        flat[...] = 0
    else:
        copies, rest = divmod(len(flat), len(a))
        flat[: copies * len(a)].reshape(copies, len(a))[...] = a
        flat[copies * len(a) :] = a[:rest]
    return resized
