"""The implicit function theorem, for the results of solvers that may have failed.

A derivative is NaN where the result is no solution, or where the solution is not unique.
"""

from typing import Any

import numpy as np

from ...arguments import pick
from ...differentiation import along, derivative_order, held_constant, implicit, modelled
from ...intrinsics import counted, known

REACH = 1e-2
"""The relative error beyond which a result is no solution, even if its solver is content."""


def scalar_root(x: Any, residual: Any, converged: Any, reach: Any) -> Any:
    """A root of a function of one number, or one for each element of an elementwise function.

    It counts as one if the solver has `converged`, and Newton's step is within `reach`.
    """
    if not derivative_order():
        return x

    def inverse_slope() -> Any:
        value, slope = along(residual, x, np.ones_like(x) if np.ndim(x) else 1.0)
        is_root = converged & (slope != 0) & (np.abs(value) <= reach * np.abs(slope))
        return pick(is_root, np.divide(1, slope), np.nan)

    factor = held_constant(inverse_slope)
    return implicit(x, residual, lambda r: factor * r)


def elementwise_root(x: Any, residual: Any, reach: Any) -> Any:
    """Roots that were sought one by one, as if no element of `residual` depended on another root.

    A second direction tests that. Where it fails, the derivatives are NaN.
    """
    if not derivative_order():
        return x

    def is_elementwise() -> Any:
        direction = 2 + np.sin(np.arange(x.size)).reshape(x.shape)
        slopes = np.empty((2, *x.shape))
        for k in counted(0, 2):
            slopes[k] = along(residual, x, direction**k)[1] / direction**k
        return np.abs(slopes[0] - slopes[1]) <= 1e-9 * np.abs(slopes[0])

    return scalar_root(x, residual, held_constant(is_elementwise), reach)


def extent(x: Any, start: Any) -> Any:
    """A length against which the error of a solution is judged."""
    return np.abs(x).max() + np.abs(x - start).max() + 1e-9


def is_solution(step: Any, size: Any, converged: Any, reach: Any) -> Any:
    """Whether Newton's step from a solver's result is small against its `extent`.

    Solvers report a failure when asked for more digits than there are, so a tiny step will do.
    """
    return np.abs(step).max() <= (reach if converged else 1e-6) * size


def vector_root(x: Any, residual: Any, converged: Any, reach: Any, start: Any) -> Any:
    """A root of as many equations as the array `x` has elements."""
    if not derivative_order():
        return x

    def inverse_jacobian() -> Any:
        value, matrix = value_and_jacobian(
            lambda flat: np.ravel(residual(flat.reshape(x.shape))), x.ravel(), x.size
        )
        inverse = inverse_or_nan(matrix)
        is_root = is_solution(inverse @ value, extent(x, start), converged, reach)
        return inverse * (1.0 if is_root else np.nan)

    inverse = held_constant(inverse_jacobian)
    return implicit(x, residual, lambda r: (inverse @ np.ravel(r)).reshape(x.shape))


def value_and_jacobian(function: Any, x: Any, count: Any) -> Any:
    """Of a function from a vector to `count` numbers, which is recorded only once."""
    value, columns = np.empty(count), np.empty((len(x), count))
    for k in counted(0, len(x)):
        value[:], columns[k] = along(function, x, (np.arange(len(x)) == k).astype(x.dtype))
    return value, columns.T


def inverse_or_nan(matrix: Any) -> Any:
    """NaN if the matrix is singular to rounding, whatever the units of its rows and columns."""
    if known(len(matrix)) == 1:
        return np.where(matrix != 0, 1 / matrix, np.nan)
    is_regular = np.isfinite(matrix).all() and np.linalg.slogdet(matrix)[0] != 0
    inverse = np.linalg.inv(np.where(is_regular, matrix, np.eye(len(matrix))))
    is_regular = is_regular and np.abs(inverse.T * matrix).sum() < 1e13
    return inverse * (1.0 if is_regular else np.nan)


def unknown_slopes(value: Any, solution: Any, is_unknown: Any = True) -> Any:
    """A by-product of a solver. Its derivative is NaN, and not a silent zero."""
    return modelled(value, lambda: value + (np.nan if is_unknown else 0.0) * np.sum(solution))
