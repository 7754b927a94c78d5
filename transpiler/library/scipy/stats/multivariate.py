"""The multivariate distributions are recorded as SciPy has written them, but for these parts."""

from typing import Any

import numpy as np
from scipy import linalg, special, stats

from tostatic.transpiler.registry import polyfill
from ...arguments import Array
from ...differentiation import derivative_order, detached
from ...intrinsics import is_exact, surely
from ...python.containers import PolyfillClass
from ...python.prelude import refuse
from ..installed import private
from .draws import generator_for

_NEGLIGIBLE = 1e6 * float(np.finfo(float).eps)  # SciPy's bound on an eigenvalue, by the largest.
_SMALL = 16  # The factor of such a matrix is inverted, and that of a larger one solved with.
_LOG_2PI = float(np.log(2 * np.pi))


def _is_clearly_definite(matrix: Array) -> Any:
    """A quick test that is seldom wrongly false: the trace is at least the largest eigenvalue."""
    try:
        np.linalg.cholesky(matrix - _NEGLIGIBLE * np.trace(matrix) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True


def _is_definite(matrix: Array, allow_singular: Any) -> Any:
    """As SciPy judges it, and with its errors."""
    if not np.all(np.isfinite(matrix)):
        raise ValueError("array must not contain infs or NaNs")
    if _is_clearly_definite(matrix):
        return True
    values = np.linalg.eigvalsh(matrix)
    least = _NEGLIGIBLE * np.max(np.abs(values))
    if values[0] < -least:
        raise ValueError("The input matrix must be symmetric positive semidefinite.")
    if values[0] <= least and not allow_singular:
        raise np.linalg.LinAlgError(
            "When `allow_singular is False`, the input matrix must be symmetric positive definite."
        )
    return bool(values[0] > least)


@polyfill(private("stats._multivariate._PSD"))
class Factored(PolyfillClass):
    """A covariance, and a square root `U` of its inverse.

    SciPy's root is made of eigenvectors, which are slow and have no derivatives where eigenvalues
    are tied. Ours comes from the Cholesky factor, unless the matrix is singular.
    """

    real = private("stats._multivariate._PSD")

    def __init__(self, M: Any, *, allow_singular: Any = True) -> None:
        self._M = np.asarray(M)
        if is_exact() or self._M.dtype != np.float64 or self._M.ndim != 2:
            refuse("this covariance is left to SciPy")
        self._given, size = self._M.copy(), len(self._M)
        self.rank, self._null, self._eps = size, np.zeros((size, 0)), np.float64(np.inf)
        self._factor = self._root = None
        if _is_definite(detached(self._M), allow_singular) or not allow_singular:
            factor = np.linalg.cholesky(self._M)
            self.log_pdet = 2 * np.sum(np.log(np.diagonal(factor)))
            if allow_singular or surely(size <= _SMALL):
                self._root = np.linalg.inv(factor).T.copy()
            else:
                self._factor = factor
        else:
            values, vectors = np.linalg.eigh(self._M)
            least = _NEGLIGIBLE * np.max(np.abs(values))
            kept = np.where(values > least, values, 1.0)
            self._root = np.ascontiguousarray(vectors * np.where(values > least, kept**-0.5, 0.0))
            self.log_pdet, self.rank = np.sum(np.log(kept)), int(np.sum(values > least))
            self._null, self._eps = vectors[:, : size - self.rank].copy(), 1e3 * least

    @property
    def U(self) -> Array:
        return self.whitened(np.eye(len(self._M))) if self._root is None else self._root

    def whitened(self, x: Array) -> Array:
        """`x @ U`."""
        if self._root is not None:
            return x @ self._root
        columns = x.reshape(-1, x.shape[-1]).T
        solved = linalg.solve_triangular(self._factor, columns, lower=True, check_finite=False)
        return solved.T.reshape(x.shape)

    def _support_mask(self, x: Array) -> Any:
        return np.linalg.norm(x @ self._null, axis=-1) < self._eps

    def realised(self) -> Any:
        made = self.real(self._given)
        made._M = self._M
        return made


@polyfill(private("stats._covariance.CovViaPSD"))
class FactoredCovariance(PolyfillClass):
    """It has no `whiten`, as that would show that our root is another than SciPy's."""

    real = private("stats._covariance.CovViaPSD")
    _allow_singular = False

    def __init__(self, psd: Factored) -> None:
        self._psd, self.covariance, self.shape = psd, psd._M, psd._M.shape
        self.rank, self.log_pdet = np.int64(psd.rank), psd.log_pdet

    def _whiten(self, x: Array) -> Array:
        return self._psd.whitened(x)

    def _support_mask(self, x: Array) -> Any:
        return self._psd._support_mask(x)

    def realised(self) -> Any:
        return self.real(self._psd)


@polyfill(getattr(type(stats.multivariate_normal), "_logpdf", None))
def _normal_logpdf(self: Any, x: Array, mean: Array, cov_object: Any) -> Any:
    if is_exact() or np.ndim(cov_object.log_pdet):
        raise NotImplementedError
    distances = np.sum(np.square(cov_object._whiten(x - mean)), axis=-1)
    return -0.5 * (cov_object.rank * _LOG_2PI + cov_object.log_pdet + distances)


@polyfill(getattr(type(stats.invwishart), "_logpdf", None))
def _inverse_wishart_logpdf(
    self: Any, x: Array, dim: int, df: Any, log_det_scale: Any, C: Array
) -> Array:
    """The matrices lie along the last axis of `x`, and `C` is the Cholesky factor of the scale."""
    if is_exact():
        raise NotImplementedError
    factors = np.linalg.cholesky(np.moveaxis(np.asarray_chkfinite(x), -1, 0))
    log_det = 2 * np.sum(np.log(np.diagonal(factors, 0, 1, 2)), 1)
    trace = np.sum(np.square(np.linalg.solve(factors, C)), (1, 2))
    twice = df * (log_det_scale - dim * np.log(2)) - trace - (df + dim + 1) * log_det
    return twice / 2 - special.multigammaln(df / 2, dim)


@polyfill(getattr(type(stats.multinomial), "_checkresult", None))
def _unless_bad(self: Any, result: Any, cond: Any, bad_value: Any) -> Array:
    """SciPy gives a float for one bad value and else an array. A derivative needs one type."""
    if not derivative_order():
        raise NotImplementedError
    return np.where(cond, bad_value, result)


class FamilyCopy(PolyfillClass):
    """What a frozen distribution makes for itself. The family, which is alike, does its work."""

    real = private("stats._multivariate.multi_rv_generic")

    def __init__(self, family: Any) -> None:
        self._family = family

    def __getattr__(self, name: str) -> Any:
        if name == "_get_random_state":
            return lambda given: generator_for(None, np.random if given is None else given)
        found = getattr(type(self._family), name)
        if not callable(found):
            refuse(f"`{name}` of a distribution is used")
        return lambda *args, **kwargs: found(self, *args, **kwargs)

    def realised(self) -> Any:
        return type(self._family)()


def _copy(seed: Any = None, *, family: Any) -> FamilyCopy:
    if seed is not None:
        raise NotImplementedError
    return FamilyCopy(family)


@polyfill(private("stats._multivariate.multi_rv_generic._get_random_state"))
def _get_random_state(self: Any, random_state: Any) -> Any:
    return generator_for(self, random_state)


for _each in list(vars(stats).values()):
    if isinstance(_each, FamilyCopy.real or ()):
        polyfill(type(_each), family=_each)(_copy)
        polyfill(_each, family=_each)(lambda *args, family, **kw: family.__call__(*args, **kw))
