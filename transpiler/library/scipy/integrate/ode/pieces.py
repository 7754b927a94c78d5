"""Dense output: a solution as one polynomial for each step."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....arguments import Array
from ....intrinsics import counted

Basis: TypeAlias = tuple[tuple[float, float], ...]
"""The polynomials 1, f0, f0 f1, f0 f1 f2 and so on, by the pair `(a, b)` of each factor a + b x."""


def powers(degree: int) -> Basis:
    return ((0.0, 1.0),) * degree


ALTERNATING: Basis = (((0.0, 1.0), (1.0, -1.0)) * 4)[:7]
"""The basis of DOP853, whose factors are x and 1 - x in turn."""


class Piece(NamedTuple):
    """A polynomial in x = (t - origin) / width, with a row of coefficients for each of a basis."""

    origin: Any
    width: Any
    coefficients: Array


def piece_from(t: Any, h: Any, y: Array, rows: Array) -> Piece:
    """The piece for a step from `y` at `t`, with these further coefficients."""
    coefficients = np.empty((len(rows) + 1, len(y)), y.dtype)
    coefficients[0], coefficients[1:] = y, rows
    return Piece(t, h if h != 0 else np.float64(1), coefficients)


def value_at(basis: Basis, piece: Piece, t: Any) -> Array:
    x, rows = (t - piece.origin) / piece.width, piece.coefficients
    total = rows[len(basis)]
    for k, (a, b) in reversed(tuple(enumerate(basis))):
        total = rows[k] + (a + b * x) * total
    return total


class Piecewise(NamedTuple):
    """Pieces as arrays. Each serves up to one of `ends`, and the outer two beyond their steps."""

    basis: Basis
    direction: Any
    ends: Array
    origins: Array
    widths: Array
    coefficients: Array


def piece_at(solution: Piecewise, k: Any) -> Piece:
    return Piece(solution.origins[k], solution.widths[k], solution.coefficients[k])


def positions(solution: Piecewise, times: Any, side: Any = "left") -> Any:
    """Which piece serves each time. With the `side` "right", a step's end belongs to the next."""
    direction = solution.direction
    return np.searchsorted(direction * solution.ends[:-1], direction * times, side)


def values_at(solution: Piecewise, times: Array, side: Any = "left") -> Array:
    """A row for each of the times."""
    found = np.empty((len(times), solution.coefficients.shape[2]), solution.coefficients.dtype)
    chosen = positions(solution, times, side)
    for k in counted(0, len(times)):
        found[k] = value_at(solution.basis, piece_at(solution, chosen[k]), times[k])
    return found
