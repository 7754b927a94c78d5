"""The iterative solvers. Their results are differentiated implicitly, as exact solutions.

Conjugate gradients run natively; for the other methods SciPy iterates, and calls back.
"""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from tostatic.transpiler.registry import polyfill
from ...arguments import Array
from ...differentiation import derivative_order, detached, held_constant, implicit, with_derivatives
from ...intrinsics import counted
from ...linear_maps import through, transposed_times
from ...subprograms import compiled, with_callbacks
from .base import is_sparse
from .direct import deferred
from .host import solvers
from .operators import Operator, for_host, for_solver
from .planning import conjugate, poisoned

_HERMITIAN = ("cg", "minres")
_USE_ADJOINT = ("bicg", "qmr")
_KEYWORDS = {  # Besides `rtol` and `maxiter`. Any other has effects, or is rarely used.
    "minres": ("shift",),
    "gmres": ("atol", "restart", "callback_type"),
    "lgmres": ("atol", "inner_m", "outer_k"),
    "gcrotmk": ("atol", "m", "k"),
}


def _norm(v: Array) -> Any:
    return np.sqrt(np.sum((v * conjugate(v)).real))


def _conjugate_gradients(
    A: Any, b: Array, x0: Any, M: Any, callback: Any, rtol: Any, atol: Any, maxiter: Any
) -> Any:
    size, limit = _norm(b), 10 * len(b) if maxiter is None else int(maxiter)
    x = np.zeros_like(b) if x0 is None or size == 0 else x0.copy()
    if size == 0:
        return x, 0
    r = b.copy() if x0 is None else b - A.matvec(x)
    tolerance, direction = max(float(atol), float(rtol) * float(size)), np.zeros_like(b)
    squares, before = np.sum((r * conjugate(r)).real), b.dtype.type(1)
    for _ in counted(0, limit):
        if np.sqrt(squares) < tolerance:
            return x, 0
        z = r if M is None else M.matvec(r)
        weight = b.dtype.type(squares) if M is None else np.sum(conjugate(r) * z)
        direction[:] = direction * (weight / before) + z
        image = A.matvec(direction)
        step, before = weight / np.sum(conjugate(direction) * image), b.dtype.type(weight)
        x += step * direction
        r -= step * image
        squares = np.sum((r * conjugate(r)).real)
        if callback is not None:
            callback(x)
    return x, limit


def _iterated(name: str, A: Any, b: Array, x0: Any, M: Any, callback: Any, keywords: Any) -> Any:
    if name == "cg":
        given = {"rtol": 1e-5, "atol": 0.0, "maxiter": None} | keywords
        if given["atol"] < 0:
            raise ValueError("'scipy.sparse.linalg.cg' called with invalid `atol`")
        return _conjugate_gradients(A, b, x0, M, callback, **given)
    if callback is not None:
        takes_x = name != "gmres" or keywords.get("callback_type") == "x"
        callback = compiled(callback, b if takes_x else b.real.dtype.type(0))
    A, M = [for_host(each, b.dtype, name in _USE_ADJOINT) for each in (A, M)]
    like = b, 0.0
    x, info = with_callbacks(
        solvers.iterate, like, name, A, b, M, x0=x0, callback=callback, **keywords
    )
    return x.reshape(len(b)), int(info)


def _is_solved(A: Any, x: Array, b: Array) -> Any:
    return _norm(A.matvec(x) - b) <= np.finfo(b.dtype).eps ** 0.4 * _norm(b)


def _divided(name: str, A: Any, M: Any, r: Array) -> Array:
    """For a derivative, which is NaN if the iteration fails."""
    keywords = {"rtol": float(np.finfo(r.dtype).eps) ** 0.75}
    x, _ = _iterated(name if name in _HERMITIAN else "lgmres", A, r, None, M, None, keywords)
    return x if _is_solved(A, x, r) else x * np.nan


def _transposed(A: Any, like: Array, is_hermitian: bool) -> Any:
    if A is None or A._matrix is not None:
        return A and for_solver(A._matrix.T)
    if is_hermitian:
        return Operator(A.shape, A.dtype, lambda v: conjugate(A.matvec(conjugate(v))), None, None)
    return Operator(A.shape, A.dtype, lambda v: transposed_times(A.matvec, like, v), None, None)


def _solution(name: str, A: Any, b: Array, x: Array, M: Any) -> Array:
    """`x`, with the derivatives of the solution of `A x = b`."""

    def divide(r: Array) -> Array:
        if is_sparse(A._matrix):
            return deferred(A._matrix, r, "iterative", name in _HERMITIAN)
        back, back_M = [_transposed(each, r, name in _HERMITIAN) for each in (A, M)]
        return through(
            lambda t: held_constant(_divided, name, A, M, t),
            lambda g: held_constant(_divided, name, back, back_M, g),
            r,
        )

    return implicit(x, lambda v: A.matvec(v) - b, divide)


