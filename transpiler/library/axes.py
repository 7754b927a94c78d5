"""Checks axis arguments, and subscripts and rearranges arrays along any of their axes."""

import operator
from typing import Any

import numpy as np

from .arguments import Array, as_vector, items
from .intrinsics import axis_order, known, take_inside


def one_axis(axis: Any, ndim: int) -> int:
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        raise np.exceptions.AxisError(index, ndim)
    return index % ndim


def some_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """Distinct non-negative axes; `None` stands for all of them."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple([one_axis(each, ndim) for each in items(axis)])
    if any(axes.count(each) > 1 for each in axes):
        raise ValueError("repeated axis")
    return axes


def size_along(a: Array, axis: Any) -> int:
    """The product of the lengths of some axes."""
    count = 1
    for each in some_axes(axis, a.ndim):
        count *= a.shape[each]
    return count


def flat_or_axis(a: Any, axis: Any) -> tuple[Array, int]:
    """The array and axis to work on, where `axis=None` means the flattened array."""
    a = as_vector(a) if axis is None or np.ndim(a) == 0 else np.asarray(a)
    return a, one_axis(0 if axis is None else axis, a.ndim)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)


def replaced(values: tuple[Any, ...], axis: int, value: Any) -> tuple[Any, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def oriented(vector: Array, axis: int, ndim: int) -> Array:
    """A view of `vector` that runs along one axis of `ndim` and broadcasts over the rest."""
    return vector[replaced((None,) * ndim, axis, slice(None))]


def gather(a: Array, index: Array, axis: int) -> Array:
    """Select along `axis` with a vector of indices that lie inside it."""
    return np.moveaxis(take_inside(np.moveaxis(a, axis, 0), index), 0, axis)


def in_c_order(a: Array) -> Array:
    return a.copy() if a.ndim > 1 else a


def with_rank(a: Any, ndim: int) -> Array:
    """`a` with as many leading axes of size 1 as it takes to have `ndim` axes."""
    a = np.asarray(a)
    return a if a.ndim >= ndim else a[(None,) * (ndim - a.ndim)]


def long_axes(a: Array) -> list[int]:
    """The axes of `a` in memory order, without those of size 1, whose order means nothing."""
    return [axis for axis in axis_order(a) if known(a.shape[axis]) != 1]


def grouped(a: Array, groups: tuple[tuple[int, ...], ...]) -> Array:
    """`a` with one axis for each group of its axes."""
    order = tuple([axis for group in groups for axis in group])
    if all(len(group) == 1 for group in groups):
        return np.transpose(a, order)
    return np.transpose(a, order).reshape(tuple([size_along(a, group) for group in groups]))
