"""Arrays as sets: their distinct values, which are read off the sorted form, and membership."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_vector
from ..axes import in_c_order
from ..intrinsics import guarded, put_inside, take_inside
from .searching import count_before

_FEW = 24  # With no more values on one side, it is quickest to compare all pairs.
_TABLE_BYTES = 8  # For each value, the most that a look-up table of integers may take.
_ALL, _COUNTS, _INVERSE = (
    type(f([0])) for f in (np.unique_all, np.unique_counts, np.unique_inverse)
)


def _numbers(a: Any) -> Array:
    """NumPy takes a set, for one, as a single object."""
    if not (isinstance(a, (np.ndarray, list, tuple, range)) or np.isscalar(a)):
        raise NotImplementedError
    a = np.asarray(a)
    if a.dtype.kind not in "biuf":
        raise NotImplementedError
    return a


@decomposition(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The sorts are those that NumPy uses, since they decide between 0.0 and -0.0."""
    flat = as_vector(ar)
    if flat.dtype.kind not in "biuf" or np.ndim(ar) == 0:
        raise NotImplementedError
    only_values = not (return_index or return_inverse or return_counts)
    if only_values and flat.dtype.kind in "iu" and flat.itemsize == 2:
        raise NotImplementedError  # These sort without vectors, and NumPy's hash table is quicker.
    if return_index or return_inverse:
        order = np.argsort(flat, kind="stable" if return_index else None)
        ordered = take_inside(flat, order)
    else:
        ordered = np.sort(flat)
    is_first = np.ones(len(flat), bool)
    differs = ordered[1:] != ordered[:-1]
    is_first[1:] = differs & ~np.isnan(ordered[:-1]) if equal_nan else differs
    starts = np.flatnonzero(is_first)
    results = [take_inside(ordered, starts)]
    if return_index:
        results.append(take_inside(order, starts))
    if return_inverse:
        inverse = np.empty(len(flat), np.intp)
        put_inside(inverse, (order,), np.cumsum(is_first) - 1)
        results.append(inverse.reshape(np.shape(ar)))
    if return_counts:
        results.append(np.diff(starts, append=len(flat)))
    return results[0] if only_values else tuple(results)


@decomposition(np.unique_all)
def unique_all(x: Any) -> Any:
    return _ALL(*unique(x, True, True, True, equal_nan=False))


@decomposition(np.unique_counts)
def unique_counts(x: Any) -> Any:
    return _COUNTS(*unique(x, return_counts=True, equal_nan=False))


@decomposition(np.unique_inverse)
def unique_inverse(x: Any) -> Any:
    return _INVERSE(*unique(x, return_inverse=True, equal_nan=False))


@decomposition(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.concatenate((np.asarray(ar1), np.asarray(ar2)), None))


def _merged(ar1: Any, ar2: Any, assume_unique: bool) -> Array:
    """The distinct values of both, in order. Those that they share come twice."""
    parts = [_numbers(each) for each in (ar1, ar2)]
    return np.sort(np.concatenate([a if assume_unique else np.unique(a) for a in parts], None))


@decomposition(np.intersect1d)
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    merged = _merged(ar1, ar2, assume_unique)
    return merged[:-1][merged[1:] == merged[:-1]]


@decomposition(np.setxor1d)
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Array:
    if assume_unique and not np.ndim(ar1) == np.ndim(ar2) == 1:
        raise NotImplementedError  # Older releases of NumPy do not flatten these.
    merged = _merged(ar1, ar2, assume_unique)
    is_boundary = np.ones(len(merged) + 1, bool)
    is_boundary[1 : len(merged)] = merged[1:] != merged[:-1]
    return merged[is_boundary[1:] & is_boundary[:-1]]


@decomposition(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any) -> Array:
    distinct = np.unique(_numbers(ar1))
    return distinct[isin(distinct, ar2, invert=True)]


@decomposition(np.isin)
def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Array:
    values, members = _numbers(element), as_vector(_numbers(test_elements))
    dtype = np.result_type(values.dtype, members.dtype)
    is_long = values.dtype.kind in "iu" and (values.itemsize == 8 or members.dtype == np.uint64)
    if is_long and dtype.kind == "f":
        raise NotImplementedError  # If they round as floats, NumPy's answer depends on its method.
    values, members = values.astype(dtype, copy=False), members.astype(dtype, copy=False)
    if values.ndim == 0 or guarded(len(members) <= _FEW) or guarded(values.size <= _FEW):
        found = np.any(values[..., None] == members, -1)
    else:
        found = _looked_up(values.ravel(), members).reshape(values.shape)
    return in_c_order(np.asarray(~found if invert else found))


def _looked_up(values: Array, members: Array) -> Array:
    """Which values are among the members: by a table if they are close integers, else by search."""
    if members.dtype.kind != "f":
        low = np.min(members).astype(np.uint64)  # These differences may wrap.
        span = np.subtract(np.max(members).astype(np.uint64), low)
        if span <= _TABLE_BYTES * (len(values) + len(members)):
            table = np.zeros(int(span) + 2, bool)  # The last entry is for all values outside.
            put_inside(table, ((members.astype(np.uint64) - low).astype(np.intp),), True)
            offsets = np.minimum(values.astype(np.uint64) - low, span + 1)
            return take_inside(table, offsets.astype(np.intp))
    ordered = np.sort(members)
    return take_inside(ordered, count_before(ordered[:-1], values, inclusive=False)) == values
