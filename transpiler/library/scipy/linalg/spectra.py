"""Eigenvalues, singular values and orthogonal factors.

The vectors come from the routine that SciPy calls: another would give some of them another sign.
"""

from typing import Any

import numpy as np
from scipy import linalg

from tostatic.program.eigenpairs import as_complex
from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...declared import Result, declared_call
from ...differentiation import derivative_order
from ...intrinsics import host_may_write, on_host, pinned, surely
from ...numpy.eigenvalues import complex_values, real_if
from ..overwriting import discard
from .operands import for_lapack, one_matrix

_SMALL = 64
"""Up to this side, LAPACK gives NumPy and SciPy the same order and the same signs."""


def _pencil(a: Any, b: Any) -> tuple[Array, Array]:
    if b is None:
        return one_matrix(a), None
    first, second = for_lapack(a, b)
    return one_matrix(first), one_matrix(second)


def _is_numpys_work(a: Array, check_finite: Any) -> bool:
    """Whether NumPy's routine, which has a fast path, fails as SciPy's does."""
    return a.dtype.char in "dD" and surely(check_finite) and surely(a.size > 0)


def _pair_types(dtype: Any, n: int, count: int | None, values_only: bool) -> Any:
    """Those of `count` real eigenvalues, and of their vectors."""
    values = Result(np.finfo(dtype).dtype, (count,))
    return (values,) if values_only else (values, Result(dtype, (n, count), order="F"))


def _unpacked(found: tuple[Array, ...]) -> Any:
    return found if len(found) > 1 else found[0]


