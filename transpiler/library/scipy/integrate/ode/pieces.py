"""Dense output: a solution as one polynomial for each step."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....arguments import Array
from ....intrinsics import counted, position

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


def count_before(times: Array, t: Any, direction: Any, or_at: bool = False) -> int:
    """How many of the ordered `times` come before `t`. It is far less code than `searchsorted`."""
    low, high = 0, len(times)
    while low < high:
        middle = position(low + high) // 2
        ahead = direction * (t - times[middle])
        low, high = (middle + 1, high) if ahead > 0 or (or_at and ahead == 0) else (low, middle)
    return low


def piece_at(solution: Piecewise, t: Any, prefers_later: bool = False) -> Piece:
    k = count_before(solution.ends[:-1], t, solution.direction, prefers_later)
    return Piece(solution.origins[k], solution.widths[k], solution.coefficients[k])


def values_at(solution: Piecewise, times: Array, prefers_later: bool = False) -> Array:
    """A row for each of the times. Where two pieces meet, the earlier one serves by default."""
    found = np.empty((len(times), solution.coefficients.shape[2]), solution.coefficients.dtype)
    for k in counted(0, len(times)):
        found[k] = value_at(solution.basis, piece_at(solution, times[k], prefers_later), times[k])
    return found
