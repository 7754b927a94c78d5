"""Norms, functions of matrices, least squares, and Riccati's equations."""

from typing import Any

import numpy as np
from scipy import linalg

from tostatic.transpiler.registry import decomposition
from ...arguments import Array
from ...declared import Result, declared_call
from ...differentiation import derivative_order, detached, implicit, modelled
from ...intrinsics import in_any_layout, on_host, pinned, surely
from ..overwriting import discard
from .operands import checked, for_lapack, like, one_matrix, one_system

_SAFE_LENGTHS = 1e-140, 1e140
"""Between these, the sum of the squares has lost nothing to underflow or overflow."""

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_GAUSS = tuple(((_NODES + 1) / 2).tolist()), tuple((_WEIGHTS / 2).tolist())


def _length(a: Array) -> float:
    """The Euclidean length, with the whole range that BLAS gives it."""
    real, a = np.finfo(a.dtype).dtype, a.astype(np.result_type(a, np.float64), copy=False)
    found = np.linalg.norm(a)
    if found < _SAFE_LENGTHS[0] or found > _SAFE_LENGTHS[1]:
        unit = detached(np.max(np.abs(a)))
        if 0 < unit < np.inf:
            found = np.linalg.norm(a / unit) * unit
    return float(found.astype(real))


@decomposition(linalg.norm)
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False, check_finite: Any = True
) -> Any:
    """What SciPy gets from BLAS or LAPACK is a Python number."""
    a = checked(np.asarray(a), check_finite)
    if a.dtype.char not in "fdFD" or axis is not None or pinned(keepdims):
        return np.linalg.norm(a, ord, axis, keepdims)
    if a.ndim == 1 and pinned(ord is None or ord == 2):
        return _length(a) if len(a) else np.linalg.norm(a)
    found = np.linalg.norm(a, ord)
    is_lapacks = a.ndim == 2 and pinned(ord in (1, np.inf))
    return float(found) if is_lapacks and a.flags.c_contiguous != a.flags.f_contiguous else found


@decomposition(linalg.expm)
def expm(A: Any) -> Array:
    (a,) = for_lapack(A)
    if a.ndim < 2:
        raise NotImplementedError
    return on_host(linalg.expm, a.shape, a)


@decomposition(linalg.expm_frechet)
def expm_frechet(
    A: Any, E: Any, method: Any = None, compute_expm: Any = True, check_finite: Any = True
) -> Any:
    (a, direction), both = for_lapack(A, E), pinned(compute_expm)
    if (both and not derivative_order()) or a.ndim < 2 or direction.ndim != a.ndim:
        raise NotImplementedError
    slope = on_host(linalg.expm_frechet, a.shape, a, direction, method, False, check_finite)
    return (linalg.expm(a), slope) if both else slope


@decomposition(linalg.solve_sylvester, function=linalg.solve_sylvester)
@decomposition(linalg.solve_continuous_lyapunov, function=linalg.solve_continuous_lyapunov)
def matrix_equation(*matrices: Any, function: Any) -> Array:
    """The solution is like the right-hand side, which is the last matrix."""
    arrays = for_lapack(*matrices)
    if any(np.ndim(a) != 2 for a in matrices):
        raise NotImplementedError
    if any(np.result_type(np.asarray(a), 1.0) != arrays[0].dtype for a in matrices[:-1]):
        raise NotImplementedError  # SciPy takes the Schur form of each in its own dtype.
    return declared_call(like(arrays[-1], "C"), function, *arrays)[0]


@decomposition(linalg.solve_discrete_lyapunov)
def solve_discrete_lyapunov(a: Any, q: Any, method: Any = None) -> Array:
    a, q = np.asarray(a), np.asarray(q)
    if a.ndim != 2 or q.ndim != 2:
        raise NotImplementedError
    types = (Result(np.result_type(a, q, np.float64), q.shape),)
    return declared_call(types, linalg.solve_discrete_lyapunov, a, q, method)[0]


def _logarithm(a: Array) -> Array:
    """The integral of `(a - 1) / (1 + s (a - 1))` for s from 0 to 1.

    Square roots first take the matrix so near to the identity that Gauss's rule is exact.
    """
    one, root, factor = np.eye(len(a), dtype=a.dtype), a.copy(), 1.0
    while np.linalg.norm(root - one, 1) > 0.5:
        root, factor = on_host(linalg.sqrtm, root.shape, root).copy(), 2 * factor
        if factor > 2.0**64:
            raise linalg.LinAlgError("the logarithm of a singular matrix has no derivative")
    nodes, weights = np.array(_GAUSS, a.real.dtype)[..., None, None]
    return factor * np.sum(weights * np.linalg.solve(one + nodes * (root - one), root - one), 0)