def _vector(v: Any, length: Any, dtype: Any) -> Array:
    v = np.asarray(v)
    if v.ndim not in (1, 2) or v.size != length or len(v) != length:
        raise ValueError("the shapes of a matrix and of a vector are incompatible")
    return v.astype(dtype, copy=False).reshape(length)


def _inexact(*dtypes: Any) -> Any:
    return np.result_type(*[dtype if dtype.kind in "fc" else np.float64 for dtype in dtypes])


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    M: Any = None,
    callback: Any = None,
    name: str,
    **keywords: Any,
) -> Any:
    allowed = "rtol", "maxiter", *_KEYWORDS.get(name, ("atol",))
    if isinstance(x0, str) or not all(key in allowed for key in keywords):
        raise NotImplementedError
    A, M = for_solver(A), None if M is None else for_solver(M)
    if A.shape[0] != A.shape[1] or (M is not None and M.shape != A.shape):
        raise ValueError("expected a square matrix, and a preconditioner of its shape")
    dtype = _inexact(A.dtype, np.asarray(b).dtype)
    b, x0 = [v if v is None else _vector(v, A.shape[0], dtype) for v in (b, x0)]
    x, info = held_constant(_iterated, name, A, b, x0, M, callback, keywords)
    if not derivative_order():
        return x, info
    if "shift" in keywords:
        A = A + Operator(A.shape, A.dtype, lambda v: -keywords["shift"] * v, None, None)
    x, is_solved = _solution(name, A, b, x, M), info == 0 or _is_solved(A, x, b)
    return with_derivatives(x, x * (1.0 if is_solved else np.nan)), info


for _name in "cg cgs bicg bicgstab gmres lgmres gcrotmk minres qmr tfqmr".split():
    polyfill(getattr(linalg, _name, None), name=_name)(solve)


def _least_squares(name: str, A: Any, b: Any, damp: Any, x0: Any, keywords: Any) -> Any:
    """`lsqr` and `lsmr` give their solution, why and when they have stopped, and then norms."""
    A = for_solver(A)
    (height, width), dtype = A.shape, np.result_type(A.dtype, np.asarray(b).dtype, np.float64)
    if keywords.pop("show") or keywords.get("calc_var") or np.asarray(b).dtype.itemsize < 8:
        raise NotImplementedError
    b, start = _vector(b, height, dtype), 0.0 if x0 is None else _vector(x0, width, dtype)
    like = b, *(0.0,) * (8 if name == "lsqr" else 7), *(b.real,) * (name == "lsqr")
    given = name, for_host(A, dtype, True), b, None
    x, why, steps, *norms = with_callbacks(
        solvers.iterate, like, *given, damp=damp, x0=x0, **keywords
    )
    x = x.reshape(width)
    if derivative_order():
        is_solved = why < 3 or why in (4, 5)
        x = _fitted(A, b - A.matvec(start + np.zeros_like(x)), damp, x - detached(start)) + start
        x = with_derivatives(x, x * (1.0 if is_solved else np.nan))
        norms = [poisoned(each, np.sum(x).real + np.sum(b).real) for each in norms]
    return x, int(why), int(steps), *norms


def _fitted(A: Any, b: Array, damp: Any, x: Array) -> Array:
    """By the normal equations. For a wide matrix, those of the solution with the least norm."""
    if A.shape[0] >= A.shape[1] or damp != 0:
        normal = Operator(
            (len(x),) * 2, x.dtype, lambda v: A.rmatvec(A.matvec(v)) + damp**2 * v, None, None
        )
        return _solution("cg", normal, A.rmatvec(b), x, None)
    normal = Operator((len(b),) * 2, x.dtype, lambda v: A.matvec(A.rmatvec(v)), None, None)
    weights = held_constant(_divided, "cg", normal, None, b)
    return with_derivatives(x, A.rmatvec(_solution("cg", normal, b, weights, None)))


@polyfill(linalg.lsqr)
def lsqr(
    A: Any,
    b: Any,
    damp: Any = 0.0,
    atol: Any = 1e-6,
    btol: Any = 1e-6,
    conlim: Any = 1e8,
    iter_lim: Any = None,
    show: Any = False,
    calc_var: Any = False,
    x0: Any = None,
) -> Any:
    keywords = {"atol": atol, "btol": btol, "conlim": conlim, "iter_lim": iter_lim, "show": show}
    return _least_squares("lsqr", A, b, damp, x0, keywords | {"calc_var": calc_var})


@polyfill(linalg.lsmr)
def lsmr(
    A: Any,
    b: Any,
    damp: Any = 0.0,
    atol: Any = 1e-6,
    btol: Any = 1e-6,
    conlim: Any = 1e8,
    maxiter: Any = None,
    show: Any = False,
    x0: Any = None,
) -> Any:
    keywords = {"atol": atol, "btol": btol, "conlim": conlim, "maxiter": maxiter, "show": show}
    return _least_squares("lsmr", A, b, damp, x0, keywords)
