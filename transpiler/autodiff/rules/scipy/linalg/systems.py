"""The derivatives of dense systems and their factorisations. No rule factorises a matrix twice."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.intrinsics import axis_order, counted, on_host, pinned, take_inside
from ....core.context import NumPyCode, Rule, Rules
from ... import matrix_rules
from ...common import implicit_rule, product, scale, unless_idle, with_signature
from ...matrix_rules import conjugate_transpose as _h
from ...matrix_rules import hermitian, solve_like, unstacked

_NUMPY: Any = matrix_rules.RULES


def unchanged(derivative: Array, y: Array, *args: Any) -> Array:
    return derivative


def side_rule(solve: NumPyCode, solve_adjoint: NumPyCode) -> Rule:
    """The rule of a linear system by its right-hand side."""
    return Rule(solve, unchanged, common=solve_adjoint)


def system_rules(times: NumPyCode, solve: NumPyCode, solve_adjoint: NumPyCode) -> tuple[Rule, Rule]:
    """By the matrix and by the right-hand side. `times` multiplies `y` by the matrix's tangent."""
    by_matrix = implicit_rule(lambda t, y, *args: -times(t, y, *args), solve, solve_adjoint)
    return by_matrix, side_rule(solve, solve_adjoint)


def times(a: Array, x: Array) -> Array:
    """`product`, for a matrix and right-hand sides that may be one vector."""
    if x.ndim > 1:
        return product(a, x)
    a = a.astype(np.result_type(a, x), copy=False)
    return np.sum(scale(a.T, x[:, None]), 0) if axis_order(a) == (1, 0) else np.sum(scale(a, x), -1)


def _square(a: Array, b: Array) -> Array:
    """The matrix, with lengths that the recorder knows to be that of `b`."""
    if a.ndim != 2 or b.ndim > 2:
        raise NotImplementedError
    return a.reshape(len(b), len(b))


def _triangle(a: Array, lower: Any, unit_diagonal: Any = False) -> Array:
    """The elements that `solve_triangular` reads, among zeros. LAPACK's layout is kept."""
    if a.ndim == 2 and axis_order(a) == (1, 0):
        return _triangle(a.T, not lower, unit_diagonal).T
    depth = np.arange(a.shape[-2])[:, None] - np.arange(a.shape[-1])
    return np.where((depth if lower else -depth) >= int(unit_diagonal), a, 0)


def _outer(left: Array, right: Array) -> Array:
    """`left @ _h(right)` of vectors or of their columns, laid out as LAPACK's factors are."""
    left, right = (left[:, None], right[:, None]) if left.ndim == 1 else (left, right)
    return product(np.conj(right), left.T).T


def _sides(solved: Array, y: Array, trans: Any) -> tuple[Array, Array]:
    """The cotangent of a system's matrix is minus the `_outer` product of these."""
    if trans in (0, "N"):
        return solved, y
    return (np.conj(y), np.conj(solved)) if trans in (1, "T") else (y, solved)


def _as_assumed(a: Array, lower: Any, assume_a: Any, transposed: Any = False) -> Array:
    """The matrix that `solve` and `inv` see, which read only what its structure leaves open."""
    if assume_a in ("pos", "positive definite", "her", "hermitian"):
        a = hermitian(a, not lower)
    elif assume_a in ("sym", "symmetric"):
        a = _triangle(a, lower) + _triangle(a, lower, True).mT
    elif assume_a in ("lower triangular", "upper triangular"):
        a = _triangle(a, assume_a == "lower triangular")
    elif assume_a in ("diagonal", "tridiagonal"):
        width = int(assume_a == "tridiagonal")
        a = np.tril(np.triu(a, -width), width)
    elif assume_a not in (None, "gen", "general", "banded"):
        raise NotImplementedError
    return a.mT if transposed else a


