"""The functions of `scipy.special` that are short in NumPy."""

from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_operand, as_values, pick
from ..differentiation import detached


def _real(a: Any) -> Array:
    a = np.asarray(a)
    if a.dtype not in (np.float32, np.float64) or a.ndim == 0:
        raise NotImplementedError
    return a


def _weighted_logsumexp(a: Array, b: Any, axis: Any) -> Array:
    """A term of weight 0 takes no part in the value, even if it is infinite or NaN."""
    b = as_operand(b)
    if np.result_type(a, b) != a.dtype:
        raise NotImplementedError
    top = detached(np.where(b == 0, -np.inf, a).max(axis, keepdims=True, initial=-np.inf))
    shift = np.where(np.isfinite(top), top, 0)
    powers = np.exp(a - shift)
    terms = b * np.where((b == 0) & ~np.isfinite(powers), 0, powers)
    return np.log(terms.sum(axis, keepdims=True)) + shift


@decomposition(special.logsumexp)
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: Any = False) -> Any:
    """The largest terms, each 1, are added last, so that small terms keep their digits."""
    a = _real(a)
    if b is not None:
        total = _weighted_logsumexp(a, b, axis)
        return total if keepdims else total.squeeze(axis)[()]
    top = a.max(axis, keepdims=True, initial=-np.inf)
    below = np.where(np.isfinite(top), a - top, 0)
    largest = below == 0
    rest = (np.exp(below) - largest).sum(axis, keepdims=True)
    total = np.log1p(rest + (largest.sum(axis, a.dtype, keepdims=True) - 1)) + top
    return total if keepdims else total.squeeze(axis)[()]


@decomposition(special.softmax)
def softmax(x: Any, axis: Any = None) -> Array:
    x = _real(x)
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@decomposition(special.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Array:
    x = _real(x)
    top = x.max(axis, keepdims=True)
    below = x - np.where(np.isfinite(top), top, 0)
    return below - np.log(np.exp(below).sum(axis, keepdims=True))


@decomposition(getattr(special, "softplus", None))
def softplus(x: Any) -> Any:
    return np.logaddexp(0, x)


@decomposition(special.comb, is_ordered=False)
@decomposition(special.perm, is_ordered=True)
def choices(total: Any, taken: Any, /, *, is_ordered: bool) -> Any:
    n, k = as_values(total), as_values(taken)
    if np.result_type(n, k) not in (np.int64, np.float64):
        raise NotImplementedError
    count = special.poch(n - k + 1, k) if is_ordered else special.binom(n, k)
    return pick((k <= n) & (n >= 0) & (k >= 0), count, 0.0)


@decomposition(special.multigammaln)
def multigammaln(a: Any, d: Any) -> Any:
    a = as_values(a)
    if not isinstance(d, int | np.integer) or a.dtype not in (np.int64, np.float64):
        raise NotImplementedError
    if np.any(a <= 0.5 * (d - 1)):
        raise ValueError("condition a > 0.5 * (d-1) not met")
    terms = special.gammaln(np.subtract.outer(a, np.arange(d) / 2))
    return d * (d - 1) / 4 * np.log(np.pi) + np.sum(terms, -1)
