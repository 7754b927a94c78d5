"""Products with a matrix in compressed lines. The native back end has a fast path for each."""

from typing import Any

import numpy as np


def _times(a: Any, b: Any, is_derivative: bool) -> Any:
    """In a derivative, zero times NaN or infinity is zero."""
    with np.errstate(all="ignore"):
        return np.where((a == 0) | (b == 0), 0, a * b) if is_derivative else a * b


def _entries(indices: Any, starts: Any) -> tuple[Any, Any, slice]:
    lines, used = np.repeat(np.arange(len(starts) - 1), np.diff(starts)), slice(*starts[[0, -1]])
    return lines, indices[used], used


def product(
    data: Any, x: Any, indices: Any, starts: Any, height: int, by_rows: bool, is_derivative: bool
) -> Any:
    """The matrix, which has so many rows, times a vector or a matrix."""
    lines, others, used = _entries(indices, starts)
    rows, columns = (lines, others) if by_rows else (others, lines)
    result, values = np.zeros((height, *x.shape[1:]), x.dtype), data[used]
    with np.errstate(all="ignore"):
        np.add.at(result, rows, _times(x[columns].T, values, is_derivative).T)
    return result


def sample(major: Any, minor: Any, indices: Any, starts: Any) -> Any:
    """`major @ minor.T` at the entries of the pattern, for the derivative by their values."""
    (lines, others, used), result = _entries(indices, starts), np.zeros(len(indices), major.dtype)
    terms = _times(major[lines], minor[others], True)
    result[used] = terms if terms.ndim == 1 else terms.sum(1)
    return result
