"""How library code steers its own differentiation. Each function holds to any order.

A solver's value comes from its iterations, and its derivatives from a *model*: other code with the
same value. The primitives are in `autodiff/frontend/library_primitives.py`; the bodies here serve
code that is not differentiated.
"""

from collections.abc import Callable
from typing import Any

import numpy as np


def derivative_order() -> int:
    """How many differentiations the code being recorded will undergo."""
    return 0


def varies(value: Any) -> Any:
    """Whether a number or an array may have a derivative. It is a run-time value until then."""
    return False


def detached(value: Any) -> Any:
    """A constant for every differentiation. The floats in tuples, lists and dicts are copied."""
    return value


def held_constant(function: Callable[..., Any], *args: Any) -> Any:
    """`detached(function(*args))`, for a solver's iterations. Solvers inside it need no models."""
    return function(*args)


def with_derivatives(value: Any, model: Any) -> Any:
    """`value`, differentiated as `model` is. Both are numbers, arrays of one shape, or tuples."""
    return value


def without_effects(function: Callable[..., Any], *args: Any) -> Any:
    """A call that the plain program does not make: it stores, writes and prints nothing.

    Like `along`, it is only for code that is differentiated.
    """
    raise NotImplementedError


def along(function: Callable[[Any], Any], x: Any, direction: Any) -> Any:
    """`function(x)` and its derivative along `direction`, by forward mode and without effects."""
    raise NotImplementedError


def gradient_of(function: Callable[[Any], Any], x: Any) -> Any:
    """The gradient of a real number by `x`, by reverse mode and without effects."""
    raise NotImplementedError


def sensitivity(function: Callable[[Any], Any], x: Any, direction: Any = None) -> Any:
    """`function(x)`, and its derivative as `x` moves along `direction`, and as each differentiated
    float that it closes over changes by some fraction.

    That shows how smooth its derivatives are, without knowing which of them will be asked for.
    """
    raise NotImplementedError


def switches(function: Callable[[Any, Any], Any], t: Any, y: Any, with_kinks: bool) -> Any:
    """A vector of numbers that change sign where `function(t, y)` may jump; None if it cannot.

    There is one for each comparison, sign or rounding that is made of `y`, or of a differentiated
    float that the function closes over. `with_kinks`, `abs` and `maximum` count too.
    """
    raise NotImplementedError


def modelled(value: Any, make_model: Callable[[], Any]) -> Any:
    """`with_derivatives`, for a model that is only made under differentiation, without effects."""
    if not derivative_order():
        return value
    return with_derivatives(value, without_effects(make_model))


def slope_of(function: Callable[[Any], Any], x: Any) -> Any:
    """The derivative of a function of one number, or of an elementwise one."""
    return along(function, x, np.ones_like(x) if isinstance(x, np.ndarray) else 1.0)[1]


def jacobian_of(function: Callable[[Any], Any], x: Any) -> Any:
    """The derivatives of an array by the real vector `x`, along a new last axis.

    One sweep carries all the columns. Like `along`, it is only for code that is differentiated.
    """
    raise NotImplementedError


def implicit(
    x: Any, residual: Callable[[Any], Any], solve: Callable[[Any], Any] | None = None
) -> Any:
    """The root `x` of `residual`, with the derivatives of the implicit function theorem.

    They are by all that `residual` closes over, and the way in which `x` was found plays no part.
    `solve(r)` divides by the residual's Jacobian at `x`. It must be linear, with `detached`
    coefficients. By default `x` is a number or a real vector, and that Jacobian is dense.
    """
    order = derivative_order()
    if not order:
        return x
    x = detached(x)

    def model() -> Any:
        """Each Newton step with a fixed Jacobian makes one more order of derivatives right."""
        divide, root = _newton_solver(residual, x) if solve is None else solve, x
        for _ in (None,) * order:
            root = with_derivatives(x, root - divide(residual(root)))
        return root

    return without_effects(model)


def _newton_solver(residual: Callable[[Any], Any], x: Any) -> Callable[[Any], Any]:
    if np.ndim(x) == 0:
        slope = held_constant(slope_of, residual, x)
        return lambda r: r / np.where(slope != 0, slope, np.nan)[()]
    matrix = held_constant(jacobian_of, residual, x)
    return lambda r: np.linalg.solve(matrix, r)