@decomposition(linalg.eigh)
def eigh(
    a: Any,
    b: Any = None,
    *,
    lower: Any = True,
    eigvals_only: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    type: Any = 1,
    check_finite: Any = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    (first, second), n = _pencil(a, b), len(a)
    is_whole, eigvals_only = (
        subset_by_index is None and subset_by_value is None,
        pinned(eigvals_only),
    )
    if eigvals_only and not is_whole and derivative_order():  # A few vectors cost little more.
        given = {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
        given |= {"overwrite_a": overwrite_a, "overwrite_b": overwrite_b, "driver": driver}
        return eigh(a, b, lower=lower, type=type, check_finite=check_finite, **given)[0]
    is_plain = is_whole and b is None and driver is None and surely(n == first.shape[1])
    options = {"lower": pinned(lower), "eigvals_only": eigvals_only, "check_finite": check_finite}
    if b is not None and not pinned(type == 1):
        options["type"] = type
    if not is_whole:
        options |= {"subset_by_index": subset_by_index, "subset_by_value": subset_by_value}
    if eigvals_only and is_plain and _is_numpys_work(first, check_finite):
        found = np.linalg.eigvalsh(
            np.asarray_chkfinite(first), "L" if pinned(lower) else "U"
        ).reshape(n)
    else:
        types = _pair_types(first.dtype, n, n if is_whole else None, eigvals_only)
        found = _unpacked(
            declared_call(types, linalg.eigh, first, second, driver=driver, **options)
        )
    discard(a, overwrite_a, first.dtype)
    discard(b, overwrite_b, first.dtype)
    return found


@decomposition(linalg.eigvalsh)
def eigvalsh(a: Any, b: Any = None, **options: Any) -> Array:
    return linalg.eigh(a, b, eigvals_only=True, **options)


@decomposition(linalg.eigvalsh_tridiagonal)
def eigvalsh_tridiagonal(d: Any, e: Any, *args: Any, **options: Any) -> Array:
    return linalg.eigh_tridiagonal(d, e, True, *args, **options)


@decomposition(linalg.eigh_tridiagonal)
def eigh_tridiagonal(
    d: Any, e: Any, eigvals_only: Any = False, select: Any = "a", *args: Any, **options: Any
) -> Any:
    (d, e), eigvals_only = for_lapack(d, e), pinned(eigvals_only)
    if d.ndim != 1 or e.ndim != 1 or d.dtype.kind == "c" or not isinstance(select, str):
        raise NotImplementedError
    if eigvals_only and select != "a" and derivative_order():
        return eigh_tridiagonal(d, e, False, select, *args, **options)[0]
    types = _pair_types(d.dtype, len(d), len(d) if select == "a" else None, eigvals_only)
    given = d, e, eigvals_only, select, *args
    return _unpacked(declared_call(types, linalg.eigh_tridiagonal, *given, **options))


@decomposition(linalg.eigvals_banded)
def eigvals_banded(a_band: Any, lower: Any = False, *args: Any, **options: Any) -> Array:
    if len(args) > 3:
        raise NotImplementedError
    return linalg.eig_banded(a_band, lower, True, *args, **options)


@decomposition(linalg.eigvals)
def eigvals(a: Any, b: Any = None, overwrite_a: Any = False, check_finite: Any = True) -> Array:
    first, second = _pencil(a, b)
    is_small = b is None and surely(len(first) == first.shape[1]) and surely(len(first) <= _SMALL)
    if is_small and _is_numpys_work(first, check_finite):
        found = complex_values(np.asarray_chkfinite(first))
    else:
        found = on_host(linalg.eigvals, (len(first),), first, second, check_finite=check_finite)
    discard(a, overwrite_a, first.dtype)
    return found


def complex_eigenpairs(a: Array, b: Any, left: bool, check_finite: bool) -> Any:
    """A host function: the values, perhaps the left vectors, and the right ones, all complex."""
    return tuple(map(as_complex, linalg.eig(a, b, left, check_finite=check_finite)))


def eigenpairs(a: Array, b: Any, left: bool, check_finite: Any) -> Any:
    dtype = np.result_type(a, 1j)
    types = Result(dtype, (len(a),)), *(Result(dtype, (len(a), len(a)), order="F"),) * (1 + left)
    return declared_call(types, complex_eigenpairs, a, b, left, check_finite)


@decomposition(linalg.eig)
def eig(
    a: Any,
    b: Any = None,
    left: Any = False,
    right: Any = True,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    """The vectors of real matrices are real if all the values are."""
    (first, second), left, right = _pencil(a, b), pinned(left), pinned(right)
    if left and not right and b is not None:
        raise NotImplementedError  # SciPy then scales only the first vector.
    if left or right:
        if not (host_may_write() or derivative_order()):
            raise NotImplementedError  # A saved program can name only SciPy's own function.
        values, *sides = eigenpairs(first, second, left or derivative_order() > 0, check_finite)
        vectors = (sides[0],) * left + (sides[-1],) * right
        is_real = first.dtype.kind == "f" and np.all(values.imag == 0)
        found = values, *[real_if(is_real, each) for each in vectors]
    else:
        found = linalg.eigvals(first, second, check_finite=check_finite)
    discard(a, overwrite_a, first.dtype)
    discard(b, overwrite_b, first.dtype)
    return found


@decomposition(linalg.svd)
def svd(
    a: Any,
    full_matrices: Any = True,
    compute_uv: Any = True,
    overwrite_a: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = "gesdd",
) -> Any:
    matrix, full, has_vectors = one_matrix(a), pinned(full_matrices), pinned(compute_uv)
    (m, n), k = matrix.shape, min(matrix.shape)
    is_numpys = lapack_driver == "gesdd" and _is_numpys_work(matrix, check_finite)
    if is_numpys and not has_vectors:
        found: Any = np.linalg.svd(np.asarray_chkfinite(matrix), compute_uv=False)
    elif is_numpys and surely(m + n <= _SMALL // 2):
        left, values, right = np.linalg.svd(np.asarray_chkfinite(matrix), full)
        found = np.asfortranarray(left), values.reshape(k), np.asfortranarray(right)
    else:
        options = {"check_finite": check_finite, "lapack_driver": lapack_driver}
        found = on_host(linalg.svd, (k,), matrix, full, has_vectors, **options)
    discard(a, overwrite_a, matrix.dtype)
    if not has_vectors:
        return found.reshape(k)
    return found[0].reshape(m, m if full else k), found[1], found[2].reshape(n if full else k, n)


@decomposition(linalg.svdvals)
def svdvals(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Array:
    return linalg.svd(a, True, False, overwrite_a, check_finite)


@decomposition(linalg.qr)
def qr(
    a: Any,
    overwrite_a: Any = False,
    lwork: Any = None,
    mode: Any = "full",
    pivoting: Any = False,
    check_finite: Any = True,
) -> Any:
    matrix = one_matrix(a)
    options = {"mode": mode, "pivoting": pinned(pivoting), "check_finite": check_finite}
    if mode in ("full", "economic") and not pinned(pivoting):
        (m, n), dtype = matrix.shape, matrix.dtype
        inner = m if mode == "full" else min(m, n)
        types = Result(dtype, (m, inner), order="F"), Result(dtype, (inner, n))
        found = declared_call(types, linalg.qr, matrix, lwork=lwork, **options)
    else:
        found = on_host(linalg.qr, (), matrix, lwork=lwork, **options)
    discard(a, overwrite_a, matrix.dtype)
    return found
