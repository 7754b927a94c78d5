"""Helpers for the rules of `eig`, `eigh` and `svd`, where values are equal or nearly so."""

from typing import Any

import numpy as np

from ..core.context import Decomposition
from .common import scale


def _gaps(values: Any) -> Any:
    return values[..., None, :] - values[..., :, None]


def _largest(values: Any) -> Any:
    return np.max(np.where(np.isinf(values), 0, np.abs(values)), -1, keepdims=True, initial=0)


def _rounding(values: Any) -> Any:
    """How far apart LAPACK may find values that are equal."""
    return 16 * float(np.finfo(values.dtype).eps) * _largest(values)


def resolution(values: Any) -> Any:
    """The gap below which a quotient by it is mostly rounding error."""
    return float(np.finfo(values.dtype).eps) ** 0.75 * _largest(values)


def _unresolved(values: Any) -> Any:
    others = ~np.eye(values.shape[-1], dtype=bool)
    return others & (np.abs(_gaps(values)) <= resolution(values)[..., None])


def over_gaps(m: Any, values: Any) -> Any:
    """Divide by the differences of the values. Tied ones give NaN, unless `m` is zero there."""
    inverses = np.where(np.eye(m.shape[-1], dtype=bool), 0, 1 / _gaps(values))
    return scale(m, np.where(_unresolved(values), np.nan, inverses))


def shared(slopes: Any, values: Any) -> Any:
    """Tied values share their slopes equally. Only the sum of those is free of LAPACK's choice."""
    tied = np.abs(_gaps(values)) <= _rounding(values)[..., None]
    return np.sum(np.where(tied, slopes[..., None, :], 0), -1) / np.sum(tied, -1, slopes.dtype)


def symmetric(g: Any, values: Any) -> Any:
    """The cotangents of the values, with NaN where the result tells tied ones apart.

    A smooth function's cotangents differ by no more than its curvature times the rounding.
    """
    values = values.reshape(g.shape)
    root, gaps = float(np.finfo(values.dtype).eps) ** 0.5, np.abs(_gaps(values))
    differ = np.abs(_gaps(g)) > root * _largest(g)[..., None] + gaps / root
    return np.where(np.any(differ & (gaps <= _rounding(values)[..., None]), -1), np.nan, g)


def even(g: Any, values: Any) -> Any:
    """`symmetric` for singular values, each of which is tied with its negative at zero."""
    both = symmetric(np.concatenate([g, -g], -1), np.concatenate([values, -values], -1))
    return both[..., : g.shape[-1]]


def _poison(vectors: Any, a: Any, values: Any, axis: int, singular: bool = False) -> Any:
    """Shaped like `vectors`, which `axis` numbers. In each tied one the slopes by `a` are NaN."""
    values = values.reshape((*a.shape[:-2], values.shape[-1]))
    found = np.zeros(vectors.shape)
    by_vector = np.swapaxes(found, axis, -1)
    tied = np.any(_unresolved(values), -1)
    if singular:  # A zero is tied with the null space of the longer side.
        tied = tied | (values <= resolution(values)) & (by_vector.shape[-2] > values.shape[-1])
    slopes = np.where(np.any(tied, -1, keepdims=True), np.nan, 0.0)
    poison = np.where(tied, np.sum(np.real(scale(a, slopes[..., None])), (-2, -1))[..., None], 0)
    by_vector[..., : tied.shape[-1]] = poison[..., None, :]
    return found


EIGEN = Decomposition(0, {1: -1}, _poison)
BOTH_SIDES = Decomposition(0, {1: -1, 2: -1}, _poison)
SINGULAR = Decomposition(1, {0: -1, 2: -2}, lambda u, a, s, axis: _poison(u, a, s, axis, True))
