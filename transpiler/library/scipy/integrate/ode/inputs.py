"""The conversions, checks and messages that the solvers' interfaces share."""

import operator
import warnings
from typing import Any

import numpy as np

from ....arguments import Array
from ....intrinsics import assume, known, surely
from .stepper import EPSILON, Rates

_SMALL = 16  # A state up to this size gets a program for that size, whose loops are unrolled.
_LEAST_RTOL = 100 * EPSILON
_TOO_TIGHT = (
    "At least one element of `rtol` is too small. "
    f"Setting `rtol = np.maximum(rtol, {_LEAST_RTOL})`."
)


def as_state(y0: Any) -> Array:
    state = np.asarray(y0)
    assume(state.size > 0, "the system of equations is empty")
    if known(state.size) is None and surely(state.size <= _SMALL):
        operator.index(state.size)
    return state.astype(complex if state.dtype.kind == "c" else float, copy=False)


def sized_rates(function: Rates) -> Rates:
    """With the checks that SciPy's LSODA makes of each result."""

    def rates(t: Any, y: Array) -> Array:
        found = function(t, y)
        if found.ndim > 1:
            raise RuntimeError(
                f"The array returned by func must be one-dimensional, but got ndim={found.ndim}."
            )
        if found.size != len(y):
            raise RuntimeError(
                f"The size of the array returned by func ({found.size}) does not match "
                f"the size of y0 ({len(y)})."
            )
        return found.reshape(len(y))

    return rates


def message_for(code: Any, messages: tuple[tuple[int, str], ...]) -> str:
    for known_code, text in messages:
        if known_code == code:
            return text
    return ""


def real_number(value: Any) -> Any:
    if np.ndim(value) > 0 or np.iscomplexobj(value):
        raise NotImplementedError
    return np.float64(value)


def checked_tolerances(rtol: Any, atol: Any, n: int) -> tuple[Any, Any]:
    if isinstance(rtol, (list, tuple)):
        raise NotImplementedError  # SciPy fails to compare it.
    if np.ndim(rtol) == 0 and surely(rtol >= _LEAST_RTOL):
        rtol = np.float64(rtol)  # Unlike a maximum, this can still decide a guard.
    else:
        if np.any(rtol < _LEAST_RTOL):
            warnings.warn(_TOO_TIGHT, stacklevel=2)
        rtol = np.maximum(rtol, _LEAST_RTOL)
    if np.ndim(atol) > 1 or (np.ndim(atol) == 1 and len(atol) != n):
        raise ValueError("`atol` has wrong shape.")
    atol = np.asarray(atol, float) if np.ndim(atol) else real_number(atol)
    if np.any(atol < 0):
        raise ValueError("`atol` must be positive.")
    return rtol, atol
