"""What interpolators share: the search for a point's interval, and the shape of the result.

A single point stays a number all the way, so that a call in a loop needs no memory.
"""

import operator
from typing import Any

import numpy as np

from ...arguments import Array, as_values, pick
from ...intrinsics import take_inside
from ...numpy.searching import count_before
from ..stencils import widened


def as_points(x: Any) -> Any:
    x = as_values(x)
    if x.dtype.kind == "c":
        raise NotImplementedError
    return as_values(x, np.float64)[()]


def as_double(a: Any) -> Array:
    a = np.asarray(a)
    return a.astype(np.complex128 if a.dtype.kind == "c" else np.float64, copy=False)


def require_finite(*arrays: Array) -> None:
    for each in arrays:
        if not np.all(np.isfinite(each)):
            raise ValueError("the data must contain only finite values")


def interval_of(knots: Array, x: Any, margin: int = 0, closed_left: bool = True) -> Any:
    """The interval of rising knots that holds each point, or the nearest one.

    `margin` intervals at each end are left out. There must be one besides.
    """
    found = count_before(knots, x, inclusive=closed_left) - 1
    return np.minimum(np.maximum(found, margin), len(knots) - 2 - margin)


def rows(a: Array, index: Any) -> Any:
    """`a[index]`, for indices that are sure to lie inside."""
    return take_inside(a, index)


def wrapped(x: Any, start: Any, stop: Any) -> Any:
    return start + (x - start) % (stop - start)


def nan_unless(is_inside: Any, values: Any) -> Any:
    return pick(widened(is_inside, np.ndim(values) - np.ndim(is_inside)), values, np.nan)


def in_place_of_axis(values: Any, rank: int, axis: Any) -> Array:
    """An array in which the first `rank` axes, those of the points, stand where `axis` was."""
    values, axis = np.asarray(values), operator.index(axis)
    if not (rank and axis):
        return values
    return values.transpose(
        (*range(rank, rank + axis), *range(rank), *range(rank + axis, values.ndim))
    )


def extrapolation(given: Any, default: Any) -> Any:
    """True, False or "periodic"."""
    found = default if given is None else given
    return found if isinstance(found, str) and found == "periodic" else bool(found)
