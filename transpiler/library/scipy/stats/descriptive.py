"""Statistics of samples. Where the data are degenerate, SciPy gives the value and its warning."""

from typing import Any

import numpy as np
from scipy import special, stats

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, pick
from ...differentiation import detached, with_derivatives
from ...intrinsics import on_host

_FLAT = 1e-7  # Data with so small a spread beside their mean lose half of their digits.
_NORMAL_MAD, _NORMAL_IQR = 0.6744897501960817, 1.3489795003921634


def sample(a: Any) -> Array:
    """As float64. Narrow floats are declined, as SciPy is not consistent about them."""
    a = np.asarray(a)
    if a.ndim == 0 or not (a.dtype == np.float64 or a.dtype.kind in "iu"):
        raise NotImplementedError
    return a.astype(np.float64, copy=False)


def _settled(found: Any, is_doubtful: Any, function: Any, *args: Any, **kwargs: Any) -> Any:
    value = detached(found)
    if np.any(is_doubtful) or not np.all(np.isfinite(value)):
        given, options = detached((args, kwargs))
        value = on_host(function, np.shape(found), *given, **options)
    return with_derivatives(value, found)


def centred(a: Array, axis: Any) -> Any:
    """The deviations from the mean, their mean square, and whether that is all but rounding."""
    mean = np.mean(a, axis, keepdims=True)
    deviations = a - mean
    variance = np.mean(deviations * deviations, axis)
    return deviations, variance, np.any(variance <= (_FLAT * mean.reshape(np.shape(variance))) ** 2)


def _count(a: Array, axis: Any) -> Any:
    return np.float64(a.size if axis is None else a.shape[axis])


