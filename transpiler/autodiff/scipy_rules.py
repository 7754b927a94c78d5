"""The derivatives of SciPy's functions. Only a program that has imported SciPy imports this."""

import math
from typing import Any

import numpy as np
from scipy import linalg, ndimage, special

from ..library.arguments import Array
from .host_rules import erf_slope
from .rules import Rule, Rules, elementwise

_ROOT_2PI = math.sqrt(2 * math.pi)


def _logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: Any = False) -> Any:
    shift = np.nan_to_num(np.max(np.real(a), axis, keepdims=True), neginf=0)
    terms = np.exp(a - shift) if b is None else b * np.exp(a - shift)
    found = np.log(np.sum(terms, axis, keepdims=True)) + shift
    return found if keepdims else np.squeeze(found, axis)


def _system(a: Array, b: Array) -> Array:
    """The matrix, with lengths that the recorder knows to be that of `b`."""
    if a.ndim != 2 or b.ndim > 2:
        raise NotImplementedError
    return a.reshape(len(b), len(b))


def _solve(
    a: Array, b: Array, lower: Any = False, *, assume_a: Any = None, check_finite: Any = True
) -> Array:
    if assume_a in ("pos", "positive definite"):
        return _cho_solve((_cholesky(a, lower), lower), b)
    if assume_a not in (None, "gen", "general"):
        raise NotImplementedError
    return np.linalg.solve(_system(a, b), b)


def _solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    *,
    check_finite: Any = True,
) -> Array:
    a, skipped = _system(a, b), int(unit_diagonal)
    seen = np.tril(a, -skipped) if lower else np.triu(a, skipped)
    seen = seen + skipped * np.eye(a.shape[-1], dtype=a.dtype)
    if trans not in (0, "N"):
        seen = (seen.mT if trans in (1, "T") else np.conj(seen.mT)).copy()
    return np.linalg.solve(seen, b)


def _cholesky(a: Array, lower: Any = False, *, check_finite: Any = True) -> Array:
    return np.linalg.cholesky(a) if lower else np.linalg.cholesky(a, upper=True)


def _cho_solve(c_and_lower: Any, b: Array, *, check_finite: Any = True) -> Array:
    c, lower = _system(c_and_lower[0], b), c_and_lower[1]
    factor = np.tril(c) if lower else np.conj(np.triu(c).mT).copy()
    return np.linalg.solve(np.conj(factor.mT), np.linalg.solve(factor, b))


def _push_expm(t: Array, y: Array, A: Array) -> Array:
    """The corner of the exponential of a block matrix. The size of `t` must not slow that down."""
    n, size = A.shape[-1], np.max(np.abs(t), initial=np.finfo(A.dtype).tiny)
    blocks = np.zeros((*A.shape[:-2], 2 * n, 2 * n), y.dtype)
    blocks[..., :n, :n] = blocks[..., n:, n:] = A
    blocks[..., :n, n:] = t / size
    return linalg.expm(blocks)[..., :n, n:] * size


def _blurred(
    t: Array, y: Array, input: Array, sigma: Any, *, mode: Any = "reflect", truncate: Any = 4.0
) -> Array:
    """With these borders the filter is a symmetric matrix, and so its own transpose."""
    if mode not in ("reflect", "wrap", "constant"):
        raise NotImplementedError
    return np.asarray(ndimage.gaussian_filter(t, sigma, mode=mode, truncate=truncate))


RULES: Rules = {
    ndimage.gaussian_filter: (Rule(_blurred, _blurred),),
    special.erf: elementwise(erf_slope),
    special.erfc: elementwise(lambda y, a: -erf_slope(y, a)),
    special.erfinv: elementwise(lambda y, a: math.sqrt(math.pi) / 2 * np.exp(y * y)),
    special.ndtr: elementwise(lambda y, a: np.exp(-a * a / 2) / _ROOT_2PI),
    special.log_ndtr: elementwise(lambda y, a: np.exp(-a * a / 2 - y) / _ROOT_2PI),
    special.ndtri: elementwise(lambda y, a: np.exp(y * y / 2) * _ROOT_2PI),
    special.expit: elementwise(lambda y, a: y * special.expit(-a)),
    special.log_expit: elementwise(lambda y, a: special.expit(-a)),
    special.logit: elementwise(lambda y, a: 1 / (a * (1 - a))),
    special.gamma: elementwise(lambda y, a: y * special.digamma(a)),
    special.gammaln: elementwise(lambda y, a: special.digamma(a)),
    special.digamma: elementwise(lambda y, a: special.zeta(2, a)),
    special.betaln: lambda a, b: special.gammaln(a) + special.gammaln(b) - special.gammaln(a + b),
    special.xlogy: elementwise(
        lambda z, x, y: np.log(y), lambda z, x, y: x / np.where(x == 0, 1, y)
    ),
    special.entr: elementwise(lambda y, a: -1 - np.log(a)),
    special.logsumexp: _logsumexp,
    linalg.inv: lambda a, *, check_finite=True: np.linalg.inv(a),
    linalg.det: lambda a, *, check_finite=True: np.linalg.det(a),
    linalg.solve: _solve,
    linalg.solve_triangular: _solve_triangular,
    linalg.cholesky: _cholesky,
    linalg.cho_factor: _cholesky,
    linalg.cho_solve: _cho_solve,
    linalg.expm: (Rule(_push_expm, lambda g, y, A: _push_expm(g, y, np.conj(A.mT))),),
}
