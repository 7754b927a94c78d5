"""Sums, extremes, running totals and moments, also those that skip NaN."""

from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import ABSENT, Array, as_values, pick, require_same_shape
from ..axes import along, flat_or_axis, one_axis, oriented, replaced, size_along, some_axes
from ..versions import if_present, since

_COUNTS_ARE_NUMPY_INTEGERS = since("2.3.0")


def _reduce(
    ufunc: np.ufunc, a: Any, axis: Any, dtype: Any, keepdims: Any, initial: Any, where: Any
) -> Any:
    options = {} if initial is ABSENT else {"initial": initial}
    if where is not True:
        options["where"] = where
    return ufunc.reduce(as_values(a), axis=axis, dtype=dtype, keepdims=keepdims, **options)


def _without_nan(a: Any, substitute: Any) -> Array:
    a = as_values(a)
    return pick(np.isnan(a), substitute, a) if a.dtype.kind in "fc" else a


@decomposition(np.sum, np.ndarray.sum, ufunc=np.add, skips_nan=False)
@decomposition(np.prod, np.ndarray.prod, ufunc=np.multiply, skips_nan=False)
@decomposition(np.nansum, ufunc=np.add, skips_nan=True)
@decomposition(np.nanprod, ufunc=np.multiply, skips_nan=True)
def total(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = ABSENT,
    where: Any = True,
    ufunc: np.ufunc,
    skips_nan: bool,
) -> Any:
    a = _without_nan(a, ufunc.identity) if skips_nan else a
    return _reduce(ufunc, a, axis, dtype, keepdims, initial, where)


@decomposition(np.max, np.amax, np.ndarray.max, ufunc=np.maximum)
@decomposition(np.min, np.amin, np.ndarray.min, ufunc=np.minimum)
@decomposition(np.nanmax, ufunc=np.fmax)
@decomposition(np.nanmin, ufunc=np.fmin)
def extreme(
    a: Any,
    axis: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = ABSENT,
    where: Any = True,
    ufunc: np.ufunc,
) -> Any:
    return _reduce(ufunc, a, axis, None, keepdims, initial, where)


@decomposition(np.any, np.ndarray.any, ufunc=np.logical_or)
@decomposition(np.all, np.ndarray.all, ufunc=np.logical_and)
def truth(
    a: Any, axis: Any = None, *, keepdims: Any = False, where: Any = True, ufunc: np.ufunc
) -> Any:
    return _reduce(ufunc, a, axis, bool, keepdims, ABSENT, where)


@decomposition(np.cumsum, np.ndarray.cumsum, ufunc=np.add, skips_nan=False)
@decomposition(np.cumprod, np.ndarray.cumprod, ufunc=np.multiply, skips_nan=False)
@decomposition(np.nancumsum, ufunc=np.add, skips_nan=True)
@decomposition(np.nancumprod, ufunc=np.multiply, skips_nan=True)
def running(
    a: Any, axis: Any = None, dtype: Any = None, *, ufunc: np.ufunc, skips_nan: bool
) -> Array:
    a, axis = flat_or_axis(_without_nan(a, ufunc.identity) if skips_nan else a, axis)
    return ufunc.accumulate(a, axis=axis, dtype=dtype)


@decomposition(if_present("cumulative_sum"), ufunc=np.add)
@decomposition(if_present("cumulative_prod"), ufunc=np.multiply)
def cumulative(
    x: Any, /, *, axis: Any = None, dtype: Any = None, include_initial: bool = False, ufunc: Any
) -> Array:
    x = np.atleast_1d(x)
    if axis is None and x.ndim > 1:
        raise ValueError("For arrays which have more than one dimension `axis` is required.")
    axis = one_axis(0 if axis is None else axis, x.ndim)
    totals = ufunc.accumulate(x, axis=axis, dtype=dtype)
    if not include_initial:
        return totals
    initial = np.full_like(totals, ufunc.identity, shape=replaced(totals.shape, axis, 1))
    return np.concatenate([initial, totals], axis)


