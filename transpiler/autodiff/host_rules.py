"""The derivatives of the functions that programs leave to NumPy and SciPy, written in NumPy.

They are recorded like any user's code. A `push` takes the tangent `t` of one argument, a `pull` the
cotangent `g` of the result; then come the result `y` and the arguments of the call.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..library.arguments import Array, replaced
from ..library.intrinsics import on_host
from .tracing import scale


class Rule(NamedTuple):
    push: Callable[..., Any]
    pull: Callable[..., Any]


def _h(a: Array) -> Array:
    """The conjugate transpose of each matrix."""
    flipped = np.swapaxes(a, -1, -2)
    return np.conj(flipped) if a.dtype.kind == "c" else flipped


def _per_matrix(numbers: Any) -> Array:
    return np.asarray(numbers)[..., None, None]


def _unstacked(g: Array, like: Array) -> Array:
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


def _columns(x: Array, b: Array) -> Array:
    return x[..., None] if b.ndim == 1 else x


def _solve_like(a: Array, x: Array, b: Array) -> Array:
    """Solve for right-hand sides that are vectors if `b` is one."""
    found = _solve(a, _columns(x, b))
    return found[..., 0] if b.ndim == 1 else found


def _push_solve(t: Array, y: Array, a: Array, b: Array) -> Array:
    found = -_solve(a, t @ _columns(y, b))
    return found[..., 0] if b.ndim == 1 else found


def _pull_solve(g: Array, y: Array, a: Array, b: Array) -> Array:
    return _unstacked(-_solve(_h(a), _columns(g, b)) @ _h(_columns(y, b)), a)


def _push_logdet(t: Array, a: Array) -> Any:
    return np.trace(_solve(a, t), axis1=-2, axis2=-1)


def _pull_logdet(g: Any, a: Array) -> Array:
    return _per_matrix(g) * _h(on_host(np.linalg.inv, a.shape, a))


def _push_slogdet(t: Array, y: Any, a: Array) -> Any:
    change = _push_logdet(t, a)
    return (change - np.real(change)) * y[0], np.real(change)


def _pull_slogdet(g: Any, y: Any, a: Array) -> Array:
    turn = g[0] * np.conj(y[0])
    return _pull_logdet(g[1] + turn - np.real(turn), a)


def _lower(a: Array) -> Array:
    """The lower triangle, with half of the diagonal."""
    return np.tril(a) - np.triu(np.tril(a)) / 2


def _hermitian(a: Array, upper: bool) -> Array:
    """The matrix that LAPACK sees, which reads one triangle only."""
    half = _lower(_h(a) if upper else a)
    return half + _h(half)


def _pull_hermitian(g: Array, upper: bool) -> Array:
    half = _lower(g + _h(g))
    return _h(half) if upper else half


def _push_cholesky(t: Array, y: Array, a: Array, upper: bool = False) -> Array:
    factor = _h(y) if upper else y
    found = factor @ _lower(_solve(factor, _h(_solve(factor, _hermitian(t, upper)))))
    return _h(found) if upper else found


def _pull_cholesky(g: Array, y: Array, a: Array, upper: bool = False) -> Array:
    flipped = y if upper else _h(y)
    middle = _lower(flipped @ (_h(g) if upper else g))
    return _pull_hermitian(_solve(flipped, _h(_solve(flipped, middle))), upper)


def _over_gaps(m: Array, values: Array) -> Array:
    """Divide by the differences of the eigenvalues. Equal ones do no harm where `m` is zero."""
    gaps = values[..., None, :] - values[..., :, None]
    skipped = np.eye(m.shape[-1], dtype=bool) | ((gaps == 0) & (m == 0))
    return np.where(skipped, 0, m / np.where(skipped, 1, gaps))


def _push_eigh(t: Array, y: Any, a: Array, UPLO: Any = "L") -> Any:
    values, vectors = y
    m = _h(vectors) @ _hermitian(t, UPLO in "Uu") @ vectors
    return np.real(np.diagonal(m, 0, -2, -1)), vectors @ _over_gaps(m, values)


def _pull_eigh(g: Any, y: Any, a: Array, UPLO: Any = "L") -> Array:
    values, vectors = y
    turned = vectors @ _over_gaps(_h(vectors) @ g[1], values)
    return _pull_hermitian((vectors * g[0][..., None, :] + turned) @ _h(vectors), UPLO in "Uu")


def _pull_eigvalsh(g: Array, y: Array, a: Array, UPLO: Any = "L") -> Array:
    vectors = np.linalg.eigh(a, UPLO)[1]
    return _pull_hermitian((vectors * g[..., None, :]) @ _h(vectors), UPLO in "Uu")


def _push_eigvalsh(t: Array, y: Array, a: Array, UPLO: Any = "L") -> Array:
    vectors = np.linalg.eigh(a, UPLO)[1]
    return np.real(np.sum(np.conj(vectors) * (_hermitian(t, UPLO in "Uu") @ vectors), axis=-2))


def _opposite(norm: Any) -> Any:
    return "ortho" if norm == "ortho" else "backward" if norm == "forward" else "forward"


def _fitted(g: Array, a: Array, axis: int) -> Array:
    """Undo the padding or the cropping that a transform did to `a`."""
    found = np.zeros(replaced(g.shape, axis, a.shape[axis]), g.dtype)
    common = (slice(None),) * axis + (slice(min(g.shape[axis], a.shape[axis])),)
    found[common] = g[common]
    return found


def _unfolded(g: Array, axis: int, norm: Any) -> Array:
    """The adjoint of `irfft`, in which every frequency but the two real ones counts twice."""
    k = np.arange(g.shape[axis] // 2 + 1)
    counts = np.where((k == 0) | (2 * k == g.shape[axis]), 1, 2).astype(g.dtype)
    return np.fft.rfft(g, None, axis, norm) * counts.reshape((-1,) + (1,) * (g.ndim - 1 - axis))


def _fourier(transform: Callable[..., Any], adjoint: Callable[..., Any]) -> tuple[Rule]:
    def push(t: Array, y: Array, a: Array, n: Any, axis: int, norm: Any) -> Array:
        return transform(t, n, axis, norm)

    def pull(g: Array, y: Array, a: Array, n: Any, axis: int, norm: Any) -> Array:
        return _fitted(adjoint(g, a.shape[axis] if n is None else n, axis, norm), a, axis)

    return (Rule(push, pull),)


def _push_sort(t: Array, y: Array, a: Array, axis: int, kind: Any, stable: Any) -> Array:
    return np.take_along_axis(t, np.argsort(a, axis, stable=True), axis)


def _pull_sort(g: Array, y: Array, a: Array, axis: int, kind: Any, stable: Any) -> Array:
    found = np.zeros_like(g)
    np.put_along_axis(found, np.argsort(a, axis, stable=True), g, axis)
    return found


RULES: dict[Any, tuple[Rule, ...]] = {
    np.matmul: (
        Rule(lambda t, y, a, b: t @ b, lambda g, y, a, b: _unstacked(g @ _h(b), a)),
        Rule(lambda t, y, a, b: a @ t, lambda g, y, a, b: _unstacked(_h(a) @ g, b)),
    ),
    np.linalg.solve: (
        Rule(_push_solve, _pull_solve),
        Rule(
            lambda t, y, a, b: _solve_like(a, t, b),
            lambda g, y, a, b: _unstacked(_solve_like(_h(a), g, b), b),
        ),
    ),
    np.linalg.inv: (Rule(lambda t, y, a: -y @ t @ y, lambda g, y, a: -_h(y) @ g @ _h(y)),),
    np.linalg.det: (
        Rule(
            lambda t, y, a: y * _push_logdet(t, a), lambda g, y, a: _pull_logdet(g * np.conj(y), a)
        ),
    ),
    np.linalg.slogdet: (Rule(_push_slogdet, _pull_slogdet),),
    np.linalg.cholesky: (Rule(_push_cholesky, _pull_cholesky),),
    np.linalg.eigh: (Rule(_push_eigh, _pull_eigh),),
    np.linalg.eigvalsh: (Rule(_push_eigvalsh, _pull_eigvalsh),),
    np.sort: (Rule(_push_sort, _pull_sort),),
    np.fft.fft: _fourier(
        np.fft.fft, lambda g, n, axis, norm: np.fft.ifft(g, n, axis, _opposite(norm))
    ),
    np.fft.ifft: _fourier(
        np.fft.ifft, lambda g, n, axis, norm: np.fft.fft(g, n, axis, _opposite(norm))
    ),
    np.fft.rfft: _fourier(
        np.fft.rfft, lambda g, n, axis, norm: np.fft.ifft(g, n, axis, _opposite(norm))
    ),
    np.fft.ihfft: _fourier(
        np.fft.ihfft, lambda g, n, axis, norm: np.fft.ifft(np.conj(g), n, axis, norm)
    ),
    np.fft.irfft: _fourier(
        np.fft.irfft, lambda g, n, axis, norm: _unfolded(g, axis, _opposite(norm))
    ),
    np.fft.hfft: _fourier(np.fft.hfft, lambda g, n, axis, norm: np.conj(_unfolded(g, axis, norm))),
}
"""By function, one rule for each of its leading arguments."""

SLOPES: dict[str, Callable[..., Any]] = {
    "erf": lambda special, y, a: 2 / math.sqrt(math.pi) * np.exp(-a * a),
    "erfc": lambda special, y, a: -2 / math.sqrt(math.pi) * np.exp(-a * a),
    "ndtr": lambda special, y, a: np.exp(-a * a / 2) / math.sqrt(2 * math.pi),
    "expit": lambda special, y, a: y * special.expit(-a),
    "logit": lambda special, y, a: 1 / (a * (1 - a)),
    "gammaln": lambda special, y, a: special.digamma(a),
    "gamma": lambda special, y, a: y * special.digamma(a),
}
"""The derivatives of ufuncs of `scipy.special`, by name, so that SciPy need not be imported."""


def rules_for(function: Any) -> tuple[Rule, ...]:
    name, special = getattr(function, "__name__", ""), sys.modules.get("scipy.special")
    if name not in SLOPES or function is not getattr(special, name, None):
        return RULES.get(function, ())
    slope = SLOPES[name]
    return (
        Rule(
            lambda t, y, a: scale(t, slope(special, y, a)),
            lambda g, y, a: scale(g, np.conj(slope(special, y, a))),
        ),
    )
