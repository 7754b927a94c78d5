"""The derivatives of banded and Toeplitz systems. No rule forms a dense matrix.

A band is stored as `solve_banded` has it: the element `i, j` is in the column `j` and the row
`above + i - j`, where `above` counts the diagonals over the main one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.axes import oriented
from tostatic.transpiler.library.intrinsics import counted, pinned
from tostatic.transpiler.library.scipy.linalg.constructors import toeplitz_product
from ....core.context import Rule, Rules
from ...common import implicit_rule, scale, unless_idle, with_signature
from .systems import side_rule, system_rules


def _diagonal(offset: int, n: int) -> tuple[slice, slice]:
    """The rows and the columns of the diagonal that lies `offset` below the main one."""
    top, left = max(offset, 0), max(-offset, 0)
    length = max(n - top - left, 0)
    return slice(top, top + length), slice(left, left + length)


def band_times(band: Array, above: int, x: Array) -> Array:
    found = np.zeros(x.shape, np.result_type(band, x))
    for k in range(len(band)):
        rows, columns = _diagonal(k - above, len(x))
        found[rows] += scale(oriented(band[k, columns], 0, x.ndim), x[columns])
    return found


def _adjoint_band(band: Array, above: int) -> Array:
    """The band of the conjugate transpose."""
    found = np.zeros(band.shape, band.dtype)
    for k in range(len(band)):
        rows, columns = _diagonal(k - above, band.shape[1])
        found[len(band) - 1 - k, rows] = np.conj(band[k, columns])
    return found


def hermitian_band(half: Array, lower: Any) -> Array:
    """The whole band, from the half that LAPACK reads."""
    width = len(half) - 1
    found = np.zeros((2 * width + 1, half.shape[1]), half.dtype)
    if pinned(lower):
        found[:width], found[width + 1 :] = _adjoint_band(half[1:], -1), half[1:]
    else:
        found[:width], found[width + 1 :] = half[:-1], _adjoint_band(half[:-1], width)
    found[width] = np.real(half[0 if pinned(lower) else width])
    return found


def _sized(band: Array, b: Array) -> Array:
    """The band, with a length that the recorder knows to be that of `b`."""
    if band.ndim != 2 or b.ndim > 2:
        raise NotImplementedError
    return band.reshape(len(band), len(b))


def _banded_arguments(l_and_u: Any, ab: Array, b: Array, *, check_finite: Any = True) -> Any:
    return _sized(ab, b), l_and_u[0], l_and_u[1]


def _solve(r: Array, y: Array, band: Array, below: int, above: int) -> Array:
    return unless_idle(linalg.solve_banded((below, above), band, r, check_finite=False), r, 0)


def _solve_adjoint(g: Array, y: Array, band: Array, below: int, above: int) -> Array:
    return _solve(g, y, _adjoint_band(band, above), above, below)


_BANDED = system_rules(
    lambda t, y, band, below, above: band_times(_sized(t, y), above, y), _solve, _solve_adjoint
)


def _hermitian_arguments(
    ab: Array, b: Array, *, lower: Any = False, check_finite: Any = True
) -> Any:
    return _sized(ab, b), lower


def _solve_hermitian(r: Array, y: Array, half: Array, lower: Any) -> Array:
    return unless_idle(linalg.solveh_banded(half, r, lower=lower, check_finite=False), r, 0)


_HERMITIAN = system_rules(
    lambda t, y, half, lower: band_times(hermitian_band(_sized(t, y), lower), len(t) - 1, y),
    _solve_hermitian,
    _solve_hermitian,
)


def _cholesky_banded(ab: Array, *, lower: Any = False, check_finite: Any = True) -> Array:
    """The elimination itself, column by column. The band's unused corner stays as it is."""
    if ab.ndim != 2:
        raise NotImplementedError
    width, n = len(ab) - 1, ab.shape[1]
    factor = ab.copy() if pinned(lower) else _adjoint_band(ab, width)
    for j in counted(0, n):
        reach, root = min(width, n - 1 - j), np.sqrt(np.real(factor[0, j]))
        factor[0, j] = root
        for i in counted(1, reach + 1):
            factor[i, j] /= root
        for i in counted(1, reach + 1):
            for k in counted(i, reach + 1):
                factor[k - i, j + i] -= factor[k, j] * np.conj(factor[i, j])
    is_corner = np.arange(width + 1)[:, None] + np.arange(n) < width
    return factor if pinned(lower) else np.where(is_corner, ab, _adjoint_band(factor, 0))


