"""Linear systems, dense and banded, and the factorisations that solve them."""

import operator
from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, integer
from ...declared import Result, declared_call
from ...differentiation import derivative_order, detached, implicit
from ...intrinsics import on_host, pinned, require_equal, surely
from ..overwriting import discard, stored_in
from .operands import checked, for_lapack, like, one_matrix, one_system


def _keeps_factors(a: Array, b: Array, assume_a: Any) -> bool:
    """Whether a derivative would otherwise spend most of its time on a second factorisation."""
    if not derivative_order() or assume_a not in (None, "gen", "general"):
        return False
    if a.ndim != 2 or b.ndim > 2 or a.dtype.char not in "dD":
        return False
    return surely(len(a) == a.shape[1]) and surely(len(a) > 64) and surely(8 * b.size <= a.size)


def checked_factors(a: Array, check_finite: bool) -> Any:
    """A host function: `lu_factor`, with the errors and the warning of `solve`."""
    matrix = np.asarray_chkfinite(a) if check_finite else a
    getrf, gecon, lange = linalg.get_lapack_funcs(("getrf", "gecon", "lange"), (matrix,))
    factors, pivots, status = getrf(matrix)
    if status or not gecon(factors, lange("I", matrix.T))[0] > 1e-13:
        linalg.solve(matrix, matrix[0], check_finite=False)
    return factors, pivots


def _solved_by_factors(a: Array, b: Array, check_finite: Any) -> Array:
    require_equal(len(a), len(b), "the rows of a linear system")
    types = *like(a), Result(np.dtype(np.intc), (len(a),))
    factors = detached(declared_call(types, checked_factors, a, check_finite))
    x = linalg.lu_solve(factors, b, check_finite=check_finite).copy()
    return implicit(x, lambda x: a @ x - b, lambda r: linalg.lu_solve(factors, r, 0, False, False))


