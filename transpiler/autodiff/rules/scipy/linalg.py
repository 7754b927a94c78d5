"""The derivatives of `scipy.linalg`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.library.arguments import Array, pick
from tostatic.transpiler.library.intrinsics import on_host
from ...core.context import NumPyCode, Rule, Rules
from ..common import product, scale, unless_idle
from ..matrix_rules import hermitian, pull_system


def _system(a: Array, b: Array) -> Array:
    """The matrix, with lengths that the recorder knows to be that of `b`."""
    if a.ndim != 2 or b.ndim > 2:
        raise NotImplementedError
    return a.reshape(len(b), len(b))


def _solve(
    a: Array, b: Array, lower: Any = False, *, assume_a: Any = None, check_finite: Any = True
) -> Array:
    a = _system(a, b)
    if assume_a in ("pos", "positive definite"):
        a = hermitian(a, not lower)
    elif assume_a not in (None, "gen", "general"):
        raise NotImplementedError
    return np.linalg.solve(a, b)


def _solve_as(trans: Any, a: Array, b: Array, lower: Any, unit_diagonal: Any) -> Array:
    """`solve_triangular`. A right-hand side of zeros gives zeros, even if the matrix has a NaN."""
    given = _system(a, b), b, trans, lower, unit_diagonal
    return unless_idle(on_host(linalg.solve_triangular, b.shape, *given, check_finite=False), b, 0)


def _triangle(a: Array, lower: Any, unit_diagonal: Any) -> Array:
    """The elements that `solve_triangular` reads, among zeros."""
    depth = np.arange(a.shape[0])[:, None] - np.arange(a.shape[1])
    return np.where((depth if lower else -depth) >= int(unit_diagonal), a, 0)


def _push_triangle(
    t: Array, y: Array, a: Array, b: Array, trans: Any, lower: Any, unit_diagonal: Any
) -> Array:
    t, x = _triangle(_system(t, b), lower, unit_diagonal), y.reshape(b.shape)
    if trans not in (0, "N"):
        t = (t.T if trans in (1, "T") else np.conj(t.T)).copy()
    moved = product(t, x) if b.ndim == 2 else np.sum(scale(t.astype(x.dtype), x), 1)
    return _solve_as(trans, a, -moved, lower, unit_diagonal)


def _push_sides(
    t: Array, y: Array, a: Array, b: Array, trans: Any, lower: Any, unit_diagonal: Any
) -> Array:
    return _solve_as(trans, a, t, lower, unit_diagonal)


def _solve_adjoint(
    g: Array, y: Array, a: Array, b: Array, trans: Any, lower: Any, unit_diagonal: Any
) -> Array:
    g = g.reshape(b.shape)
    if trans in (1, "T"):
        return np.conj(_solve_as(0, a, np.conj(g), lower, unit_diagonal))
    return _solve_as(2 if trans in (0, "N") else 0, a, g, lower, unit_diagonal)


def _pull_triangle(
    solved: Array, y: Array, a: Array, b: Array, trans: Any, lower: Any, unit_diagonal: Any
) -> Array:
    left, right = solved.reshape(b.shape), y.reshape(b.shape)
    if trans not in (0, "N"):
        left, right = (np.conj(right), np.conj(left)) if trans in (1, "T") else (right, left)
    return _triangle(pull_system(left, right, _system(a, b), b), lower, unit_diagonal)


def _triangular(rule: NumPyCode) -> NumPyCode:
    """Give a rule the signature of `solve_triangular`."""

    def with_defaults(
        derivative: Array,
        y: Array,
        a: Array,
        b: Array,
        trans: Any = 0,
        lower: Any = False,
        unit_diagonal: Any = False,
        *,
        check_finite: Any = True,
    ) -> Any:
        return rule(derivative, y, a, b, trans, lower, unit_diagonal)

    return with_defaults


_ADJOINT_SOLVE = _triangular(_solve_adjoint)


def _cholesky(a: Array, lower: Any = False, *, check_finite: Any = True) -> Array:
    return np.linalg.cholesky(a) if lower else np.linalg.cholesky(a, upper=True)


def _cho_solve(c_and_lower: Any, b: Array, *, check_finite: Any = True) -> Array:
    c, lower = _system(c_and_lower[0], b), c_and_lower[1]
    options = {"lower": lower, "check_finite": False}
    half = on_host(linalg.solve_triangular, b.shape, c, b, 0 if lower else 2, **options)
    return on_host(linalg.solve_triangular, b.shape, c, half, 2 if lower else 0, **options)


def _push_expm(t: Array, y: Array, A: Array) -> Array:
    """The corner of the exponential of a block matrix. The size of `t` must not slow that down."""
    n, size = A.shape[-1], np.max(np.abs(t), initial=0)
    size = pick(size > 0, size, 1)
    blocks = np.zeros((*A.shape[:-2], 2 * n, 2 * n), y.dtype)
    blocks[..., :n, :n] = blocks[..., n:, n:] = A
    blocks[..., :n, n:] = t / size
    return linalg.expm(blocks)[..., :n, n:] * size


RULES: dict[Callable[..., Any], Rules] = {
    linalg.inv: lambda a, *, check_finite=True: np.linalg.inv(a),
    linalg.det: lambda a, *, check_finite=True: np.linalg.det(a),
    linalg.solve: _solve,
    linalg.solve_triangular: (
        Rule(_triangular(_push_triangle), _triangular(_pull_triangle), common=_ADJOINT_SOLVE),
        Rule(
            _triangular(_push_sides),
            _triangular(lambda solved, y, a, b, *options: solved.reshape(b.shape)),
            common=_ADJOINT_SOLVE,
        ),
    ),
    linalg.cholesky: _cholesky,
    linalg.cho_factor: _cholesky,
    linalg.cho_solve: _cho_solve,
    linalg.expm: (
        Rule(_push_expm, lambda g, y, A: unless_idle(_push_expm(g, y, np.conj(A.mT)), g)),
    ),
}
