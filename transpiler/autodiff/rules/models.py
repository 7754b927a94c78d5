"""NumPy functions whose usual recording has the right value, but somewhere the wrong derivative.

Code that will be differentiated keeps that value, and takes the derivatives from a model of the
function. The models are recorded like any user's code.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.library import DECOMPOSITIONS
from tostatic.transpiler.library.arguments import Array, as_values, pick
from tostatic.transpiler.record import calls, current, primitive
from tostatic.transpiler.record.symbols import SymArray, as_symbol, numeric
from ..core.marks import Surrogate
from ..core.templates import differentiations

_SINC_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(9)))


@primitive()
def _surrogate(value: Any, model: Any) -> Any:
    """`value`, with the derivatives of `model`, which has the same shape and dtype."""
    pair = [each if isinstance(each, SymArray) else as_symbol(each) for each in (value, model)]
    return numeric(current().one(Surrogate(), *(each.operand for each in pair)))


def _models(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Register `form(lowering, *arguments)` as the recording of a differentiated `function`."""

    def register(form: Any) -> Any:
        @primitive(function)
        def record(*args: Any, **kwargs: Any) -> Any:
            if not differentiations():
                raise NotImplementedError
            lowering = current().outside.wrap_constant(DECOMPOSITIONS[function])
            return calls.inline(form, lowering, *args, **kwargs)

        return form

    return register


@_models(np.sinc)
def _sinc(lowering: Any, x: Any) -> Any:
    """The derivatives of the quotient cancel near zero, so a series takes over there."""
    value, angle = lowering(x), np.pi * as_values(x)
    series, square = angle.dtype.type(0), angle * angle
    for coefficient in _SINC_SERIES:
        series = series * square + coefficient
    return _surrogate(value, pick(np.abs(angle) < 0.5, series, value))


def _by_minors(a: Array, n: int) -> Any:
    """The determinant as a polynomial in the entries."""
    minors: dict[tuple[int, ...], Any] = {(): 1.0}
    for row in range(n):
        for columns in _subsets(n, row + 1):
            total = 0.0
            for k, column in enumerate(columns):
                term = a[..., row, column] * minors[(*columns[:k], *columns[k + 1 :])]
                total = total - term if (row + k) % 2 else total + term
            minors[columns] = total
    return minors[tuple(range(n))]


@primitive()
def _subsets(n: int, size: int) -> Any:
    return tuple(itertools.combinations(range(n), size))


@_models(np.linalg.det)
def _det(lowering: Any, a: Any) -> Any:
    """Elimination skips a column of zeros, and so loses the derivatives by that column."""
    value = model = lowering(a)
    if np.any(value == 0):
        model = pick(
            value == 0, _by_minors(np.asarray(a), np.shape(a)[-1]).astype(value.dtype), value
        )
    return _surrogate(value, model)