@decomposition(linalg.solve)
def solve(
    a: Any,
    b: Any,
    lower: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Array:
    matrix, sides = for_lapack(a, b)
    if matrix.ndim < 2:
        raise NotImplementedError
    shape = (*np.broadcast_shapes(matrix.shape[:-2], sides.shape[:-2]), *sides.shape[-2:])
    options = {"assume_a": assume_a, "transposed": pinned(transposed), "check_finite": check_finite}
    if _keeps_factors(matrix, sides, assume_a) and not pinned(transposed):
        x = _solved_by_factors(matrix, sides, check_finite)
    else:
        x = on_host(linalg.solve, shape, matrix, sides, pinned(lower), **options)
    discard(a, overwrite_a, x.dtype)
    discard(b, overwrite_b, x.dtype)
    return x


@decomposition(linalg.inv)
def inv(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Array:
    (matrix,) = for_lapack(a)
    inverse = on_host(linalg.inv, matrix.shape, matrix, check_finite=check_finite)
    discard(a, overwrite_a, inverse.dtype)
    return inverse


@decomposition(linalg.det)
def det(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    (matrix,) = for_lapack(a)
    if matrix.ndim < 2 or matrix.dtype.char not in "dD":
        raise NotImplementedError
    if not surely(matrix.shape[-1] == matrix.shape[-2]) or not surely(matrix.shape[-1] > 1):
        raise NotImplementedError  # SciPy has another error, and gives a view of a single element.
    found = np.linalg.det(checked(matrix, check_finite))
    discard(a.T if isinstance(a, np.ndarray) else a, overwrite_a, matrix.dtype)  # It takes C order.
    return found


@decomposition(linalg.solve_triangular)
def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Array:
    matrix, sides = one_system(a, b)
    given = matrix, sides, trans, lower, unit_diagonal
    (x,) = declared_call(like(sides), linalg.solve_triangular, *given, check_finite=check_finite)
    return stored_in(b, overwrite_b, x)


@decomposition(linalg.cholesky)
def cholesky(a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    (matrix,) = for_lapack(a)
    if matrix.ndim < 2 or (matrix.ndim > 2 and pinned(overwrite_a)):
        raise NotImplementedError
    given = matrix, pinned(lower)
    factor = on_host(linalg.cholesky, matrix.shape, *given, check_finite=check_finite)
    return stored_in(a, overwrite_a, factor)


@decomposition(linalg.cho_factor)
def cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    """The flag in the result is the caller's own, and so stays a constant."""
    matrix = one_matrix(a)
    given = matrix, pinned(lower)
    factor = on_host(linalg.cho_factor, matrix.shape, *given, check_finite=check_finite)[0]
    return stored_in(a, overwrite_a, factor), lower


@decomposition(linalg.cho_solve, function=linalg.cho_solve)
@decomposition(linalg.cho_solve_banded, function=linalg.cho_solve_banded)
def cho_solve(
    c_and_lower: Any,
    /,
    b: Any,
    overwrite_b: Any = False,
    check_finite: Any = True,
    *,
    function: Any,
) -> Array:
    factor, sides = one_system(c_and_lower[0], b)
    _, lower = c_and_lower
    (x,) = declared_call(like(sides), function, (factor, lower), sides, check_finite=check_finite)
    return stored_in(b, overwrite_b, x)


@decomposition(linalg.lu_factor)
def lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    matrix = one_matrix(a)
    results = *like(matrix), Result(np.dtype(np.intc), (min(matrix.shape),))
    factors, pivots = declared_call(results, linalg.lu_factor, matrix, check_finite=check_finite)
    return stored_in(a, overwrite_a, factors), pivots


@decomposition(linalg.lu_solve)
def lu_solve(
    lu_and_piv: Any, b: Any, trans: Any = 0, overwrite_b: Any = False, check_finite: Any = True
) -> Array:
    lu, pivots = lu_and_piv
    factors, sides = one_system(lu, b)
    given = (factors, np.asarray(pivots)), sides, operator.index(trans)
    (x,) = declared_call(like(sides), linalg.lu_solve, *given, check_finite=check_finite)
    return stored_in(b, overwrite_b, x)


@decomposition(linalg.solve_banded)
def solve_banded(
    l_and_u: Any,
    ab: Any,
    b: Any,
    overwrite_ab: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Array:
    below, above = l_and_u
    band, sides = one_system(ab, b)
    given = (integer(below), integer(above)), band, sides
    (x,) = declared_call(like(sides), linalg.solve_banded, *given, check_finite=check_finite)
    if pinned(overwrite_ab) and isinstance(ab, np.ndarray) and pinned(below == above == 1):
        for diagonal in (ab[0, 1:], ab[1], ab[2, :-1]):  # Any other band is copied.
            discard(diagonal, True, x.dtype)
    return stored_in(b, overwrite_b, x)


@decomposition(linalg.solveh_banded)
def solveh_banded(
    ab: Any,
    b: Any,
    overwrite_ab: Any = False,
    overwrite_b: Any = False,
    lower: Any = False,
    check_finite: Any = True,
) -> Array:
    band, sides = one_system(ab, b)
    options = {"lower": pinned(lower), "check_finite": check_finite}
    (x,) = declared_call(like(sides), linalg.solveh_banded, band, sides, **options)
    if pinned(overwrite_ab) and isinstance(ab, np.ndarray):
        diagonals = (ab[0], ab[1, :-1]) if pinned(lower) else (ab[1], ab[0, 1:])
        for part in diagonals if pinned(len(ab) == 2) else (ab,):
            discard(part, True, x.dtype)
    return stored_in(b, overwrite_b, x)


@decomposition(linalg.cholesky_banded)
def cholesky_banded(
    ab: Any, overwrite_ab: Any = False, lower: Any = False, check_finite: Any = True
) -> Array:
    band, options = one_matrix(ab), {"lower": pinned(lower), "check_finite": check_finite}
    (factor,) = declared_call(like(band), linalg.cholesky_banded, band, **options)
    return stored_in(ab, overwrite_ab, factor)


@decomposition(linalg.solve_toeplitz)
def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: Any = True) -> Array:
    c, r = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr, np.conj(c_or_cr))
    column, row, sides = for_lapack(c, r, b)
    if column.ndim > 1 or row.ndim > 1 or sides.ndim > 2:
        raise NotImplementedError
    return on_host(linalg.solve_toeplitz, sides.shape, (column, row), sides, check_finite)
