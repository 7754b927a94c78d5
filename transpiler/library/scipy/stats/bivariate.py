"""The normal distribution function in one or two dimensions. In more, SciPy's is random."""

from typing import Any

import numpy as np
from scipy import special, stats

from tostatic.transpiler.registry import polyfill
from ...arguments import Array, pick
from ...differentiation import detached
from ...intrinsics import is_exact, surely
from ..installed import private

_FAMILY = type(stats.multivariate_normal)
_NODES, _WEIGHTS = (tuple(each.tolist()) for each in np.polynomial.legendre.leggauss(24))
_FAR = 40.0  # So many deviations are as good as infinitely many.


def _clipped(x: Any) -> Any:
    return pick(np.abs(x) > _FAR, np.sign(x) * _FAR, x)


def _below(h: Array, k: Array, correlation: Any) -> Array:
    """Plackett's integral of the density over the correlation `tanh(s)`, by panels in `s`."""
    end = _clipped(np.arctanh(correlation))
    panels = 1 + int(np.abs(detached(end)))
    s = (np.arange(panels)[:, None] + (np.array(_NODES) + 1) / 2) * (end / panels)
    weights = (np.array(_WEIGHTS) / np.cosh(s)).ravel() * (end / panels / (4 * np.pi))
    growth, h, k = np.exp(2 * s).ravel(), _clipped(h), _clipped(k)
    exponents = ((h - k)[..., None] ** 2 * growth + (h + k)[..., None] ** 2 / growth) / -8
    integral = np.exp((h * h + k * k) / -4) * np.sum(np.exp(exponents) * weights, -1)
    return special.ndtr(h) * special.ndtr(k) + integral


@polyfill(private("stats._qmvnt._bvn") and getattr(_FAMILY, "_cdf", None))
def _cdf(
    self: Any,
    x: Array,
    mean: Array,
    cov: Array,
    most: Any,
    atol: Any,
    rtol: Any,
    low: Any,
    rng: Any,
) -> Any:
    if is_exact() or not surely(x.shape[-1] == len(mean)) or not surely(len(mean) <= 2):
        raise NotImplementedError
    spread = np.sqrt(np.diagonal(cov))
    upper = (x - mean) / spread
    lower = None if low is None else (np.asarray(low) - mean) / spread
    if surely(len(mean) == 1):
        found = special.ndtr(upper[..., 0]) - (0 if lower is None else special.ndtr(lower[..., 0]))
    else:
        correlation = cov[0, 1] / (spread[0] * spread[1])
        correlation = pick(np.abs(correlation) > 1, np.sign(correlation), correlation)
        ends = [(1, upper)] if lower is None else [(1, upper), (-1, lower)]
        found = sum(
            [i * j * _below(h[..., 0], k[..., 1], correlation) for i, h in ends for j, k in ends]
        )
        found = pick(found < 0, 0.0, found) if lower is None else found
    found = np.squeeze(found)
    return found if found.ndim else found[()]


@polyfill(_FAMILY.logcdf, type(stats.multivariate_normal()).logcdf)
def _logcdf(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """With a `lower_limit` the probability may be negative, and SciPy's result complex."""
    if "lower_limit" in kwargs:
        raise NotImplementedError
    return np.log(self.cdf(*args, **kwargs))
