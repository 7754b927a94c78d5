"""What the slopes of special functions share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tostatic.transpiler.library.arguments import as_values
from tostatic.transpiler.library.differentiation import derivative_order, detached
from ....core.context import NumPyCode
from ...intrinsics import named_slope

Slopes: TypeAlias = dict[Any, tuple[NumPyCode | None, ...]]

# These balance truncation against rounding, at about 1e-12 for four points and 1e-10 for two.
_STEP, _LAST_STEP = 2e-3, 3e-5


def zero(y: Any, *args: Any) -> Any:
    return 0.0


def in_double(value: Any) -> Any:
    return as_values(value, np.result_type(value, np.float64))


def quotient(like: Any, a: Any, b: Any) -> Any:
    """`a / b`, which is zero wherever `a` is, in the shape and dtype of `like`."""
    a, b = np.broadcast_to(a, like.shape), np.broadcast_to(b, like.shape)
    return named_slope("quotient", np.ones_like(like), a, b)


def series(x: Any, coefficients: tuple[float, ...]) -> Any:
    """The polynomial with these coefficients, from the constant one up."""
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def central_difference(function: Callable[[Any], Any], a: Any, rate: Any) -> Any:
    """The slope of a function whose k-th derivative is within `rate ** k` of it.

    This serves the orders and shape parameters, by which SciPy has no derivatives. It takes four
    points if the result will be differentiated again, and else two.
    """
    a, unit = in_double(a), detached(1 / in_double(rate))
    if not derivative_order():
        above, below = a + _LAST_STEP * unit, a - _LAST_STEP * unit
        return (function(above) - function(below)) / (above - below)
    step = _STEP * unit
    near = function(a + step) - function(a - step)
    far = function(a + 2 * step) - function(a - 2 * step)
    return (8 * near - far) / (12 * step)


def log_distance(ratio: Any) -> Any:
    """`abs(log(ratio))`, the rate at which `ratio ** a` changes with `a`, but always finite."""
    return np.fmin(np.abs(np.log(ratio)), 100.0)
