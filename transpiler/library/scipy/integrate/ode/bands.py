"""The linear algebra of implicit methods: LU factors of `shift * I - weight * J`.

The Jacobian `J` of a large system is mostly zeros. So its unknowns are put in an order that brings
the rest near the diagonal, and only that band is factorised. A dense matrix is the widest band.
"""

from typing import Any, NamedTuple

import numpy as np

from ....arguments import Array
from ....intrinsics import at_most, counted

_NEVER_REORDERED = 8


class Band(NamedTuple):
    """A matrix in the given `order`. Its entry (i, j) is `rows[i, j - i + lower]`."""

    order: Array
    lower: Any
    rows: Array


class Factors(NamedTuple):
    """Of Gaussian elimination with partial pivoting. The first axes number the shifts."""

    order: Array
    pivots: Array  # The row that each step swaps with its own.
    multipliers: Array  # Those of each step, for the rows below it.
    upper: Array  # Each row from its diagonal on, which holds the pivot's reciprocal.


def band_of(columns: Array) -> Band:
    """The matrix whose transpose is `columns`."""
    n = len(columns)
    order = np.arange(n) if at_most(n, _NEVER_REORDERED) else _breadth_first(columns != 0)
    place = np.empty(n, np.int64)
    place[order] = np.arange(n)
    offsets = np.where(columns != 0, place[:, None] - place, 0)
    lower, upper = int(-offsets.min()), int(offsets.max())
    rows = np.zeros((n, lower + 1 + upper), columns.dtype)
    for i in counted(0, n):
        for j in counted(max(i - lower, 0), min(i + upper + 1, n)):
            rows[i, j - i + lower] = columns[order[j], order[i]]
    return Band(order, lower, rows)


def _breadth_first(pattern: Array) -> Array:
    """The order of Cuthill and McKee, which starts at an unknown with the fewest neighbours."""
    n, linked = len(pattern), pattern | pattern.T
    degrees, order, count = linked.sum(axis=1), np.empty(n, np.int64), 0
    is_placed = np.zeros(n, bool)
    for head in counted(0, n):
        if head == count:
            order[count] = np.argmin(np.where(is_placed, n + 1, degrees))
            is_placed[order[count]], count = True, count + 1
        neighbours = linked[order[head]]
        for j in counted(0, n):
            if neighbours[j] and not is_placed[j]:
                order[count], is_placed[j], count = j, True, count + 1
    return order


def no_factors(dtype: Any) -> Factors:
    """What a solver holds until its first factorisation."""
    empty = np.empty((0, 0, 0), dtype)
    return Factors(np.empty(0, np.int64), np.empty((0, 0), np.int64), empty, empty)


def factorised(band: Band, shifts: Array, weight: Any = 1.0) -> Factors:
    (n, width), lower, dtype = band.rows.shape, band.lower, np.result_type(shifts, band.rows)
    pivots = np.empty((len(shifts), n), np.int64)
    multipliers = np.zeros((len(shifts), n, lower), dtype)
    upper = np.zeros((len(shifts), n, min(width, n)), dtype)
    for s in counted(0, len(shifts)):
        rows = np.zeros((n, width + lower), dtype)  # Swaps move entries to the right.
        rows[:, :width] = -weight * band.rows
        rows[:, lower] += shifts[s]
        _eliminate(rows, pivots[s], multipliers[s], upper[s])
    return Factors(band.order, pivots, multipliers, upper)


def _eliminate(rows: Array, pivots: Array, multipliers: Array, upper: Array) -> None:
    n, lower = multipliers.shape
    for k in counted(0, n):
        below, length = min(lower, n - 1 - k), min(upper.shape[1], n - k)
        best, largest = 0, np.float64(-1)
        for i in counted(0, below + 1):
            entry = rows[k + i, lower - i]
            if (size := np.abs(entry.real) + np.abs(entry.imag)) > largest:
                best, largest = i, size
        top, pivots[k] = upper[k], k + best
        for j in counted(0, length):
            top[j] = rows[k + best, lower - best + j]
            rows[k + best, lower - best + j] = rows[k, lower + j]
        top[0] = 1 / top[0]
        for i in counted(1, below + 1):
            multipliers[k, i - 1] = factor = rows[k + i, lower - i] * top[0]
            if factor != 0:
                rows[k + i, lower - i + 1 : lower - i + length] -= factor * top[1:length]


def solved(factors: Factors, s: Any, b: Array) -> Array:
    """The solution for the shift with the number `s`."""
    pivots, multipliers, upper = factors.pivots[s], factors.multipliers[s], factors.upper[s]
    x, n = b[factors.order].astype(upper.dtype), len(b)
    for k in counted(0, n):
        top = x[pivots[k]]
        x[pivots[k]] = x[k]
        x[k] = top
        for i in counted(1, min(multipliers.shape[1] + 1, n - k)):
            x[k + i] -= multipliers[k, i - 1] * top
    for back in counted(0, n):
        k = n - 1 - back
        total = x[k]
        for j in counted(1, min(upper.shape[1], n - k)):
            total -= upper[k, j] * x[k + j]
        x[k] = total * upper[k, 0]
    result = np.empty_like(x)
    result[factors.order] = x
    return result
