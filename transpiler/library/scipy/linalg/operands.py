"""The arrays that SciPy would hand to LAPACK."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...declared import Result


def for_lapack(*given: Any) -> tuple[Array, ...]:
    """Arrays of one dtype. SciPy's functions differ in what they make of the narrow ones."""
    arrays = [np.asarray(each) for each in given]
    if any(a.dtype.itemsize < 4 or a.ndim == 0 for a in arrays):
        raise NotImplementedError
    dtype = np.result_type(*[a.dtype if a.dtype.kind in "fc" else np.float64 for a in arrays])
    return tuple([a.astype(dtype, copy=False) for a in arrays])


def one_matrix(a: Any) -> Array:
    """A stack is left to SciPy, which loops over it."""
    (matrix,) = for_lapack(a)
    if matrix.ndim != 2:
        raise NotImplementedError
    return matrix


def one_system(a: Any, b: Any) -> tuple[Array, ...]:
    """A matrix, and one or more right-hand sides."""
    matrix, sides = for_lapack(a, b)
    if matrix.ndim != 2 or sides.ndim > 2:
        raise NotImplementedError
    return matrix, sides


def checked(a: Array, check_finite: Any) -> Array:
    return np.asarray_chkfinite(a) if check_finite else a


def like(a: Array, order: str = "F") -> tuple[Result]:
    """One result with the dtype and the shape of `a`, by default in LAPACK's order."""
    return (Result(a.dtype, a.shape, order=order),)
