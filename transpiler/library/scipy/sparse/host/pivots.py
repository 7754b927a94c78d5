"""The diagonal of SuperLU's U, from which models take a log-determinant, and its derivatives.

With `Pr A Pc = L U`, a change `dB` of the left side changes the pivots by `u * diag(L^-1 dB U^-1)`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve_triangular

from . import multifrontal
from .factors import scipy_factors
from .patterns import coordinates

_BLOCK = 128  # So many columns of an inverse are held at a time.


def pivots(data: Any, pattern: Any, options: Any) -> Any:
    return scipy_factors(pattern, data, options).U.diagonal()


def permutations(data: Any, pattern: Any, options: Any) -> Any:
    factors = scipy_factors(pattern, data, options)
    return factors.perm_r.copy(), factors.perm_c.copy()


def _inverses(data: Any, pattern: Any, options: Any) -> Iterator[tuple[slice, Any, Any]]:
    """For some pivots at a time: their rows of L's inverse and columns of U's, at each slot."""
    factors, (rows, columns) = scipy_factors(pattern, data, options), coordinates(pattern)
    size, triangles = (
        factors.shape[0],
        [sparse.csr_array(each) for each in (factors.L.T, factors.U)],
    )
    for start in range(0, size, _BLOCK):
        units = np.eye(size, min(_BLOCK, size - start), -start, data.dtype)
        left, right = (spsolve_triangular(each, units, lower=False) for each in triangles)
        yield (
            slice(start, start + _BLOCK),
            left[factors.perm_r[rows]],
            right[factors.perm_c[columns]],
        )


def relative_changes(change: Any, data: Any, pattern: Any, options: Any) -> Any:
    """The derivatives of the pivots' logarithms, along a change of the values."""
    parts = [change @ (left * right) for _, left, right in _inverses(data, pattern, options)]
    return np.concatenate(parts).astype(data.dtype)


def weighted_slopes(weights: Any, data: Any, pattern: Any, options: Any) -> Any:
    """The transpose of that. Equal weights, as in a log-determinant, need the inverse alone."""
    own = np.allclose(weights, weights[0], 1e-13, 0) and multifrontal.factorise(pattern, data)
    if own and len(slopes := own.inverse_at_slots()) == len(data):
        return (weights[0] * slopes).astype(data.dtype)
    total = np.zeros_like(data)
    for part, left, right in _inverses(data, pattern, options):
        total += (left * right) @ weights[part]
    return total
