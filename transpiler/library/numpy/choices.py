"""A NumPy generator's `choice` with replacement, made of the simpler draws that it makes itself."""

from functools import cache
from typing import Any

import numpy as np

from .draws import as_float64


@cache
def _scratch(is_modern: bool) -> Any:
    return np.random.default_rng(0) if is_modern else np.random.RandomState(0)


def plain_draw(generator: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """The generator's own method, called from the program."""
    return getattr(generator, name)(*args, **kwargs)


def validate(is_modern: bool, a: Any, size: Any, p: Any) -> None:
    """Raise the error that NumPy has for these arguments, if any. It is called from the program."""
    _scratch(is_modern).choice(a, size, p=p)


def choice(
    generator: Any,
    a: Any,
    size: Any = None,
    replace: Any = True,
    p: Any = None,
    *rest: Any,
    **named: Any,
) -> Any:
    is_count = isinstance(a, int | np.integer)
    items = a if is_count else np.asarray(a)
    weights = None if p is None else as_float64(p)
    are_numbers = is_count or (items.ndim == 1 and items.dtype.kind in "biufc")
    is_flat = are_numbers and (weights is None or weights.ndim == 1)
    has_no_axes = isinstance(size, tuple | list) and len(size) == 0
    if rest or named or has_no_axes or not is_flat or replace is not True:
        return plain_draw(generator, "choice", a, size, replace, p, *rest, **named)

    count = int(a) if is_count else len(items)
    is_modern = isinstance(generator, np.random.Generator)
    if count <= 0 or not (weights is None or _are_probabilities(p, weights, count)):
        validate(is_modern, items, size, p if isinstance(p, np.ndarray) else weights)
    if weights is not None:
        ends = np.cumsum(weights)
        chosen = np.searchsorted(ends / ends[-1], generator.random(size), side="right")
    else:  # With no items, none are asked for.
        chosen = (generator.integers if is_modern else generator.randint)(0, max(count, 1), size)
    if not is_count:
        return items[chosen]
    return int(chosen) if size is None else chosen


def _are_probabilities(p: Any, weights: Any, count: int) -> Any:
    """A stricter test than NumPy's, so that the rounding of the sum does not matter."""
    tolerance = 1e-4 if isinstance(p, np.ndarray) and p.dtype == np.float32 else 1e-8
    return len(weights) == count and weights.min() >= 0 and abs(weights.sum() - 1) < tolerance