@decomposition(stats.zmap)
def _zmap(scores: Any, compare: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    given, a = sample(scores), sample(compare)
    found = (given - a.mean(axis, keepdims=True)) / a.std(axis, ddof=ddof, keepdims=True)
    return _settled(found, centred(a, axis)[2], stats.zmap, given, a, axis, ddof)


@decomposition(stats.zscore)
def _zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    a = sample(a)
    deviations, variance, is_flat = centred(a, axis)
    spread = np.sqrt(variance * (_count(a, axis) / (_count(a, axis) - ddof)))
    found = deviations / (spread if axis is None else np.expand_dims(spread, axis))
    return _settled(found, is_flat, stats.zscore, a, axis, ddof)


@decomposition(stats.skew)
def _skew(a: Any, axis: Any = 0, bias: Any = True) -> Any:
    a = sample(a)
    (d, variance, is_flat), n = centred(a, axis), _count(a, axis)
    found = np.mean(d * d * d, axis) / (variance * np.sqrt(variance))
    if not bias:
        found = found * pick(n > 2, np.sqrt((n - 1) * n) / (n - 2), 1.0)
    return _settled(found, is_flat, stats.skew, a, axis, bias)


@decomposition(stats.kurtosis)
def _kurtosis(a: Any, axis: Any = 0, fisher: Any = True, bias: Any = True) -> Any:
    a = sample(a)
    (d, variance, is_flat), n = centred(a, axis), _count(a, axis)
    found = np.mean(np.square(d * d), axis) / (variance * variance)
    if not bias:
        found = pick(n > 3, ((n * n - 1) * found - 3 * (n - 1) ** 2) / (n - 2) / (n - 3) + 3, found)
    return _settled(found - 3 * bool(fisher), is_flat, stats.kurtosis, a, axis, fisher, bias)


@decomposition(stats.moment)
def _moment(a: Any, order: Any = 1, axis: Any = 0) -> Any:
    if not isinstance(order, int):
        raise NotImplementedError
    a = sample(a)
    deviations, _, is_flat = centred(a, axis)
    found = np.mean(deviations**order, axis) * (order != 1)
    return _settled(found, is_flat, stats.moment, a, order, axis)


@decomposition(stats.sem)
def _sem(a: Any, axis: Any = 0, ddof: Any = 1) -> Any:
    a = sample(a)
    found = a.std(axis, ddof=ddof) / np.sqrt(_count(a, axis))
    return _settled(found, _count(a, axis) < 2, stats.sem, a, axis, ddof)


@decomposition(stats.variation)
def _variation(a: Any, axis: Any = 0, *, ddof: Any = 0) -> Any:
    a = sample(a)
    found = a.std(axis, ddof=ddof) / a.mean(axis)
    return _settled(found, False, stats.variation, a, axis, ddof=ddof)


def _weighted_mean(a: Array, axis: Any, weights: Any) -> Any:
    if weights is None:
        return a.mean(axis)
    if weights.ndim != a.ndim:
        raise NotImplementedError
    terms = a * weights
    return np.sum(terms, axis) / np.sum(np.broadcast_to(weights, terms.shape), axis)


@decomposition(stats.gmean)
def _gmean(a: Any, axis: Any = 0, *, weights: Any = None) -> Any:
    a, weights = sample(a), None if weights is None else sample(weights)
    found = np.exp(_weighted_mean(np.log(a), axis, weights))
    return _settled(found, False, stats.gmean, a, axis, weights=weights)


@decomposition(stats.hmean)
def _hmean(a: Any, axis: Any = 0, *, weights: Any = None) -> Any:
    a, weights = sample(a), None if weights is None else sample(weights)
    found = 1 / _weighted_mean(1 / a, axis, weights)
    return _settled(found, np.any(a < 0), stats.hmean, a, axis, weights=weights)


@decomposition(stats.entropy)
def _entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Any:
    pk = sample(pk)
    if qk is not None:
        shape = np.broadcast_shapes(pk.shape, np.shape(qk))
        pk, qk = np.broadcast_to(pk, shape), np.broadcast_to(sample(qk), shape)
    p = pk / np.sum(pk, axis, keepdims=True)
    terms = special.entr(p) if qk is None else special.rel_entr(p, qk / qk.sum(axis, keepdims=True))
    found = np.sum(terms, axis) if base is None else np.sum(terms, axis) / np.log(base)
    is_doubtful = pk.size == 0 or (base is not None and base <= 0)
    return _settled(found, is_doubtful, stats.entropy, pk, qk, base, axis)


def _divisor(scale: Any, normal: float) -> Any:
    if isinstance(scale, str) and scale != "normal":
        raise NotImplementedError
    return normal if isinstance(scale, str) else scale


@decomposition(stats.iqr)
def _iqr(x: Any, axis: Any = None, rng: Any = (25, 75), scale: Any = 1.0) -> Any:
    ends = np.percentile(sample(x), np.array([min(rng), max(rng)]), axis)
    return (ends[1] - ends[0]) / _divisor(scale, _NORMAL_IQR)


@decomposition(stats.median_abs_deviation)
def _median_abs_deviation(x: Any, axis: Any = 0, *, scale: Any = 1.0) -> Any:
    x = sample(x)
    found = np.median(np.abs(x - np.median(x, axis, keepdims=True)), axis)
    found = found / _divisor(scale, _NORMAL_MAD)
    return _settled(found, False, stats.median_abs_deviation, x, axis, scale=scale)


@decomposition(stats.trim_mean)
def _trim_mean(a: Any, proportiontocut: Any, axis: Any = 0) -> Any:
    a = sample(a)
    ordered = np.sort(a.ravel() if axis is None else np.moveaxis(a, axis, 0), 0)
    cut = int(proportiontocut * len(ordered))
    found = ordered[cut : len(ordered) - cut].mean(0)
    is_doubtful = cut < 0 or np.any(np.isnan(a))
    return _settled(found, is_doubtful, stats.trim_mean, a, proportiontocut, axis)


@decomposition(stats.circmean, function=stats.circmean)
@decomposition(stats.circvar, function=stats.circvar)
@decomposition(stats.circstd, function=stats.circstd)
def _circular(
    samples: Any, high: Any = 2 * np.pi, low: Any = 0, axis: Any = None, *, function: Any
) -> Any:
    a, period = sample(samples), high - low
    angles = a * (2 * np.pi / period)
    sine, cosine = np.sin(angles).mean(axis), np.cos(angles).mean(axis)
    length = np.minimum(np.hypot(sine, cosine), 1.0)
    if function is stats.circmean:
        found = (np.arctan2(sine, cosine) * (period / (2 * np.pi)) - low) % period + low
    elif function is stats.circstd:
        found = np.sqrt(0.0 - 2 * np.log(length)) * (period / (2 * np.pi))
    else:
        found = 1 - length
    return _settled(found, False, function, a, high, low, axis)


@decomposition(stats.boxcox)
def _boxcox(x: Any, lmbda: Any) -> Any:
    if lmbda is None:
        raise NotImplementedError
    return special.boxcox(np.asarray(x), lmbda)


@decomposition(stats.yeojohnson)
def _yeojohnson(x: Any, lmbda: Any) -> Any:
    if lmbda is None or np.ndim(lmbda):
        raise NotImplementedError
    x = sample(x)
    side = np.where(x >= 0, 1.0, -1.0)
    return side * special.boxcox1p(side * x, np.where(x >= 0, lmbda, 2 - lmbda))
