"""NumPy functions whose usual recording has the right value, but somewhere the wrong derivative.

Code that will be differentiated keeps that value, and takes the derivatives from a model of the
function. The models are recorded like any user's code.
"""

import math
from typing import Any

import numpy as np

from tostatic.transpiler.library.arguments import Array, as_values, pick
from tostatic.transpiler.library.differentiation import with_derivatives
from .intrinsics import subsets, when_differentiated

_SINC_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(9)))


@when_differentiated(np.sinc)
def _sinc(decomposition: Any, x: Any) -> Any:
    """The derivatives of the quotient cancel near zero, so a series takes over there."""
    value, angle = decomposition(x), np.pi * as_values(x)
    series, square = angle.dtype.type(0), angle * angle
    for coefficient in _SINC_SERIES:
        series = series * square + coefficient
    return with_derivatives(value, pick(np.abs(angle) < 0.5, series, value))


def _by_minors(a: Array, n: int) -> Any:
    """The determinant as a polynomial in the entries."""
    minors: dict[tuple[int, ...], Any] = {(): 1.0}
    for row in range(n):
        for columns in subsets(n, row + 1):
            total = 0.0
            for k, column in enumerate(columns):
                term = a[..., row, column] * minors[(*columns[:k], *columns[k + 1 :])]
                total = total - term if (row + k) % 2 else total + term
            minors[columns] = total
    return minors[tuple(range(n))]


@when_differentiated(np.linalg.det)
def _det(decomposition: Any, a: Any) -> Any:
    """Elimination skips a column of zeros, and so loses the derivatives by that column."""
    value = model = decomposition(a)
    if np.any(value == 0):
        is_singular, polynomial = value == 0, _by_minors(np.asarray(a), np.shape(a)[-1])
        model = pick(is_singular, polynomial.astype(value.dtype), value)
    return with_derivatives(value, model)
