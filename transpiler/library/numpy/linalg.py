"""Norms, and linear systems. A small system is solved by unrolled Gaussian elimination."""

import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_inexact, pick
from ..axes import size_along, some_axes
from ..intrinsics import at_most, is_exact, on_host, pinned, require_equal
from .reductions import squared_magnitude

Rows = list[list[Any]]
"""A matrix as its entries, each a scalar, or an array over the matrices of a stack."""

_LARGEST_INLINE, _LARGEST_INLINE_STACKED = 6, 3

_SMALLEST = float(np.finfo(np.float64).tiny)

_CANCELLED = 1e-10
"""A pivot this small beside its column may be an exact zero in LAPACK's order of operations."""


def _vector_norm(x: Array, order: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if order is None or order == 2:
        return np.sqrt(np.sum(squared_magnitude(x), axes, keepdims=keepdims))
    size = np.abs(x)
    if order == np.inf:
        return np.max(size, axes, keepdims=keepdims, initial=0)
    if order == -np.inf:
        return np.min(size, axes, keepdims=keepdims)
    if order == 0:
        return np.sum(x != 0, axes, size.dtype, keepdims=keepdims)
    if order == 1:
        return np.sum(size, axes, keepdims=keepdims)
    return np.sum(size ** float(order), axes, keepdims=keepdims) ** (1 / size.dtype.type(order))


@decomposition(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = as_inexact(x)
    if x.dtype == np.float16:
        raise NotImplementedError
    if is_exact() and axis is None:  # NumPy mostly takes a dot product then.
        if x.ndim != 1 or ord is not None or keepdims:
            raise NotImplementedError
        return np.sqrt(np.dot(flat := np.ravel(x), flat))
    axes = some_axes(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _vector_norm(x, ord, axes, keepdims)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    if ord is None or ord in ("fro", "f"):
        return _vector_norm(x, None, axes, keepdims)
    if isinstance(ord, str) or not pinned(abs(ord) == 1 or abs(ord) == np.inf):
        raise NotImplementedError
    sums = np.sum(np.abs(x), axes[0] if pinned(abs(ord) == 1) else axes[1], keepdims=True)
    return _vector_norm(sums, np.inf if ord > 0 else -np.inf, axes, keepdims)


@decomposition(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: Any = False, ord: Any = 2) -> Any:
    x = as_inexact(x)
    return _vector_norm(x, ord, some_axes(axis, x.ndim), keepdims)


@decomposition(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: Any = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


def _square(a: Any) -> Array:
    a = np.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    if a.dtype == np.float16:
        raise TypeError("array type float16 is unsupported in linalg")
    return a


def _is_inline(a: Array, *others: Array) -> bool:
    stacked = any(each.ndim > 2 for each in (a, *others))
    limit = _LARGEST_INLINE_STACKED if stacked else _LARGEST_INLINE
    real = all(each.dtype.kind != "c" and each.dtype != np.float16 for each in (a, *others))
    return real and at_most(a.shape[-1], limit) and a.shape[-1] > 0


def _result_dtype(*arrays: Array) -> Any:
    return np.float32 if all(a.dtype == np.float32 for a in arrays) else np.float64


def _by_lapack(function: Any, shape: tuple[int, ...], *arrays: Array) -> Array:
    """The operands get their common dtype here, so that a back end can hand them to LAPACK."""
    dtype = np.result_type(*[as_inexact(a).dtype for a in arrays])
    if np.float16 not in [a.dtype for a in arrays]:  # NumPy refuses that.
        arrays = tuple([a.astype(dtype, copy=False) for a in arrays])
    result: Array = on_host(function, shape, *arrays)
    return result


def _entries(a: Array, columns: int, rows: int) -> Rows:
    wide, stack = a.astype(np.float64, copy=False), (...,) if a.ndim > 2 else ()
    return [[wide[(*stack, i, j)] for j in range(columns)] for i in range(rows)]


def _eliminate(rows: Rows) -> Any:
    """Make `rows` upper triangular by partial pivoting; say if the number of swaps was odd."""
    odd: Any = False
    for k in range(len(rows) - 1):
        top = rows[k]
        for row in rows[k + 1 :]:
            swap = abs(row[k]) > abs(top[k])
            odd = odd ^ swap
            for j in range(k, len(top)):
                top[j], row[j] = pick(swap, row[j], top[j]), pick(swap, top[j], row[j])
        pivot = pick(top[k] == 0, 1.0, top[k])
        for row in rows[k + 1 :]:
            factor = row[k] / pivot
            for j in range(k + 1, len(top)):
                row[j] = row[j] - factor * top[j]
    return odd


def _solve_into(x: Array, rows: Rows) -> Any:
    """Solve the system whose right-hand sides end `rows`; say whether every pivot was sound.

    LAPACK multiplies by the reciprocals of the pivots, so those must be in range too.
    """
    n = len(rows)
    _eliminate(rows)
    sound: Any = True
    for k in range(n - 1, -1, -1):
        row = rows[k]
        least = _SMALLEST + _CANCELLED * sum([abs(above[k]) for above in rows[:k]])
        sound = sound & (abs(row[k]) > least) & (abs(row[k]) < 1 / _SMALLEST)
        pivot = pick(row[k] == 0, 1.0, row[k])
        for j in range(n, len(row)):
            for i in range(k + 1, n):
                row[j] = row[j] - row[i] * rows[i][j]
            row[j] = row[j] / pivot
            x[..., k, j - n] = row[j]
    return np.all(sound)


@decomposition(np.linalg.solve)
def solve(a: Any, b: Any) -> Array:
    a, b = _square(a), np.asarray(b)
    if b.ndim == 0:
        raise ValueError("solve: the right-hand side does not have enough dimensions")
    require_equal(a.shape[-1], b.shape[-min(b.ndim, 2)], "the rows of a linear system")
    sides = b[:, None] if b.ndim == 1 else b
    stack = np.broadcast_shapes(a.shape[:-2], sides.shape[:-2])
    shape = (*stack, *b.shape[-2:])
    if not (_is_inline(a, b) and at_most(sides.shape[-1], _LARGEST_INLINE)):
        return _by_lapack(np.linalg.solve, shape, a, b)
    n = a.shape[-1]
    left, right = _entries(a, n, n), _entries(sides, sides.shape[-1], n)
    x = np.empty(shape, _result_dtype(a, b))
    if not _solve_into(x[..., None] if b.ndim == 1 else x, [left[i] + right[i] for i in range(n)]):
        x[...] = on_host(np.linalg.solve, shape, a, b)
    return x


@decomposition(np.linalg.inv)
def inv(a: Any) -> Array:
    a = _square(a)
    if not _is_inline(a):
        return _by_lapack(np.linalg.inv, a.shape, a)
    n = a.shape[-1]
    left = _entries(a, n, n)
    x = np.empty(a.shape, _result_dtype(a))
    if not _solve_into(x, [left[i] + [np.float64(i == j) for j in range(n)] for i in range(n)]):
        x[...] = on_host(np.linalg.inv, a.shape, a)
    return x


@decomposition(np.linalg.tensorinv)
def tensorinv(a: Any, ind: Any = 2) -> Array:
    a, ind = np.asarray(a), operator.index(ind)
    if not 0 < ind <= a.ndim:
        raise NotImplementedError
    matrix = a.reshape(size_along(a, range(ind, a.ndim)), -1)
    return inv(matrix).reshape(a.shape[ind:] + a.shape[:ind])


@decomposition(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim <= b.ndim:
        raise NotImplementedError
    size = size_along(a, range(b.ndim, a.ndim))
    if a.size != size * size:
        raise np.linalg.LinAlgError("the axes of `a` that `b` lacks must hold as many elements")
    return solve(a.reshape(size, size), b.ravel()).reshape(a.shape[b.ndim :])


def _by_logarithms(sign: Any, pivots: list[Any]) -> Any:
    """The product as NumPy takes it, in which no partial product leaves the range of floats."""
    total: Any = 0.0
    for pivot in pivots:
        sign, total = sign * np.sign(pivot), total + np.log(abs(pivot))
    return pick(sign == 0, 0.0, sign * np.exp(total))


@decomposition(np.linalg.det)
def det(a: Any) -> Any:
    a = _square(a)
    if not _is_inline(a):
        raise NotImplementedError
    rows = _entries(a, a.shape[-1], a.shape[-1])
    product = sign = pick(_eliminate(rows), -1.0, 1.0)
    pivots = [rows[k][k] for k in range(len(rows))]
    lost: Any = False
    for pivot in pivots:
        product = product * pivot
        lost = lost | (abs(product) < _SMALLEST) | (abs(product) == np.inf)
    if np.any(lost):
        product = pick(lost, _by_logarithms(sign, pivots), product)
    return (product + 0.0).astype(_result_dtype(a))  # A singular matrix gives +0.0.


@decomposition(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Array:
    a = _square(a)
    if upper:
        return on_host(np.linalg.cholesky, a.shape, a, upper=True)
    return on_host(np.linalg.cholesky, a.shape, a)
