"""The derivatives of `matmul` and of `np.linalg`. See `Rule` for the arguments."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.program.eigenpairs import complex_eig, complex_eigvals
from tostatic.program.scaled_matmul import scaled_matmul
from tostatic.transpiler.library.arguments import Array
from tostatic.transpiler.library.axes import some_axes
from tostatic.transpiler.library.intrinsics import counted, on_host, pinned, surely
from tostatic.transpiler.library.numpy.eigenvalues import eigenpairs
from ..core.context import Rule, Rules
from .common import product, scale, unless_idle
from .intrinsics import transposed
from .spectra import EIGEN, SINGULAR, even, over_gaps, resolution, shared, symmetric

_NEGLIGIBLE = 1e-5
"""Singular values that a cut-off up to this one drops are taken to be zero."""

_BLOCK = 32
"""The columns of a Cholesky factor that the reverse sweep takes at a time."""


def conjugate_transpose(a: Array) -> Array:
    return np.conj(transposed(a)) if a.dtype.kind == "c" else transposed(a)


_h = conjugate_transpose


def _sized(x: Array, a: Array, *lengths: int) -> Array:
    """Reshape a result of a call on `a` to the lengths that it has, so the recorder knows them."""
    return x.reshape((*a.shape[:-2], *lengths))


def _per_matrix(numbers: Any) -> Array:
    return np.asarray(numbers)[..., None, None]


def unstacked(g: Array, like: Array) -> Array:
    """Sum over the axes along which the stack of matrices `like` was repeated."""
    if g.ndim > like.ndim:
        g = g.sum(axis=tuple(range(g.ndim - like.ndim)))
    for axis in range(like.ndim - 2):
        if like.shape[axis] != g.shape[axis]:
            g = g.sum(axis=axis, keepdims=True)
    return g


def _solve(a: Array, b: Array) -> Array:
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *b.shape[-2:])
    return on_host(np.linalg.solve, shape, a, b)


def _solve_columns(a: Array, b: Array) -> Array:
    """A right-hand side of zeros gives zeros, even if the matrix has a NaN."""
    return unless_idle(_solve(a, b), b, -2)


def _columns(x: Array, b: Array) -> Array:
    return x[..., None] if b.ndim == 1 else x


def solve_like(a: Array, x: Array, b: Array) -> Array:
    """Solve for right-hand sides that are vectors if `b` is one."""
    found = _solve_columns(a, _columns(x, b))
    return found[..., 0] if b.ndim == 1 else found


def _push_solve(t: Array, y: Array, a: Array, b: Array) -> Array:
    found = -_solve_columns(a, product(t, _columns(y, b)))
    return found[..., 0] if b.ndim == 1 else found


def _solve_adjoint(g: Array, y: Array, a: Array, b: Array) -> Array:
    return solve_like(_h(a), g, b)


def pull_system(solved: Array, y: Array, a: Array, b: Array) -> Array:
    """The cotangent of the matrix of a linear system, from the solution of the adjoint system."""
    return unstacked(product(-_columns(solved, b), _h(_columns(y, b))), a)


def _push_logdet(t: Array, a: Array) -> Any:
    return np.trace(_solve(a, t), axis1=-2, axis2=-1)


def _pull_logdet(g: Any, a: Array) -> Array:
    g = _per_matrix(g)
    return unless_idle(g * _h(on_host(np.linalg.inv, a.shape, a)), g)


def _cofactors(y: Any, a: Array) -> Array:
    """The slopes of the determinant `y`. An SVD gives them where that is zero or out of range."""
    info, size = np.finfo(a.dtype), np.abs(_per_matrix(y))
    if not np.any((size < info.tiny) | (size > info.max)):
        return _per_matrix(y) * np.swapaxes(on_host(np.linalg.inv, a.shape, a), -1, -2)
    finite = np.all(np.isfinite(a), (-2, -1), keepdims=True)
    u, s, v = _singular(np.linalg.svd(np.where(finite, a, 0)), a, False)
    others = np.prod(np.where(np.eye(a.shape[-1], dtype=bool), 1, s[..., None, :]), -1)
    turn = _per_matrix(np.linalg.det(u @ _h(v)))
    return np.where(finite, turn * np.conj(u * others[..., None, :]) @ v.mT, np.nan)


def _push_slogdet(t: Array, y: Any, a: Array) -> Any:
    change = _push_logdet(t, a)
    return (change - np.real(change)) * y[0], np.real(change)


def _pull_slogdet(g: Any, y: Any, a: Array) -> Array:
    turn = g[0] * np.conj(y[0])
    return _pull_logdet(g[1] + turn - np.real(turn), a)


def _lower(a: Array) -> Array:
    """The lower triangle, with half of the diagonal."""
    return np.tril(a) - np.triu(np.tril(a)) / 2


def hermitian(a: Array, upper: bool) -> Array:
    """The matrix that LAPACK sees, which reads one triangle only."""
    half = _lower(_h(a) if upper else a)
    return half + _h(half)


def pull_hermitian(g: Array, upper: bool) -> Array:
    half = _lower(g + _h(g))
    return _h(half) if upper else half


def _push_cholesky(t: Array, y: Array, a: Array, upper: bool = False) -> Array:
    factor = _h(y) if upper else y
    found = factor @ _lower(_solve(factor, _h(_solve(factor, hermitian(t, upper)))))
    return _h(found) if upper else found


def _pull_block(g: Array, factor: Array) -> Array:
    """The cotangent of the lower triangle that `cholesky` read, from that of its factor."""
    middle = _lower(_h(factor) @ g)
    return pull_hermitian(_solve(_h(factor), _h(_solve(_h(factor), middle))), False)


def _pull_by_blocks(g: Array, factor: Array) -> Array:
    """Reverses a factorisation by columns of blocks, for a tenth of the work of `_pull_block`."""

    def times(a: Array, b: Array) -> Array:
        return on_host(np.matmul, (*a.shape[:-1], b.shape[-1]), a, b)

    found, count = np.array(np.tril(g), order="C"), (g.shape[-1] + _BLOCK - 1) // _BLOCK
    for k in counted(0, count):
        start = (count - 1 - k) * _BLOCK
        before, own, after = slice(start), slice(start, start + _BLOCK), slice(start + _BLOCK, None)
        row, block = factor[..., own, before], factor[..., own, own]
        column = _h(_solve(_h(block), _h(found[..., after, own])))
        moved = times(_h(column), factor[..., after, own])
        corner = _pull_block(found[..., own, own] - moved, block)
        found[..., after, own], found[..., own, own] = column, corner
        found[..., after, before] -= times(column, row)
        moved = times(_h(column), factor[..., after, before])
        found[..., own, before] -= moved + times(corner + _h(corner), row)
    return found


def _pull_cholesky(g: Array, y: Array, a: Array, upper: bool = False) -> Array:
    pull = _pull_block if surely(y.shape[-1] <= _BLOCK) else _pull_by_blocks
    return unless_idle(_h(pull(_h(g), _h(y))) if upper else pull(g, y), g)


def _diagonals(m: Array) -> Array:
    return np.diagonal(m, 0, -2, -1)


def _imaginary_diagonal(m: Array) -> Array:
    return np.triu(np.tril(m - np.real(m)))


def _eigen(y: Any, a: Array) -> tuple[Array, Array]:
    return _sized(y[0], a, a.shape[-1]), y[1].reshape(a.shape)


def _push_eigh(t: Array, y: Any, a: Array, UPLO: Any = "L") -> Any:
    values, vectors = _eigen(y, a)
    m = _h(vectors) @ hermitian(t, UPLO in "Uu") @ vectors
    return shared(np.real(_diagonals(m)), values), vectors @ over_gaps(m, values)


def _pull_eigh(g: Any, y: Any, a: Array, UPLO: Any = "L") -> Array:
    values, vectors = _eigen(y, a)
    turned = vectors @ over_gaps(_h(vectors) @ g[1], values)
    found = (vectors * g[0][..., None, :] + turned) @ _h(vectors)
    used = (g[0][..., None, :] != 0) | (g[1] != 0)
    return pull_hermitian(unless_idle(found, used), UPLO in "Uu")


def _pull_eigvalsh(g: Array, y: Array, a: Array, UPLO: Any = "L") -> Array:
    vectors = _eigen(np.linalg.eigh(a, UPLO), a)[1]
    found = (vectors * g[..., None, :]) @ _h(vectors)
    return pull_hermitian(unless_idle(found, g[..., None, :]), UPLO in "Uu")


def _push_eigvalsh(t: Array, y: Array, a: Array, UPLO: Any = "L") -> Array:
    values, vectors = _eigen(np.linalg.eigh(a, UPLO), a)
    moved = hermitian(t, UPLO in "Uu") @ vectors
    return shared(np.real(np.sum(np.conj(vectors) * moved, axis=-2)), values)


def _in_eigenbasis(t: Array, vectors: Array) -> Array:
    """The rows of a defective eigenvalue, whose vectors are nearly parallel, are NaN."""
    left = on_host(np.linalg.inv, vectors.shape, vectors)
    limit = float(np.finfo(vectors.dtype).eps) ** -0.75
    defective = np.max(np.abs(left), -1, keepdims=True, initial=0) > limit
    return scale(left @ t @ vectors, np.where(defective, np.nan, 1.0))


def normalised(moved: Array, vectors: Array) -> Array:
    """Each vector keeps its unit length, and its largest element stays real, as in LAPACK."""
    stretch = np.real(np.sum(np.conj(vectors) * moved, -2, keepdims=True))
    largest = np.argmax(np.abs(vectors), -2, keepdims=True)
    turn = np.take_along_axis(moved, largest, -2) / np.take_along_axis(vectors, largest, -2)
    return moved - vectors * (stretch + turn - np.real(turn))


def _push_eig(t: Array, y: Any, a: Array) -> Any:
    values, vectors = _eigen(y, a)
    m = _in_eigenbasis(t, vectors)
    return shared(_diagonals(m), values), normalised(vectors @ over_gaps(m, values), vectors)


def _push_eigvals(t: Array, y: Array, a: Array) -> Array:
    """`eig` may find the values in another order."""
    values, vectors = eigenpairs(a)
    nearest = np.argmin(np.abs(y[..., :, None] - values[..., None, :]), -1)
    return np.take_along_axis(shared(_diagonals(_in_eigenbasis(t, vectors)), values), nearest, -1)


def push_qr(t: Array, y: Any, a: Array, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "r"):
        raise NotImplementedError
    q, r = np.linalg.qr(a) if mode == "r" else y
    k = min(a.shape[-2], a.shape[-1])
    q, r = _sized(q, a, a.shape[-2], k), _sized(r, a, k, a.shape[-1])
    moved = _h(_solve(_h(r[..., :k]), _h(t[..., :k])))
    m = _h(q) @ moved
    turn = np.tril(m, -1) - _h(np.tril(m, -1)) + _imaginary_diagonal(m)
    change = np.triu(_h(q) @ t - turn @ r)
    return change if mode == "r" else (q @ (turn - m) + moved, change)


def _singular(y: Any, a: Array, full: Any) -> Any:
    """The factors of an SVD, with the last one transposed."""
    rows, columns = a.shape[-2:]
    k = min(rows, columns)
    u = _sized(y[0], a, rows, rows if full else k)
    vh = _sized(y[2], a, columns if full else k, columns)
    return u, _sized(y[1], a, k), _h(vh)


def _push_svdvals(t: Array, y: Any, a: Array) -> Array:
    u, s, v = _singular(np.linalg.svd(a, full_matrices=False), a, False)
    return shared(np.real(np.sum(np.conj(u) * (t @ v), axis=-2)), s)


def _admit_svd(g: Any, y: Any) -> Any:
    return (g[0], even(g[1], y[1]), g[2]) if isinstance(y, tuple) else even(g, y)


def _admit_eigen(g: Any, y: Any) -> Any:
    return symmetric(g[0], y[0]), g[1]


def _inverses(s: Array) -> Array:
    """As a row. A singular value that is lost in rounding has none."""
    return np.where(s <= resolution(s), np.nan, 1 / s)[..., None, :]


def _push_singular_vectors(whole: Array, moved: Array, turn: Array, s: Array) -> Array:
    """The vectors of one side turn among themselves, and `moved / s` leads out of their span.

    One further column of `whole` follows from them. Several are LAPACK's arbitrary choice.
    """
    k = s.shape[-1]
    vectors, found = whole[..., :k], np.zeros(whole.shape, whole.dtype)
    found[..., :k] = vectors @ turn
    if whole.shape[-2] > k:
        outward = scale(moved - vectors @ (_h(vectors) @ moved), _inverses(s))
        found[..., :k] += outward
        rest = -vectors @ (_h(outward) @ whole[..., k:])
        found[..., k:] = scale(rest, 1.0 if whole.shape[-1] == k + 1 else np.nan)
    return found


def _push_svd(t: Array, y: Any, a: Array, full_matrices: Any = True, compute_uv: Any = True) -> Any:
    if not isinstance(y, tuple):
        return _push_svdvals(t, y, a)
    u, s, v = _singular(y, a, full_matrices)
    k, row = s.shape[-1], s[..., None, :]
    left, right = t @ v[..., :k], _h(t) @ u[..., :k]
    m = _h(u[..., :k]) @ left
    over_sums = np.where(np.eye(k, dtype=bool), 0, 1 / (row + row.mT))
    together, apart = over_gaps(m + _h(m), s) / 2, scale(m - _h(m), over_sums) / 2
    turn_u, turn_v = together + apart, together - apart
    if m.dtype.kind == "c":
        turn_u = turn_u + scale(_imaginary_diagonal(m), _inverses(s))
    return (
        _push_singular_vectors(u, left, turn_u, s),
        shared(np.real(_diagonals(m)), s),
        _h(_push_singular_vectors(v, right, turn_v, s)),
    )


def require_negligible(rcond: Any) -> None:
    if rcond is not None and rcond > _NEGLIGIBLE:
        raise ValueError(f"an `rcond` above {_NEGLIGIBLE} has no derivative; truncate an `svd`")


def push_pinv(t: Array, y: Array, a: Array, rcond: Any = None) -> Array:
    """For a rank that stays as it is."""
    require_negligible(rcond)
    y = y.reshape(_h(a).shape)
    left, right = y @ _h(y) @ _h(t), _h(t) @ _h(y) @ y
    return left + right - (y @ t + left @ a) @ y - y @ a @ right


def least_squares(a: Array, rcond: Any) -> Array:
    """The matrix by which `lstsq` multiplies its right-hand side."""
    require_negligible(rcond)
    eps = float(np.finfo(np.float64).eps)
    cutoff = eps * max(a.shape) if rcond is None else max(rcond, eps)
    return on_host(np.linalg.pinv, a.T.shape, a, cutoff)


def _push_residuals(t: Array, y: Any, a: Array, b: Array) -> Array:
    """There are none unless the system is overdetermined."""
    missed = b - a @ y[0].reshape((a.shape[1], *b.shape[1:]))
    return 2 * np.real(np.sum(np.conj(_columns(missed, b)) * _columns(t, b), 0))[: len(y[1])]


def _push_lstsq(t: Array, y: Any, a: Array, b: Array, rcond: Any = None) -> Any:
    p, x = least_squares(a, rcond), y[0].reshape((a.shape[1], *b.shape[1:]))
    free = _h(t) @ (_h(p) @ x)
    change = free + p @ (_h(p) @ (_h(t) @ (b - a @ x)) - t @ x - a @ free)
    return change, _push_residuals(-t @ x, y, a, b), _push_svdvals(t, None, a)


def _push_lstsq_side(t: Array, y: Any, a: Array, b: Array, rcond: Any = None) -> Any:
    return least_squares(a, rcond) @ t, _push_residuals(t, y, a, b), np.zeros_like(y[3])


def _matrix_norm(x: Array, ord: Any, axis: Any = None, keepdims: Any = False) -> Any:
    """The norms that are made of singular values."""
    axes = some_axes(axis, x.ndim)
    if len(axes) != 2 or not pinned(ord in ("nuc", 2, -2)):
        raise NotImplementedError
    s = np.linalg.svdvals(np.moveaxis(x, axes, (-2, -1)))
    found = np.sum(s, -1) if ord == "nuc" else s[..., 0 if ord > 0 else -1]
    return np.expand_dims(found, axes) if keepdims else found


def _cond(x: Array, p: Any = None) -> Any:
    if p is None:
        s = np.linalg.svdvals(x)
        return s[..., 0] / s[..., -1]
    inverse = np.linalg.pinv(x) if pinned(p in (2, -2)) else np.linalg.inv(x)
    return np.linalg.norm(x, p, (-2, -1)) * np.linalg.norm(inverse, p, (-2, -1))


def _matrix_power(a: Array, n: int) -> Array:
    square, left = np.linalg.inv(a) if n < 0 else a.copy(), abs(n)
    found = np.zeros_like(square) + np.eye(a.shape[-1], dtype=a.dtype)
    while left:
        if left % 2:
            found = found @ square
        square, left = square @ square if left > 1 else square, left // 2
    return found


_PRODUCT = (
    Rule(lambda t, y, a, b: product(t, b), lambda g, y, a, b: unstacked(product(g, _h(b)), a)),
    Rule(lambda t, y, a, b: product(a, t), lambda g, y, a, b: unstacked(product(_h(a), g), b)),
)

RULES: dict[Callable[..., Any], Rules] = {
    np.matmul: _PRODUCT,
    scaled_matmul: _PRODUCT,
    np.linalg.solve: (
        Rule(_push_solve, pull_system, common=_solve_adjoint),
        Rule(
            lambda t, y, a, b: solve_like(a, t, b),
            lambda solved, y, a, b: unstacked(solved, b),
            common=_solve_adjoint,
        ),
    ),
    np.linalg.inv: (
        Rule(lambda t, y, a: -y @ t @ y, lambda g, y, a: unless_idle(-_h(y) @ g @ _h(y), g)),
    ),
    np.linalg.det: (
        Rule(
            lambda t, y, a: np.sum(scale(t, _cofactors(y, a)), (-2, -1)),
            lambda g, y, a: scale(_per_matrix(g), np.conj(_cofactors(y, a))),
        ),
    ),
    np.linalg.slogdet: (Rule(_push_slogdet, _pull_slogdet),),
    np.linalg.cholesky: (Rule(_push_cholesky, _pull_cholesky),),
    np.linalg.eigh: (Rule(_push_eigh, _pull_eigh, _admit_eigen, EIGEN),),
    np.linalg.eigvalsh: (Rule(_push_eigvalsh, _pull_eigvalsh, symmetric),),
    **dict.fromkeys(
        (np.linalg.eig, complex_eig), (Rule(_push_eig, admit=_admit_eigen, decomposition=EIGEN),)
    ),
    **dict.fromkeys((np.linalg.eigvals, complex_eigvals), (Rule(_push_eigvals, admit=symmetric),)),
    np.linalg.qr: (Rule(push_qr),),
    np.linalg.svd: (Rule(_push_svd, admit=_admit_svd, decomposition=SINGULAR),),
    np.linalg.svdvals: (Rule(_push_svdvals, admit=even),),
    np.linalg.pinv: (Rule(push_pinv),),
    np.linalg.lstsq: (Rule(_push_lstsq), Rule(_push_lstsq_side)),
    np.linalg.norm: _matrix_norm,
    np.linalg.matrix_norm: lambda x, keepdims=False, ord="fro": _matrix_norm(
        x, ord, (-2, -1), keepdims
    ),
    np.linalg.cond: _cond,
    np.linalg.matrix_power: _matrix_power,
    np.linalg.multi_dot: lambda arrays: functools.reduce(np.matmul, arrays),
}
