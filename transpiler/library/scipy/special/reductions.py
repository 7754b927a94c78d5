"""`logsumexp` and the softmax functions."""

from typing import Any

import numpy as np
from scipy import special

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, as_operand
from ...differentiation import detached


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