def _factored_arguments(cb_and_lower: Any, b: Array, *, check_finite: Any = True) -> Any:
    return _sized(cb_and_lower[0], b), cb_and_lower[1]


def _solve_factored(r: Array, y: Array, factor: Array, lower: Any) -> Array:
    return unless_idle(linalg.cho_solve_banded((factor, lower), r, check_finite=False), r, 0)


def _times_factors(t: Array, y: Array, factor: Array, lower: Any) -> Array:
    """The matrix is a lower band times an upper one, its adjoint."""
    width, t = len(factor) - 1, _sized(t, y)
    own = 0 if pinned(lower) else width
    pairs = (t, factor), (_adjoint_band(t, own), _adjoint_band(factor, own))
    (moved_left, left), (moved_right, right) = pairs if pinned(lower) else pairs[::-1]
    first = band_times(moved_left, 0, band_times(right, width, y))
    return first + band_times(left, 0, band_times(moved_right, width, y))


_BY_FACTOR, _BY_SIDE = system_rules(_times_factors, _solve_factored, _solve_factored)


def _toeplitz_arguments(c_or_cr: Any, b: Array, check_finite: Any = True) -> Any:
    if not isinstance(c_or_cr, tuple) or b.ndim > 2:
        raise NotImplementedError
    return c_or_cr[0].reshape(len(b)), c_or_cr[1].reshape(len(b))


def _solve_toeplitz(r: Array, y: Array, column: Array, row: Array) -> Array:
    return unless_idle(linalg.solve_toeplitz((column, row), r, False), r, 0)


def _toeplitz_adjoint(g: Array, y: Array, column: Array, row: Array) -> Array:
    """Reversing the rows and the columns transposes such a matrix."""
    return np.conj(_solve_toeplitz(np.conj(g[::-1]), y, column, row)[::-1])


def _toeplitz_rule(is_column: bool) -> Rule:
    def change(t: Array, y: Array, column: Array, row: Array) -> Array:
        t, zeros = t.reshape(len(y)), np.zeros_like(row)
        return -(toeplitz_product(t, zeros, y) if is_column else toeplitz_product(zeros, t, y))

    return implicit_rule(change, _solve_toeplitz, _toeplitz_adjoint)


_TOEPLITZ = (
    (_toeplitz_rule(True), _toeplitz_rule(False)),
    side_rule(_solve_toeplitz, _toeplitz_adjoint),
)


def _matmul_toeplitz(c_or_cr: Any, x: Any, check_finite: Any = False, workers: Any = None) -> Array:
    c, r = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr, np.conj(c_or_cr))
    if np.ndim(c) != 1 or np.ndim(r) != 1 or np.ndim(x) > 2:
        raise NotImplementedError
    return toeplitz_product(np.asarray(c), np.asarray(r), np.asarray(x))


def _solve_circulant(c: Any, b: Any) -> Array:
    if np.ndim(c) != 1 or np.ndim(b) > 2:
        raise NotImplementedError
    return np.fft.ifft(np.fft.fft(np.asarray(b).T) / np.fft.fft(c)).T


RULES: dict[Callable[..., Any], Rules] = {
    linalg.solve_banded: with_signature(((), *_BANDED), _banded_arguments),
    linalg.solveh_banded: with_signature(_HERMITIAN, _hermitian_arguments),
    linalg.cholesky_banded: _cholesky_banded,
    linalg.cho_solve_banded: with_signature(((_BY_FACTOR,), _BY_SIDE), _factored_arguments),
    linalg.solve_toeplitz: with_signature(_TOEPLITZ, _toeplitz_arguments),
    linalg.matmul_toeplitz: _matmul_toeplitz,
    linalg.solve_circulant: _solve_circulant,
}