def _solve_arguments(
    a: Array,
    b: Array,
    lower: Any = False,
    *,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Any:
    return a, b, lambda m: _as_assumed(m, lower, assume_a, transposed)


def _times_assumed(t: Array, y: Array, a: Array, b: Array, seen: NumPyCode) -> Array:
    return times(seen(t), y) if b.ndim > 1 or y.ndim == 1 else times(seen(t), y[..., None])[..., 0]


_BY_MATRIX, _BY_SIDES = system_rules(
    _times_assumed,
    lambda r, y, a, b, seen: solve_like(seen(a), r, b),
    lambda g, y, a, b, seen: solve_like(_h(seen(a)), g, b),
)
_SOLVE = _BY_MATRIX, _BY_SIDES._replace(pull=lambda solved, y, a, b, seen: unstacked(solved, b))


def _push_inv(
    t: Array,
    y: Array,
    a: Array,
    *,
    check_finite: Any = True,
    assume_a: Any = None,
    lower: Any = False,
) -> Array:
    y = y.reshape(a.shape)
    return -product(product(y, _as_assumed(t, lower, assume_a)), y)


def _divided(trans: Any, a: Array, b: Array, lower: Any, unit_diagonal: Any = False) -> Array:
    """`solve_triangular`. A right-hand side of zeros gives zeros, even if the matrix has a NaN."""
    given = _square(a, b), b, trans, lower, unit_diagonal
    return unless_idle(on_host(linalg.solve_triangular, b.shape, *given, check_finite=False), b, 0)


def _triangular_arguments(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    *,
    check_finite: Any = True,
) -> Any:
    return _square(a, b), b, trans, lower, unit_diagonal


def _solve_triangular(r: Array, y: Array, a: Array, b: Array, trans: Any, *shape: Any) -> Array:
    return _divided(trans, a, r, *shape)


def _push_triangle(t: Array, y: Array, a: Array, b: Array, trans: Any, *shape: Any) -> Array:
    t = _triangle(_square(t, b), *shape)
    if trans not in (0, "N"):
        t = (t.T if trans in (1, "T") else np.conj(t.T)).copy()
    return _divided(trans, a, -times(t, y.reshape(b.shape)), *shape)


def _triangular_adjoint(g: Array, y: Array, a: Array, b: Array, trans: Any, *shape: Any) -> Array:
    g = g.reshape(b.shape)
    if trans in (1, "T"):
        return np.conj(_divided(0, a, np.conj(g), *shape))
    return _divided(2 if trans in (0, "N") else 0, a, g, *shape)


def _pull_triangle(solved: Array, y: Array, a: Array, b: Array, trans: Any, *shape: Any) -> Array:
    left, right = _sides(solved.reshape(b.shape), y.reshape(b.shape), trans)
    return _triangle(_outer(-left, right), *shape)


_TRIANGULAR = (
    Rule(_push_triangle, _pull_triangle, common=_triangular_adjoint),
    side_rule(_solve_triangular, _triangular_adjoint),
)


def _cholesky_arguments(a: Array, lower: Any = False, *, check_finite: Any = True) -> Any:
    return a, not lower


def _of_cho_factor(rule: NumPyCode) -> NumPyCode:
    """The other triangle of the result is that of the matrix."""

    def apply(derivative: Array, y: Any, a: Array, upper: Any) -> Array:
        factor = _triangle(y[0].reshape(a.shape), not upper)
        return rule(derivative, factor, a, upper) + _triangle(derivative, upper, True)

    return apply


def _cho_solve_arguments(c_and_lower: Any, b: Array, *, check_finite: Any = True) -> Any:
    return _square(c_and_lower[0], b), c_and_lower[1]


def _cho_solve(r: Array, y: Array, c: Array, lower: Any) -> Array:
    return unless_idle(linalg.cho_solve((c, lower), r, check_finite=False), r, 0)


def _times_factors(t: Array, y: Array, c: Array, lower: Any) -> Array:
    moved, factor = _triangle(_square(t, y), lower), _triangle(c, lower)
    moved, factor = (moved, factor) if lower else (_h(moved), _h(factor))
    return times(moved, times(_h(factor), y)) + times(factor, times(_h(moved), y))


def _pull_factor(solved: Array, y: Array, c: Array, lower: Any) -> Array:
    if lower:
        upper = _h(_triangle(c, True))
        return _triangle(_outer(-solved, times(upper, y)) - _outer(y, times(upper, solved)), True)
    upper = _triangle(c, False)
    return _triangle(_outer(-times(upper, solved), y) - _outer(times(upper, y), solved), False)


_BY_FACTOR, _BY_SIDE = system_rules(_times_factors, _cho_solve, _cho_solve)


def _row_order(pivots: Array, rows: int) -> Array:
    """The rows of a matrix as `lu_factor` has them, after the swaps that `pivots` lists."""
    order = np.arange(rows)
    for k in counted(0, len(pivots)):
        order[k], order[pivots[k]] = order[pivots[k]], order[k]
    return order


def _moved_factors(t: Array, lu: Array) -> Array:
    """The tangent of the packed factors `lu`, from that of their product."""
    k = min(lu.shape[0], lu.shape[1])
    corner = lu[:k, :k].copy("F")
    unit_lower, upper = _triangle(corner, True, True) + np.eye(k, dtype=lu.dtype), np.triu(corner)
    rows = _divided(0, corner, t[:k], True, True)
    m = _divided(1, corner, rows[:, :k].T, False).T
    found = np.empty(lu.shape, lu.dtype)
    above, below = product(np.triu(m), upper), np.tril(m, -1)
    found[:k, :k] = np.tril(product(unit_lower, below), -1) + np.triu(above)
    if lu.shape[1] > k:
        found[:, k:] = rows[:, k:] - product(below, lu[:, k:])
    if lu.shape[0] > k:
        found[k:] = _divided(1, corner, (t[k:] - product(lu[k:], above)).T, False).T
    return found


def _push_lu_factor(t: Array, y: Any, a: Array, *, check_finite: Any = True) -> Array:
    if a.ndim != 2:
        raise NotImplementedError
    return _moved_factors(t[_row_order(y[1], len(a))], y[0].reshape(a.shape))


def _lu(
    a: Array, permute_l: Any = False, *, check_finite: Any = True, p_indices: Any = False
) -> Any:
    if a.ndim != 2:
        raise NotImplementedError
    (packed, pivots), k = linalg.lu_factor(a), min(a.shape[0], a.shape[1])
    lower = np.tril(packed[:, :k], -1) + np.eye(len(a), k, dtype=packed.dtype)
    if pinned(permute_l):
        return lower[np.argsort(_row_order(pivots, len(a)))], np.triu(packed[:k])
    factors = lower, np.triu(packed[:k])
    return factors if pinned(p_indices) else (np.zeros((len(a), len(a))), *factors)


def _lu_solve_arguments(
    lu_and_piv: Any, b: Array, trans: Any = 0, *, check_finite: Any = True
) -> Any:
    return _square(lu_and_piv[0], b), lu_and_piv[1], trans


def _lu_solve(r: Array, y: Array, lu: Array, pivots: Array, trans: Any) -> Array:
    return unless_idle(linalg.lu_solve((lu, pivots), r, trans, check_finite=False), r, 0)


def _lu_adjoint(g: Array, y: Array, lu: Array, pivots: Array, trans: Any) -> Array:
    if lu.dtype.kind != "c":
        return _lu_solve(g, y, lu, pivots, 0 if trans else 1)
    if trans == 1:
        return np.conj(_lu_solve(np.conj(g), y, lu, pivots, 0))
    return _lu_solve(g, y, lu, pivots, 0 if trans else 2)


def _times_lu(t: Array, y: Array, lu: Array, pivots: Array, trans: Any) -> Array:
    order, t = _row_order(pivots, len(y)), _square(t, y)
    lower, upper, moved_lower, moved_upper = (
        np.tril(lu, -1),
        np.triu(lu),
        np.tril(t, -1),
        np.triu(t),
    )
    if pinned(trans == 0):
        found, moved = np.empty(y.shape, y.dtype), times(moved_upper, y)
        found[order] = times(moved_lower, times(upper, y)) + moved + times(lower, moved)
        return found
    x = (np.conj(y) if pinned(trans == 2) else y)[order]
    found = times(moved_upper.T, x + times(lower.T, x)) + times(upper.T, times(moved_lower.T, x))
    return np.conj(found) if pinned(trans == 2) else found


def _pull_lu(solved: Array, y: Array, lu: Array, pivots: Array, trans: Any) -> Array:
    left, right = _sides(solved, y, trans)
    left = -take_inside(left, _row_order(pivots, len(y)))
    of_lower = _outer(left, times(_triangle(lu, False), right))
    of_upper = _outer(left + times(_h(_triangle(lu, True, True)), left), right)
    return _triangle(of_lower, True, True) + _triangle(of_upper, False)


_BY_LU, _BY_LU_SIDE = system_rules(_times_lu, _lu_solve, _lu_adjoint)
(_CHOLESKY,) = _NUMPY[np.linalg.cholesky]

RULES: dict[Callable[..., Any], Rules] = {
    linalg.solve: with_signature(_SOLVE, _solve_arguments),
    linalg.inv: (Rule(_push_inv),),
    linalg.det: with_signature(_NUMPY[np.linalg.det], lambda a, *, check_finite=True: (a,)),
    linalg.solve_triangular: with_signature(_TRIANGULAR, _triangular_arguments),
    linalg.cholesky: with_signature((_CHOLESKY,), _cholesky_arguments),
    linalg.cho_factor: with_signature(
        (Rule(_of_cho_factor(_CHOLESKY.push), _of_cho_factor(_CHOLESKY.pull)),), _cholesky_arguments
    ),
    linalg.cho_solve: with_signature(
        ((_BY_FACTOR._replace(pull=_pull_factor),), _BY_SIDE), _cho_solve_arguments
    ),
    linalg.lu_factor: (Rule(_push_lu_factor),),
    linalg.lu: _lu,
    linalg.lu_solve: with_signature(
        ((_BY_LU._replace(pull=_pull_lu),), _BY_LU_SIDE), _lu_solve_arguments
    ),
}
