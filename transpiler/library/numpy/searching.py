"""Searches of a sorted vector: narrowed where it is evenly spaced or the values are in order."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_values, pick
from ..axes import gather, in_c_order
from ..intrinsics import assume, counted, guarded, on_device, position, take_inside

_SEVERAL, _MANY = 64, 2048
"""From so many values on, it pays to look at the spacing of the vector, and to form blocks."""

_BLOCK = 128
"""The values whose search is narrowed together."""

_NEAR = 96
"""Up to so many elements, comparing a block with each costs less than the gathers of bisection."""


def _precedes(element: Any, value: Any, inclusive: bool) -> Any:
    """NaN sorts last."""
    before = element <= value if inclusive else element < value
    if element.dtype.kind != "f":
        return before
    return before | (np.isnan(value) if inclusive else np.isnan(value) > np.isnan(element))


def _bisect(a: Array, values: Array, inclusive: bool, count: Any = None, width: Any = None) -> Any:
    """Search all of `a`, or else for each value the `width` elements after the first `count`.

    The halving steps are the same for every value, so each is one gather with no branch.
    """
    if count is None:
        count, width = np.zeros(values.shape, np.intp) if values.ndim else np.intp(0), len(a)
    while width > 0:
        half = (position(width) + 1) // 2
        count += _precedes(take_inside(a, count + (half - 1)), values, inclusive) * half
        width //= 2
    return count


def _guess(a: Array, values: Array) -> Array:
    """The index of the nearest element if `a` is evenly spaced. It never falls as a value rises."""
    first, last = np.float64(a[0]), len(a) - 1
    density = last / (np.float64(a[last]) - first)
    place = (values.astype(np.float64) - first) * pick(density > 0, density, np.nan) + 0.5
    return np.where(place < last, np.where(place > 0, place, 0), last).astype(np.intp)


def _by_blocks(a: Array, values: Array, inclusive: bool) -> Array:
    """Search for a block of values only between its extremes, which are close if it is sorted."""
    count = (len(values) + _BLOCK - 1) // _BLOCK
    padded = np.empty(count * _BLOCK, values.dtype)
    padded[: len(values)], padded[len(values) :] = values, values[-1]
    blocks, found = padded.reshape(count, _BLOCK), np.empty((count, _BLOCK), np.intp)
    extremes = np.stack([np.fmin.reduce(blocks, 1), np.max(blocks, 1)])
    ends = _bisect(a, extremes, inclusive)
    for k in counted(0, count):
        start, stop = position(int(ends[0, k])), position(int(ends[1, k]))
        near = a[start:stop]
        if len(near) <= _NEAR and not np.isnan(extremes[1, k]):
            before = near[:, None] <= blocks[k] if inclusive else near[:, None] < blocks[k]
            found[k] = start + np.sum(before, 0)
        else:
            found[k] = start + _bisect(near, blocks[k], inclusive)
    return found.ravel()[: len(values)]


def count_before(a: Array, values: Array, inclusive: bool) -> Any:
    """For each value, how many elements of the sorted vector `a` precede it."""
    size = values.size
    if on_device() or not guarded((size >= _SEVERAL) & (len(a) > 2) & (len(a) <= 4 * size)):
        return _bisect(a, values, inclusive)
    # No value's guess is further off than those of the elements themselves are.
    errors = _guess(a, a) - np.arange(len(a))
    early, late = position(-int(errors.min())), position(int(errors.max()))
    width = min(early + late + 1, len(a))
    if guarded(size >= _MANY) and width > 7:
        return _by_blocks(a, values.ravel(), inclusive).reshape(values.shape)
    start = np.minimum(np.maximum(_guess(a, values) - late, 0), len(a) - width)
    return _bisect(a, values, inclusive, in_c_order(start), width)


@decomposition(np.searchsorted, np.ndarray.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    a, v = np.asarray(a), as_values(v)
    dtype = np.result_type(a.dtype, v.dtype)
    if a.ndim != 1 or dtype.kind == "c" or side not in ("left", "right") or sorter is not None:
        raise NotImplementedError
    return count_before(a.astype(dtype, copy=False), v.astype(dtype, copy=False), side == "right")


def _falls(bins: Array) -> Any:
    """The first two unequal neighbours set the direction. If one of them is NaN, it is down."""
    earlier, later = bins[:-1], bins[1:]
    index, end = np.arange(len(later)), len(bins)
    first_change = np.min(np.where(earlier != later, index, end), initial=end)
    first_rise = np.min(np.where(earlier < later, index, end), initial=end)
    falls = first_change < first_rise
    if first_rise < end and (falls or np.any(earlier > later)):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return falls


@decomposition(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = np.asarray(bins)
    if bins.ndim != 1 or np.iscomplexobj(x) or np.iscomplexobj(bins):
        raise NotImplementedError
    falls, index = _falls(bins.astype(np.float64, copy=False)), np.arange(len(bins))
    rising = gather(bins, np.where(falls, len(bins) - 1 - index, index), 0)
    # NumPy's test of the order lets NaN pass, and integers that are equal as floats.
    earlier, later = rising[:-1], rising[1:]
    assume(np.all((earlier <= later) | np.isnan(later)), "the bins of `digitize` are out of order")
    count = searchsorted(rising, x, "left" if right else "right")
    return pick(falls, len(bins) - count, count)
