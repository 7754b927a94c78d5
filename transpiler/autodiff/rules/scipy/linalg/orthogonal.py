"""The derivatives of orthogonal factors and of pseudo-inverses, at a rank that stays as it is."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.differentiation import derivative_order, detached
from tostatic.transpiler.library.intrinsics import pinned, surely
from ....core.context import Rule, Rules
from ... import matrix_rules
from ...common import product, scale, with_signature
from ...matrix_rules import conjugate_transpose as _h
from ...matrix_rules import hermitian, push_pinv, push_qr, require_negligible
from .functions import sylvester


def _svd_arguments(
    a: Array,
    full_matrices: Any = True,
    compute_uv: Any = True,
    *,
    check_finite: Any = True,
    lapack_driver: Any = "gesdd",
) -> Any:
    return a, full_matrices, compute_uv


def _push_qr(
    t: Array,
    y: Any,
    a: Array,
    *,
    lwork: Any = None,
    mode: Any = "full",
    pivoting: Any = False,
    check_finite: Any = True,
) -> Any:
    """One further column of a full `q` follows from the others. Several are LAPACK's choice."""
    if a.ndim != 2 or mode == "raw":
        raise NotImplementedError
    (m, n), k = a.shape, min(a.shape)
    if pinned(pivoting):
        t, a = t[:, y[-1].reshape(n)], a[:, y[-1].reshape(n)]
    q, r = linalg.qr(a, mode="economic") if mode == "r" else y[:2]
    moved_q, moved_r = push_qr(t, (q[:, :k], r[:k]), a)
    if mode == "economic" or surely(m <= n):
        return moved_r if mode == "r" else (moved_q, moved_r)
    moved_r = np.concatenate([moved_r, np.zeros((m - k, n), moved_r.dtype)])
    if mode == "r":
        return moved_r
    rest = -product(q[:, :k], product(_h(moved_q), q[:, k:]))
    is_fixed = m == k + 1 and a.dtype.kind != "c"
    return np.concatenate([moved_q, scale(rest, 1.0 if is_fixed else np.nan)], 1), moved_r


def _push_pinv(
    t: Array,
    y: Any,
    a: Array,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: Any = False,
    check_finite: Any = True,
) -> Array:
    if atol is not None:
        require_negligible(atol / np.linalg.norm(a))
    return push_pinv(t, y[0] if isinstance(y, tuple) else y, a, rtol)


def _push_pinvh(
    t: Array,
    y: Any,
    a: Array,
    atol: Any = None,
    rtol: Any = None,
    lower: Any = True,
    return_rank: Any = False,
    check_finite: Any = True,
) -> Array:
    return _push_pinv(hermitian(t, not lower), y, hermitian(a, not lower), atol=atol, rtol=rtol)


def _null_space_arguments(
    A: Array, rcond: Any = None, *, check_finite: Any = True, lapack_driver: Any = "gesdd"
) -> Any:
    if A.ndim != 2:
        raise NotImplementedError
    require_negligible(rcond)
    return (linalg.pinv(A, rtol=rcond),)


def _push_null_space(t: Array, y: Array, inverse: Array) -> Array:
    """A basis of several vectors is LAPACK's choice, which also turns within the space."""
    return scale(-product(inverse, product(t, y)), 1.0 if y.shape[1] == 1 else np.nan)


def _pull_null_space(g: Array, y: Array, inverse: Array) -> Array:
    """A result that is the same for every basis has a derivative all the same."""
    within, root = _h(y) @ g, float(np.finfo(y.dtype).eps) ** 0.5
    is_alike = np.linalg.norm(within - _h(within)) <= root * np.linalg.norm(g)
    return -product(product(_h(inverse), g), _h(y)) * (1.0 if is_alike else np.nan)


def _orth(A: Array, rcond: Any = None) -> Array:
    return linalg.svd(A, False)[0][:, : linalg.orth(detached(A), rcond).shape[-1]]


def _shared_out(skew: Array, stretch: Array) -> Array:
    """The solution of `stretch @ x + x @ stretch == skew`, for a Hermitian `stretch`."""
    if derivative_order():  # At a tie, the eigenvectors have no derivative.
        return sylvester(stretch, stretch, skew)
    values, vectors = np.linalg.eigh(stretch)
    values, vectors = values.reshape(len(skew)), vectors.reshape(skew.shape)
    sums = values[:, None] + values
    if skew.dtype.kind != "c":
        sums = np.where(np.eye(len(skew), dtype=bool), np.inf, sums)
    return vectors @ scale(_h(vectors) @ skew @ vectors, 1 / sums) @ _h(vectors)


def _moved_unitary(t: Array, u: Array, a: Array) -> Array:
    """For a matrix that is not wide. Unlike singular vectors, this factor is smooth at ties."""
    stretch, change = _h(u) @ a, product(_h(u), t)
    turn = _shared_out(change - _h(change), stretch)
    found = product(u, turn - _h(turn)) / 2
    if a.shape[0] > a.shape[1]:
        found = found + _h(np.linalg.solve(stretch, _h(t - product(u, change))))
    return found


def _push_polar(t: Array, y: Any, a: Array, side: Any = "right") -> Any:
    if np.ndim(a) != 2:
        raise NotImplementedError
    u, is_wide = y[0].reshape(a.shape), a.shape[0] < a.shape[1]
    moved = _h(_moved_unitary(_h(t), _h(u), _h(a))) if is_wide else _moved_unitary(t, u, a)
    if side == "right":
        return moved, product(_h(u), t) + product(_h(moved), a)
    return moved, product(t, _h(u)) + product(a, _h(moved))


def _procrustes_rule(by_first: bool) -> Rule:
    """The rotation is the unitary factor of `_h(A) @ B`, and the scale the trace of the other."""

    def push(t: Array, y: Any, A: Array, B: Array, check_finite: Any = True) -> Any:
        if A.ndim != 2 or B.ndim != 2:
            raise NotImplementedError
        both, change = _h(A) @ B, product(_h(t), B) if by_first else product(_h(A), t)
        rotation = y[0].reshape(both.shape)
        return _moved_unitary(change, rotation, both), np.sum(np.real(np.conj(rotation) * change))

    return Rule(push)


RULES: dict[Callable[..., Any], Rules] = {
    linalg.svd: with_signature(matrix_rules.RULES[np.linalg.svd], _svd_arguments),
    linalg.qr: (Rule(_push_qr),),
    linalg.pinv: (Rule(_push_pinv),),
    linalg.pinvh: (Rule(_push_pinvh),),
    linalg.null_space: with_signature(
        (Rule(_push_null_space, _pull_null_space),), _null_space_arguments
    ),
    linalg.orth: _orth,
    linalg.polar: (Rule(_push_polar),),
    linalg.orthogonal_procrustes: (_procrustes_rule(True), _procrustes_rule(False)),
}
