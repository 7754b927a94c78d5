"""Eigenvalues of general matrices, and roots. For real input, the data decide their dtype."""

from typing import Any

import numpy as np

from tostatic.program.eigenpairs import complex_eig, complex_eigvals
from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_inexact
from ..declared import Result, declared_call
from ..differentiation import derivative_order, detached, implicit
from ..intrinsics import assume, in_any_layout, real_or_complex

_EXAMPLE = np.linalg.eig(np.eye(1))
_PAIR, _MAY_BE_REAL = type(_EXAMPLE), _EXAMPLE[0].dtype.kind == "f"  # Not in every NumPy.


def real_if(condition: Any, a: Array) -> Array:
    """An array of either dtype, so each use of it is a branch."""
    return in_any_layout(a.real.copy()) if real_or_complex(condition) else a


def _real_matrices(a: Any) -> Array:
    a = np.asarray(a)
    if a.ndim < 2 or a.dtype.kind == "c" or a.dtype == np.float16:
        raise NotImplementedError
    return as_inexact(a)


def complex_values(a: Array) -> Array:
    return declared_call((Result(np.result_type(a, 1j), a.shape[:-1]),), complex_eigvals, a)[0]


@decomposition(np.linalg.eigvals)
def eigvals(a: Any) -> Array:
    a = _real_matrices(a)
    values = complex_values(a)
    return real_if(_MAY_BE_REAL and np.all(values.imag == 0), values)


def eigenpairs(a: Array) -> Any:
    dtype = np.result_type(a, 1j)
    return declared_call((Result(dtype, a.shape[:-1]), Result(dtype, a.shape)), complex_eig, a)


@decomposition(np.linalg.eig)
def eig(a: Any) -> Any:
    a = _real_matrices(a)
    values, vectors = eigenpairs(a)
    is_real = _MAY_BE_REAL and np.all(values.imag == 0)
    return _PAIR(real_if(is_real, values), real_if(is_real, vectors))


@decomposition(np.roots)
def roots(p: Any) -> Array:
    """The eigenvalues of the companion matrix, without the zeros at either end of `p`."""
    p = as_inexact(p)
    if p.ndim != 1 or p.dtype.char not in "dD":
        raise NotImplementedError
    used = np.flatnonzero(p)
    assume(len(used) > 1 or p.dtype.kind == "f", "a complex polynomial has at most one term")
    first, last = (used[0], used[-1]) if len(used) else (len(p) - 1, len(p) - 1)
    companion = np.eye(last - first, k=-1, dtype=p.dtype)
    if last > first:
        companion[0] = -p[first + 1 : last + 1] / p[first]
    values = np.concatenate([complex_values(companion), np.zeros(len(p) - 1 - last, np.complex128)])
    is_real = p.dtype.kind == "f" and (len(used) < 2 or (_MAY_BE_REAL and np.all(values.imag == 0)))
    if derivative_order():  # Unlike the matrix, the polynomial has a say in the roots at zero.
        slopes = detached(np.polyval(p[:-1] * np.arange(len(p) - 1, 0, -1), values))
        factors = np.where(slopes != 0, 1 / slopes, np.nan)
        values = implicit(values, lambda x: np.polyval(p, x), lambda excess: excess * factors)
    return real_if(is_real, values)
