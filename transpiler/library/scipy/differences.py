"""Derivatives for which there is no formula, by extrapolated differences with error control.

A program calls `partial_derivative` as a host call. Its own derivative is the same call with one
more position, so it serves to any order.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

_FIRST_STEP, _HALVINGS, _EXTRAPOLATIONS = 1 / 32, 30, 3
_WANTED, _ACCEPTED = 1e-10, 1e-7  # Relative errors of a first derivative.
_LOSS = 100  # Each further order may have so much more.


def partial_derivative(path: str, positions: tuple[int, ...], *args: Any) -> Any:
    """The derivative of the elementwise function `scipy.<path>` by the arguments at `positions`.

    With no positions, it is the function's value. It is NaN where the differences do not settle,
    as at a jump, at the edge of the domain, or by an argument that must be an integer.
    """
    import scipy

    function = operator.attrgetter(path)(scipy)
    if not positions:
        return function(*args)
    args = tuple(  # An integer that is held still, such as the order of a moment, stays one.
        arg if isinstance(arg, int) and i not in positions else np.asarray(arg, np.float64)
        for i, arg in enumerate(args)
    )
    for order, position in enumerate(positions):
        function = partial(_derivative, function, position, _LOSS**order)
    with np.errstate(all="ignore"):
        shape = np.broadcast_shapes(*map(np.shape, args))
        found = function(*args)
    return tuple(found) if found.ndim > len(shape) else found[()]


def _derivative(function: Callable[..., Any], position: int, loss: float, *args: Any) -> Any:
    """Richardson's method. Each element keeps its estimate with the least error."""

    def shifted(step: Any) -> Any:
        return np.asarray(function(*args[:position], args[position] + step, *args[position + 1 :]))

    centre, unit = shifted(0.0), np.maximum(np.abs(args[position]), 1.0)
    best, least = np.full(centre.shape, np.nan), np.full(centre.shape, np.inf)
    step, earlier = _FIRST_STEP * 2 ** np.floor(np.log2(unit)), list[Any]()
    for _ in range(_HALVINGS):
        above, below = shifted(step), shifted(-step)
        misses_peak = np.abs(above) + np.abs(below) < np.abs(centre) / 2
        row = [np.where(misses_peak, np.nan, (above - below) / (2 * step))]
        for level, coarser in enumerate(earlier[:_EXTRAPOLATIONS], 1):
            row.append(row[-1] + (row[-1] - coarser) / (4**level - 1))
        if len(earlier) > 1:
            size = np.abs(row[-1]) + np.abs(centre) / unit
            rounding = np.finfo(float).eps * np.abs(centre) / step
            error = (np.abs(row[-1] - earlier[-1]) + rounding) / np.maximum(size, 1e-300)
            best, least = np.where(error < least, row[-1], best), np.fmin(error, least)
            if np.all((least < _WANTED * loss) | ~np.isfinite(centre)):
                break
        step, earlier = step / 2, row
    return np.where(least < _ACCEPTED * loss, best, np.nan)
