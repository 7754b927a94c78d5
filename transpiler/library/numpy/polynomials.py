"""Polynomials as vectors of coefficients, the highest power first."""

import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_values
from ..differentiation import derivative_order, with_derivatives
from ..intrinsics import guarded, surely

_MOST_UNROLLED = 16


def short_length(n: int) -> int:
    """A number of terms: a constant if it is small, so that a loop over them unrolls and fuses."""
    return operator.index(n) if surely(n <= _MOST_UNROLLED) else n


def without_trailing_zeros(c: Array) -> Array:
    """One term stays. The derivatives by those that go would be lost, so they are NaN."""
    n = len(c)
    while n > 1 and np.all(c[n - 1] == 0):
        n -= 1
    if not derivative_order():
        return c[:n]
    return with_derivatives(c[:n], c[:n] + np.sum(c[n:]) * np.nan)


def _coefficients(p: Any) -> Array:
    p = np.asarray(p)
    if p.ndim != 1:
        raise NotImplementedError
    return p


@decomposition(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = _coefficients(p), as_values(x)
    dtype = np.result_type(p.dtype, x.dtype)
    if (dtype != x.dtype or x.ndim == 0) and guarded(len(p) == 0):
        return np.zeros_like(x)
    value = np.zeros_like(x, dtype) if x.ndim else dtype.type(0)
    for i in range(len(p)):
        value = value * x + p[i]
    return value


@decomposition(np.polyadd, ufunc=np.add)
@decomposition(np.polysub, ufunc=np.subtract)
def combine(a1: Any, a2: Any, *, ufunc: np.ufunc) -> Array:
    a, b = _coefficients(a1), _coefficients(a2)
    if guarded(len(a) == len(b)):
        return ufunc(a, b)
    length = max(len(a), len(b))
    return ufunc(np.pad(a, (length - len(a), 0)), np.pad(b, (length - len(b), 0)))


@decomposition(np.polyder)
def polyder(p: Any, m: Any = 1) -> Array:
    p, order = _coefficients(p), int(m)
    if order < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(order):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@decomposition(np.polyint)
def polyint(p: Any) -> Array:
    p = _coefficients(p)
    return np.append(p / np.arange(len(p), 0, -1), 0.0)
