"""Matrices that are made from the elements of vectors, or of other matrices."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from tostatic.transpiler.registry import decomposition
from ...arguments import Array, integer
from ...intrinsics import require_equal, surely


def _vector(a: Any) -> Array:
    """A stack is left to SciPy."""
    a = np.asarray(a)
    if a.ndim != 1:
        raise NotImplementedError
    return a


def _windows(values: Array, rows: int, columns: int, step: int) -> Array:
    """The matrix whose rows are the windows of `values`, taken forwards or backwards."""
    found = np.empty((rows, columns), values.dtype)
    if rows > 0 and columns > 0:
        found[...] = sliding_window_view(values, columns)[::step]
    return found


@decomposition(linalg.toeplitz)
def toeplitz(c: Any, r: Any = None) -> Array:
    c = _vector(c)
    r = c.conj() if r is None else _vector(r)
    return _windows(np.concatenate([c[::-1], r[1:]]), len(c), len(r), -1)


@decomposition(linalg.circulant)
def circulant(c: Any) -> Array:
    c = _vector(c)
    return _windows(np.concatenate([c[::-1], c[:0:-1]]), len(c), len(c), -1)


@decomposition(linalg.hankel)
def hankel(c: Any, r: Any = None) -> Array:
    c = _vector(c)
    r = np.zeros_like(c) if r is None else _vector(r)
    return _windows(np.concatenate([c, r[1:]]), len(c), len(r), 1)


@decomposition(linalg.convolution_matrix)
def convolution_matrix(a: Any, n: Any, mode: Any = "full") -> Array:
    a, n = _vector(a), integer(n)
    if mode not in ("full", "same", "valid"):
        raise NotImplementedError
    if n <= 0 or len(a) == 0:
        raise ValueError(
            "n must be a positive integer." if n <= 0 else "len(a) must be at least 1."
        )
    overlap = min(n, len(a)) - 1
    skipped = 0 if mode == "full" else overlap // 2 if mode == "same" else overlap
    rows = len(a) + n - 1 - (0 if mode == "full" else overlap if mode == "same" else 2 * overlap)
    padded = np.pad(a, n - 1)[skipped : skipped + rows + n - 1]
    return _windows(padded[::-1], rows, n, -1)


def toeplitz_product(c: Array, r: Array, x: Array) -> Array:
    """`toeplitz(c, r) @ x`, as a circular convolution."""
    wrapped = np.concatenate([c, r[:0:-1]])
    is_real, n = np.result_type(wrapped, x).kind != "c", len(wrapped)
    forwards, backwards = (np.fft.rfft, np.fft.irfft) if is_real else (np.fft.fft, np.fft.ifft)
    return backwards(forwards(x.T, n) * forwards(wrapped), n).T[: len(c)]


@decomposition(linalg.block_diag)
def block_diag(*arrs: Any) -> Array:
    blocks = tuple([np.atleast_2d(each) for each in arrs])
    if not blocks or any(block.ndim > 2 for block in blocks):
        raise NotImplementedError
    rows, columns = sum([len(b) for b in blocks]), sum([b.shape[1] for b in blocks])
    found, top, left = np.zeros((rows, columns), np.result_type(*blocks)), 0, 0
    for block in blocks:
        found[top : top + len(block), left : left + block.shape[1]] = block
        top, left = top + len(block), left + block.shape[1]
    return found


def _over_subdiagonal(first_row: Array, subdiagonal: Any, dtype: Any) -> Array:
    found = np.zeros((len(first_row), len(first_row)), dtype)
    found[0] = first_row
    found.reshape(-1)[len(first_row) :: len(first_row) + 1] = subdiagonal
    return found


@decomposition(linalg.companion)
def companion(a: Any) -> Array:
    a = _vector(a)
    if len(a) < 2:
        raise ValueError("The length of `a` along the last axis must be at least 2.")
    if a[0] == 0:
        raise ValueError("The first coefficient of `a` must not be zero.")
    first_row = -a[1:] / (1.0 * a[:1])
    return _over_subdiagonal(first_row, 1, first_row.dtype)


@decomposition(linalg.leslie)
def leslie(f: Any, s: Any) -> Array:
    f, s = _vector(f), _vector(s)
    require_equal(len(f), len(s) + 1, "the lengths of f and of s, plus one")
    if len(s) == 0:
        raise ValueError("The length of s must be at least 1.")
    return _over_subdiagonal(f, s, np.result_type(f, s))


@decomposition(linalg.khatri_rao)
def khatri_rao(a: Any, b: Any) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim != 2 or not surely(a.size > 0) or not surely(b.size > 0):
        raise NotImplementedError
    require_equal(a.shape[1], b.shape[1], "the columns of both arrays")
    return (a[:, None] * b).reshape(len(a) * len(b), a.shape[1])


@decomposition(linalg.fiedler)
def fiedler(a: Any) -> Array:
    a = _vector(a)
    if not surely(len(a) > 1):
        raise NotImplementedError
    return np.abs(a[:, None] - a)


@decomposition(linalg.diagsvd)
def diagsvd(s: Any, M: Any, N: Any) -> Array:
    s, rows, columns = _vector(s), integer(M), integer(N)
    if len(s) != min(rows, columns):
        raise ValueError("Length of s must be M or N.")
    found = np.zeros((rows, columns), s.dtype)
    np.fill_diagonal(found, s)
    return found
