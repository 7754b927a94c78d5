"""Polynomials as vectors of coefficients, the highest power first."""

import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_values, integer, items
from ..differentiation import derivative_order, with_derivatives
from ..intrinsics import assume, constant_if_small, guarded

_MOST_UNROLLED = 16


def short_length(n: int) -> int:
    """A number of terms: a constant if it is small, so that a loop over them unrolls and fuses."""
    return constant_if_small(n, _MOST_UNROLLED)


def without_trailing_zeros(c: Array, tolerance: float = 0.0) -> Array:
    """One term stays. The derivatives by those that go would be lost, so they are NaN."""
    n = len(c)
    while n > 1 and np.all(np.abs(c[n - 1]) <= tolerance):
        n -= 1
    if not derivative_order() or n == len(c):
        return c[:n]
    return with_derivatives(c[:n], c[:n] + np.sum(c[n:]) * np.nan)


def _coefficients(p: Any) -> Array:
    p = np.asarray(p)
    if p.ndim != 1:
        raise NotImplementedError
    return p


@decomposition(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    if isinstance(x, np.poly1d):
        raise NotImplementedError
    if isinstance(p, np.poly1d):
        return p(x)
    p, x = _coefficients(p), as_values(x)
    dtype = np.result_type(p.dtype, x.dtype)
    if (dtype != x.dtype or x.ndim == 0) and guarded(len(p) == 0):
        return np.zeros_like(x)
    return horner(p, x)


def horner(p: Array, x: Any) -> Any:
    dtype = np.result_type(p.dtype, x.dtype)
    value = np.zeros_like(x, dtype) if x.ndim else dtype.type(0)
    for i in range(len(p)):
        value = value * x + p[i]
    return value


@decomposition(np.polyadd, ufunc=np.add)
@decomposition(np.polysub, ufunc=np.subtract)
def combine(a1: Any, a2: Any, *, ufunc: np.ufunc) -> Array:
    if isinstance(a1, np.poly1d) or isinstance(a2, np.poly1d):
        first = a1 if isinstance(a1, np.poly1d) else np.poly1d(a1)
        return first + a2 if ufunc is np.add else first - a2
    a, b = _coefficients(np.atleast_1d(a1)), _coefficients(np.atleast_1d(a2))
    if guarded(len(a) == len(b)):
        return ufunc(a, b)
    length = max(len(a), len(b))
    return ufunc(np.pad(a, (length - len(a), 0)), np.pad(b, (length - len(b), 0)))


@decomposition(np.polyder)
def polyder(p: Any, m: Any = 1) -> Array:
    if isinstance(p, np.poly1d):
        return p.deriv(m)
    p, order = _coefficients(p), int(m)
    if order < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(order):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@decomposition(np.polyint)
def polyint(p: Any, m: Any = 1, k: Any = None) -> Any:
    if isinstance(p, np.poly1d):
        return p.integ(m, k)
    p, order, constants = (
        _coefficients(p),
        operator.index(integer(m)),
        items(0.0 if k is None else k),
    )
    if order < 1 or len(constants) not in (1, order) or (order > 1 and p.dtype.char not in "lqdD"):
        raise NotImplementedError
    for step in range(order):
        p = np.append(p / np.arange(len(p), 0, -1), np.asarray(constants)[step % len(constants)])
    return p


@decomposition(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    if isinstance(a1, np.poly1d) or isinstance(a2, np.poly1d):
        first = a1 if isinstance(a1, np.poly1d) else np.poly1d(a1)
        return first * (a2 if isinstance(a2, np.poly1d) else np.poly1d(a2))
    a, b = [_coefficients(np.atleast_1d(each)) for each in (a1, a2)]
    assume((len(a) > 0) & (len(b) > 0), "a polynomial has no coefficients")
    return np.convolve(*[without_trailing_zeros(each[::-1])[::-1] for each in (a, b)])


@decomposition(np.poly)
def poly(seq_of_zeros: Any) -> Array:
    roots = _coefficients(seq_of_zeros)
    if roots.dtype.char not in "lqd":
        raise NotImplementedError  # With complex roots, the values decide the dtype.
    assume(len(roots) > 0, "a polynomial has no roots")
    found = np.zeros(len(roots) + 1)
    found[0] = 1
    for root in roots:
        found[1:] = found[1:] - root * found[:-1]
    return found