@decomposition(np.ndarray.argmax, largest=True, skips_nan=False)
@decomposition(np.ndarray.argmin, largest=False, skips_nan=False)
@decomposition(np.nanargmax, largest=True, skips_nan=True)
@decomposition(np.nanargmin, largest=False, skips_nan=True)
def position(
    a: Any, axis: Any = None, *, keepdims: Any = False, largest: bool, skips_nan: bool
) -> Any:
    if skips_nan:
        if np.size(a) > 0 and np.any(np.all(np.isnan(a), axis)):
            raise ValueError("All-NaN slice encountered")
        a = _without_nan(a, -np.inf if largest else np.inf)
    return (np.argmax if largest else np.argmin)(a, axis=axis, keepdims=keepdims)


@decomposition(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


@decomposition(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    count = np.sum(np.asarray(a).astype(bool, copy=False), axis, np.intp, keepdims=keepdims)
    return count if _COUNTS_ARE_NUMPY_INTEGERS or axis is not None or keepdims else int(count)


@decomposition(np.trace, np.ndarray.trace)
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype)


@decomposition(np.linalg.trace)
def trailing_trace(x: Any, /, *, offset: Any = 0, dtype: Any = None) -> Any:
    return trace(x, offset, -2, -1, dtype)


@decomposition(np.ufunc.reduce)
def reduce_logarithms(ufunc: np.ufunc, array: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
    """The IR has no `logaddexp` reduction, so the result is the last of the running totals."""
    a = np.asarray(array)
    if ufunc not in (np.logaddexp, np.logaddexp2) or a.dtype.kind != "f" or a.ndim == 0:
        raise NotImplementedError
    if axis is None or isinstance(axis, tuple):
        raise NotImplementedError
    axis = one_axis(axis, a.ndim)
    last = ufunc.accumulate(a, axis)[along(axis, slice(-1, None))]
    return last.max(axis, keepdims=keepdims, initial=-np.inf)


def _count(a: Array, axis: Any, keepdims: Any, where: Any) -> Any:
    if where is True:
        return np.intp(size_along(a, axis))
    return np.count_nonzero(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)


def _share(total: Array, count: Any) -> Any:
    return (total / count).astype(total.dtype, copy=False)


def _present(a: Array, where: Any) -> Any:
    """The mask `where`, less the elements that are NaN."""
    if a.dtype.kind not in "fc":
        return where
    return ~np.isnan(a) if where is True else ~np.isnan(a) & where


def _mean(a: Array, axis: Any, dtype: Any, keepdims: Any, where: Any) -> Any:
    dtype = np.float64 if dtype is None and a.dtype.kind in "biu" else dtype
    count = _count(a, axis, keepdims, where)
    return _share(np.sum(_masked(a, where), axis, dtype, keepdims=keepdims), count)


def _masked(a: Array, where: Any) -> Array:
    if where is True:
        return a
    if np.asarray(where).dtype != bool:
        raise NotImplementedError
    return np.where(where, a, False)


@decomposition(np.mean, np.ndarray.mean)
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False, where: Any = True
) -> Any:
    a = np.asarray(a)
    if dtype is None and a.dtype == np.float16:
        return _mean(a, axis, np.float32, keepdims, where).astype(np.float16)
    return _mean(a, axis, dtype, keepdims, where)


@decomposition(np.nanmean)
def nanmean(a: Any, axis: Any = None, *, keepdims: Any = False, where: Any = True) -> Any:
    a = np.asarray(a)
    return _mean(a, axis, None, keepdims, _present(a, where))


def squared_magnitude(a: Array) -> Array:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


@decomposition(np.var, np.ndarray.var, root=False, skips_nan=False)
@decomposition(np.std, np.ndarray.std, root=True, skips_nan=False)
@decomposition(np.nanvar, root=False, skips_nan=True)
@decomposition(np.nanstd, root=True, skips_nan=True)
def spread(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: Any = False,
    where: Any = True,
    root: bool,
    skips_nan: bool,
) -> Any:
    a = np.asarray(a)
    skipping = skips_nan and a.dtype.kind in "fc"
    if dtype is not None and (skipping or np.dtype(dtype).kind != "f" or a.dtype.kind == "c"):
        raise NotImplementedError
    where = _present(a, where) if skipping else where
    deviations = _masked(a - _mean(a, axis, dtype, True, where), where)
    squares = np.sum(squared_magnitude(deviations), axis, dtype, keepdims=keepdims)
    freedom = _count(a, axis, keepdims, where) - ddof
    if skipping:
        variance = pick(freedom > 0, _share(squares, freedom + (freedom == 0)), np.nan)
    else:
        variance = _share(squares, np.maximum(freedom, 0))
    return np.sqrt(variance) if root else variance


@decomposition(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    axes = some_axes(axis, a.ndim)
    if weights is None:
        result = np.mean(a, axes, keepdims=keepdims)
        if result.size == 0:
            raise ZeroDivisionError("division by zero")
        return result
    weights = np.asarray(weights)
    if weights.ndim == a.ndim:
        if len(axes) == a.ndim and list(axes) != sorted(axes) and weights.shape != a.shape:
            require_same_shape(weights.shape, tuple([a.shape[each] for each in axes]), "weights")
            weights = np.transpose(weights, [axes.index(each) for each in range(a.ndim)])
        if axis is None and weights.shape != a.shape:
            raise TypeError("Axis must be specified when shapes of a and weights differ.")
        require_same_shape(weights.shape, a.shape, "weights")
    elif axis is None or len(axes) != 1:
        raise NotImplementedError
    else:
        require_same_shape(weights.shape, (a.shape[axes[0]],), "weights")
        weights = oriented(weights, axes[0], a.ndim)
    dtype = np.result_type(a.dtype, weights.dtype, a.dtype if a.dtype.kind in "fc" else np.float64)
    scale = np.sum(weights, axes, dtype, keepdims=keepdims)
    if np.any(scale == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return np.sum(np.multiply(a, weights, dtype=dtype), axes, keepdims=keepdims) / scale


@decomposition(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    *,
    aweights: Any = None,
) -> Array:
    samples = [np.asarray(each) for each in (m, y) if each is not None]
    if any(each.ndim not in (1, 2) for each in samples) or isinstance(ddof, float):
        raise NotImplementedError
    if not rowvar and y is not None and samples[1].ndim == 2:
        raise NotImplementedError
    dtype = np.result_type(np.float64, *[each.dtype for each in samples])
    rows = [each[None] if each.ndim == 1 else each if rowvar else each.T for each in samples]
    data = np.concatenate(rows, dtype=dtype)
    ddof = (0 if bias else 1) if ddof is None else ddof
    if aweights is not None:
        return _weighted_cov(data, np.asarray(aweights, np.float64), ddof)
    centred = data - np.mean(data, 1, keepdims=True)
    return np.squeeze(centred @ centred.T.conj() * np.true_divide(1, max(data.shape[1] - ddof, 0)))


def _weighted_cov(data: Array, weights: Array, ddof: Any) -> Array:
    if weights.ndim != 1:
        raise NotImplementedError
    if len(weights) != data.shape[1]:
        raise RuntimeError("incompatible numbers of samples and aweights")
    if np.any(weights < 0):
        raise ValueError("aweights cannot be negative")
    if (total := np.sum(weights)) == 0:
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    centred = data - np.sum(data * weights, 1, keepdims=True) / total
    freedom = np.maximum(total - ddof * np.sum(weights * weights) / total, 0)
    return np.squeeze(centred @ (centred * weights).T.conj() / freedom)


@decomposition(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Array:
    covariance = cov(x, y, rowvar)
    if covariance.ndim == 0 or covariance.dtype.kind == "c":
        raise NotImplementedError
    deviation = np.sqrt(np.diagonal(covariance))
    return np.clip(covariance / deviation[:, None] / deviation, -1, 1)
