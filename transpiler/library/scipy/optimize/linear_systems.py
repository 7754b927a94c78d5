"""The linear solves of the implicit function theorem. Each gives NaN in the place of a failure."""

from typing import Any

import numpy as np
from scipy import linalg

from ...intrinsics import counted, known

_SHIFT, _MOST_GROWTH, _TOLERANCE = 1e-14, 1e10, 1e-11


def generic_vector(n: Any) -> Any:
    """One that is unlikely to be orthogonal to anything of interest."""
    return np.sin(np.arange(1.0, n + 1) ** 2)


def inverse_or_nan(matrix: Any) -> Any:
    """NaN if the matrix is singular to rounding, whatever the units of its rows and columns."""
    if known(len(matrix)) == 1:
        return np.where(matrix != 0, 1 / matrix, np.nan)
    is_regular = np.isfinite(matrix).all() and np.linalg.slogdet(matrix)[0] != 0
    inverse = np.linalg.inv(np.where(is_regular, matrix, np.eye(len(matrix))))
    is_regular = is_regular and np.abs(inverse.T * matrix).sum() < 1e13
    return inverse * (1.0 if is_regular else np.nan)


def symmetric_factors(matrix: Any) -> Any:
    """LU factors of a balanced copy, whose diagonal is shifted so that it may be singular."""
    is_finite, scales = np.isfinite(matrix).all(), np.ones(len(matrix))
    matrix = np.where(is_finite, matrix, np.eye(len(matrix)))
    for _ in counted(0, 6):
        largest = (np.abs(matrix) * scales).max(1) * scales
        scales /= np.sqrt(np.where(largest > 0, largest, 1.0))
    balanced = matrix * scales * scales[:, None] + _SHIFT * np.eye(len(matrix))
    return linalg.lu_factor(balanced, check_finite=False), scales * (1.0 if is_finite else np.nan)


def by_factors(factors: Any, b: Any) -> Any:
    """For a singular matrix it gives one of the solutions, if `b` is in its range."""
    lu, scales = factors
    found = linalg.lu_solve(lu, scales * b, check_finite=False)
    is_in_range = np.abs(found).max() <= _MOST_GROWTH * np.abs(scales * b).max()
    return scales * found * (1.0 if is_in_range else np.nan)


def by_conjugate_gradients(times: Any, b: Any) -> Any:
    """As `by_factors`, for a positive semidefinite matrix that is known by its products."""
    x, r, direction, squares = np.zeros(len(b)), b.copy(), b.copy(), b @ b
    enough, steps = _TOLERANCE**2 * squares, 0
    while squares > enough and steps < 20 * len(b):
        image = times(direction)
        step = squares / (direction @ image)
        x += step * direction
        r -= step * image
        squares, before, steps = r @ r, squares, steps + 1
        direction[:] = r + squares / before * direction
    return x * (1.0 if squares <= enough else np.nan)


def by_bicgstab(times: Any, b: Any) -> Any:
    """Van der Vorst's method, for any matrix. Each pass of the loop is half of an iteration."""
    x, r, direction, image = np.zeros(len(b)), b.copy(), b.copy(), np.zeros(len(b))
    shadow, enough, steps = generic_vector(len(b)), _TOLERANCE**2 * (b @ b), 0
    overlap, alpha = shadow @ r, np.float64(0)
    while r @ r > enough and steps < 20 * len(b):
        searched = (direction if steps % 2 == 0 else r).copy()
        product = times(searched)
        step = overlap / (shadow @ product) if steps % 2 == 0 else product @ r / (product @ product)
        x += step * searched
        r -= step * product
        if steps % 2 == 0:
            image[:], alpha = product, step
        else:
            overlap, before = shadow @ r, overlap
            direction[:] = r + overlap / before * alpha / step * (direction - step * image)
        steps += 1
    return x * (1.0 if r @ r <= enough else np.nan)