@decomposition(linalg.logm)
def logm(A: Any) -> Array:
    """SciPy's call draws random numbers, so it can have no rule."""
    if not derivative_order():
        raise NotImplementedError
    a = one_matrix(A)
    return modelled(on_host(linalg.logm, a.shape, detached(a)), lambda: _logarithm(a))


@decomposition(linalg.fractional_matrix_power)
def fractional_matrix_power(A: Any, t: Any) -> Array:
    if not derivative_order():
        raise NotImplementedError
    a = one_matrix(A)
    found = on_host(linalg.fractional_matrix_power, a.shape, detached(a), detached(t))
    return modelled(found, lambda: linalg.expm(t * _logarithm(a)))


@decomposition(linalg.lstsq)
def lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = None,
) -> Any:
    """NumPy calls the same routine. For one right-hand side, SciPy's residue is a number."""
    matrix, sides = one_system(a, b)
    if not surely(matrix.size > 0) or lapack_driver not in (None, "gelsd", "gelss", "gelsy"):
        raise NotImplementedError
    rcond = float(np.finfo(matrix.dtype).eps) if cond is None else cond
    if lapack_driver == "gelsy":
        shape, options = (matrix.shape[1], *sides.shape[1:]), {"check_finite": check_finite}
        found = on_host(linalg.lstsq, (), matrix, sides, cond, lapack_driver="gelsy", **options)
        x = modelled(found[0].reshape(shape), lambda: np.linalg.lstsq(matrix, sides, rcond)[0])
        return x, detached(found[1]), found[2], None
    if matrix.dtype != np.float64 and not derivative_order():
        raise NotImplementedError  # NumPy works in double precision, and has real residues.
    if len(matrix) != len(sides):
        raise ValueError("Shape mismatch: a and b should have the same number of rows.")
    given = checked(matrix, check_finite), checked(sides, check_finite)
    x, residues, rank, values = np.linalg.lstsq(*given, rcond)
    if lapack_driver == "gelss":
        discard(a, overwrite_a, x.dtype)
        discard(b, overwrite_b, x.dtype)
    if sides.ndim == 1 and len(residues):
        residues = residues[0]
    x = in_any_layout(x.reshape((matrix.shape[1], *sides.shape[1:])))
    return x, residues, int(rank), values


def _h(a: Array) -> Array:
    return a.conj().T


@decomposition(linalg.solve_continuous_are, function=linalg.solve_continuous_are)
@decomposition(linalg.solve_discrete_are, function=linalg.solve_discrete_are)
def riccati(
    a: Any,
    b: Any,
    q: Any,
    r: Any,
    e: Any = None,
    s: Any = None,
    balanced: Any = True,
    *,
    function: Any,
) -> Array:
    """The slope of either equation at its solution is Lyapunov's equation of the closed loop."""
    a, b, q, r = [np.atleast_2d(each) for each in (a, b, q, r)]
    is_discrete, cross = function is linalg.solve_discrete_are, 0 if s is None else np.atleast_2d(s)
    if e is not None or any(np.ndim(each) > 2 for each in (a, b, q, r, cross)):
        raise NotImplementedError
    dtype = np.result_type(a, b, q, r, cross, np.float64)
    given = a, b, q, r, None, s, balanced
    (solution,) = declared_call((Result(dtype, (len(a), len(a))),), function, *given)
    if not derivative_order():
        return solution

    def gain(x: Array) -> Any:
        """The optimal feedback, and the term by which it enters the equation."""
        coupling = (_h(a) @ x @ b if is_discrete else x @ b) + cross
        return np.linalg.solve(r + _h(b) @ x @ b if is_discrete else r, _h(coupling)), coupling

    def residual(x: Array) -> Array:
        feedback, coupling = gain(x)
        found = (_h(a) @ x @ a - x if is_discrete else _h(a) @ x + x @ a) - coupling @ feedback + q
        return (found + _h(found)) / 2

    closed = detached(_h(a - b @ gain(solution)[0])).astype(solution.dtype)
    if is_discrete:
        return implicit(solution, residual, lambda f: -linalg.solve_discrete_lyapunov(closed, f))
    return implicit(solution, residual, lambda f: linalg.solve_continuous_lyapunov(closed, f))


def of_nested_lists(*args: Any, function: Any, count: int, **options: Any) -> Any:
    """Make arrays of the first `count` arguments, as the rules of a host call take no lists."""
    if not any(isinstance(each, (list, tuple)) for each in args[:count]):
        raise NotImplementedError
    return function(*[np.asarray(each) for each in args[:count]], *args[count:], **options)


for _count, _names in (
    (1, "pinv pinvh null_space orth polar sqrtm cosm sinm coshm sinhm lu eig_banded"),
    (2, "orthogonal_procrustes"),
):
    for _function in (getattr(linalg, name) for name in _names.split()):
        decomposition(_function, function=_function, count=_count)(of_nested_lists)
