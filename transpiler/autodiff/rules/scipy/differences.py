"""The derivatives of `partial_derivative`: exact ones for distributions, else by differences."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from tostatic.transpiler.library.scipy.differences import partial_derivative
from ...core.context import Rule, Rules
from ..common import scale

_MOST_ARGUMENTS = 6


def chained(t: Any, y: Any, slope: Any) -> Any:
    """The tangent of the result `y` of an elementwise function, or of each of several results."""
    if isinstance(y, tuple):
        return tuple([chained(t, each, own) for each, own in zip(y, slope)])
    return scale(t, np.broadcast_to(slope, np.shape(y)))


def by_differences(path: str, positions: tuple[int, ...], *args: Any) -> Any:
    if any(np.iscomplexobj(arg) for arg in args):
        raise NotImplementedError
    return partial_derivative(path, positions, *args)


def _of_distribution(name: str, method: str, position: int, y: Any, x: Any, *shapes: Any) -> Any:
    """The density is the slope of the distribution function, and a quantile is its inverse."""
    family = getattr(scipy.stats, name)
    sign = -1 if method in ("sf", "logsf", "isf") else 1
    if method in ("cdf", "sf"):
        return sign * family.pdf(x, *shapes)
    if method in ("logcdf", "logsf"):
        return sign * np.exp(family.logpdf(x, *shapes) - y)
    inverted = f"stats.{name}.{'cdf' if method == 'ppf' else 'sf'}"
    moved = -by_differences(inverted, (position,), y, *shapes) if position else 1
    return sign * moved / family.pdf(y, *shapes)


def _rule(position: int) -> Rule:
    def push(t: Any, y: Any, path: str, positions: tuple[int, ...], *args: Any) -> Any:
        package, *names = path.split(".")
        if package == "stats" and not positions:
            is_cumulative = names[1] in ("cdf", "sf", "logcdf", "logsf")
            if names[1] in ("ppf", "isf") or (is_cumulative and position == 0):
                return chained(t, y, _of_distribution(names[0], names[1], position, y, *args))
        return chained(t, y, by_differences(path, (*positions, position), *args))

    return Rule(push)


RULES: dict[Callable[..., Any], Rules] = {
    partial_derivative: tuple(map(_rule, range(-2, _MOST_ARGUMENTS))),  # Two are constants.
}
