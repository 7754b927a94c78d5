"""The implicit function theorem, for the results of solvers that may have failed.

A derivative is NaN where the result is no solution, or where the solution is not unique.
"""

from typing import Any

import numpy as np

from ...arguments import pick
from ...differentiation import (
    along,
    derivative_order,
    detached,
    gradient_of,
    held_constant,
    implicit,
    modelled,
    without_effects,
)
from ...intrinsics import counted, surely
from ...linear_maps import through
from .linear_systems import by_bicgstab, inverse_or_nan

REACH = 1e-2
"""The relative error beyond which a result is no solution, even if its solver is content."""

_MOST_DENSE = 800  # The Jacobian of more unknowns is not formed.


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

    def equations(flat: Any) -> Any:
        return np.ravel(residual(flat.reshape(x.shape)))

    fixed, size = detached(x).ravel(), detached(extent(x, start))
    if surely(x.size > _MOST_DENSE):
        divide = _without_matrix(equations, fixed, size, converged, reach)
    else:
        divide = _by_inverse(equations, fixed, size, converged, reach)
    return implicit(x, residual, lambda r: divide(np.ravel(r)).reshape(x.shape))


def _by_inverse(equations: Any, x: Any, *judging: Any) -> Any:
    def checked_inverse() -> Any:
        value, matrix = value_and_jacobian(equations, x, len(x))
        inverse = inverse_or_nan(matrix)
        return inverse * (1.0 if is_solution(inverse @ value, *judging) else np.nan)

    inverse = held_constant(checked_inverse)
    return lambda r: inverse @ r


def _without_matrix(equations: Any, x: Any, *judging: Any) -> Any:
    def forward(b: Any) -> Any:
        return by_bicgstab(lambda v: along(equations, x, v)[1], b)

    def backward(b: Any) -> Any:
        return by_bicgstab(lambda v: gradient_of(lambda x: (equations(x) * v).sum(), x), b)

    step = held_constant(lambda: forward(without_effects(equations, x)))
    factor = 1.0 if is_solution(step, *judging) else np.nan
    return lambda r: through(
        lambda t: held_constant(forward, t) * factor,
        lambda g: held_constant(backward, g) * factor,
        r,
    )


def value_and_jacobian(function: Any, x: Any, count: Any) -> Any:
    """Of a function from a vector to `count` numbers, which is recorded only once."""
    value, columns = np.empty(count), np.empty((len(x), count))
    for k in counted(0, len(x)):
        value[:], columns[k] = along(function, x, (np.arange(len(x)) == k).astype(x.dtype))
    return value, columns.T


def unknown_slopes(value: Any, solution: Any, is_unknown: Any = True) -> Any:
    """A by-product of a solver. Its derivative is NaN, and not a silent zero."""
    return modelled(value, lambda: value + (np.nan if is_unknown else 0.0) * np.sum(solution))
