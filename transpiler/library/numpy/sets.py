"""The distinct values of an array, which are read off its sorted form."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import as_vector
from ..intrinsics import put_inside, take_inside


@decomposition(np.unique)
def unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    """The sorts are those that NumPy uses, since they decide between 0.0 and -0.0."""
    flat = as_vector(ar)
    if flat.dtype.kind not in "biuf" or np.ndim(ar) == 0:
        raise NotImplementedError
    only_values = not (return_index or return_inverse or return_counts)
    if only_values and flat.dtype.kind in "iu" and flat.itemsize < 4:
        raise NotImplementedError  # These sort without vectors, and NumPy's hash table is quicker.
    if return_index or return_inverse:
        order = np.argsort(flat, kind="stable" if return_index else None)
        ordered = take_inside(flat, order)
    else:
        ordered = np.sort(flat)
    is_first = np.ones(len(flat), bool)
    is_first[1:] = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])  # NaNs count as one.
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


@decomposition(np.union1d)
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(np.concatenate((np.asarray(ar1), np.asarray(ar2)), None))
