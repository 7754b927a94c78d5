"""`eigsh` and `eigs`. ARPACK finds the pairs, and each is then differentiated implicitly."""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from tostatic.transpiler.registry import polyfill
from ...arguments import Array
from ...differentiation import derivative_order, detached, with_derivatives
from ...intrinsics import assume, counted
from ...python.prelude import refuse
from ...subprograms import with_callbacks
from .base import is_sparse
from .classes import class_for
from .construction import construct, eye
from .direct import Factors, deferred
from .host import solvers
from .operators import for_host, for_solver
from .planning import conjugate, poisoned


@polyfill(linalg.eigsh, name="eigsh")
@polyfill(linalg.eigs, name="eigs")
def eigenpairs(
    A: Any,
    k: Any = 6,
    M: Any = None,
    sigma: Any = None,
    which: Any = "LM",
    v0: Any = None,
    ncv: Any = None,
    maxiter: Any = None,
    tol: Any = 0,
    return_eigenvectors: Any = True,
    *,
    mode: Any = "normal",
    rng: Any = None,
    name: str,
) -> Any:
    A, M = for_solver(A), None if M is None else for_solver(M)
    if A.dtype.char not in "dD" or mode != "normal" or not (rng is None or isinstance(rng, int)):
        raise NotImplementedError
    dtype, is_hermitian = A.dtype, name == "eigsh"
    keywords = {"k": k, "which": which, "v0": v0, "ncv": ncv, "maxiter": maxiter, "tol": tol}
    keywords |= {} if rng is None else {"rng": rng}
    given = name, for_host(A, dtype), for_host(M, dtype), sigma
    values = np.empty(0, float if is_hermitian else complex)
    is_real = is_hermitian and dtype.kind == "f"
    assume(k < A.shape[0] - (not is_real), "nearly all eigenvalues are asked of ARPACK")
    if not return_eigenvectors and not (is_real and derivative_order()):
        wanted = with_callbacks(
            solvers.eigenpairs, values, *given, return_eigenvectors=False, **keywords
        )
        if not derivative_order():
            return wanted.reshape(k)
    like = values, np.empty((0, 0), dtype if is_hermitian else complex)
    values, vectors = with_callbacks(solvers.eigenpairs, like, *given, **keywords)
    values, vectors = values.reshape(k), vectors.reshape(A.shape[0], k)
    if derivative_order():
        values, vectors = _with_slopes(A, M, values, vectors, is_hermitian)
    if return_eigenvectors:
        return values, vectors
    if is_real:  # Without vectors or a shift, ARPACK puts the most wanted value last.
        rule = "LA" if sigma is not None else which
        sizes = np.abs(values) if rule in ("LM", "SM") else values
        return values[np.argsort(-sizes if rule in ("SM", "SA") else sizes)]
    wanted = wanted.reshape(k)  # These have been found by themselves, for the sake of their order.
    ranks = np.argsort(np.argsort(wanted.real + 1e-6 * wanted.imag))
    return with_derivatives(wanted, values[np.argsort(values.real + 1e-6 * values.imag)[ranks]])


def _explicit(A: Any, size: Any) -> Any:
    if A is None:
        return eye(size, format="csr", is_matrix=False)
    return A._matrix if is_sparse(A._matrix) else construct(A._matrix, cls=class_for("csr", False))


def _with_slopes(A: Any, M: Any, values: Array, vectors: Array, is_hermitian: bool) -> Any:
    """By Nelson's method: the largest component of a vector is held still, and then it is scaled.

    The matrix of each vector's system is factorised only if its derivative is needed.
    """
    has_matrices = A._matrix is not None and (M is None or M._matrix is not None)
    if not has_matrices and not (is_hermitian and derivative_order() == 1):
        refuse("these eigenvalues of a `LinearOperator` have no derivative")
    matrices = [_explicit(each, len(vectors)) for each in (A, M)] if has_matrices else None
    found_values, found_vectors = np.empty_like(values), np.empty_like(vectors)

    def weighted(v: Array) -> Array:
        return v if M is None else M.matvec(v)

    for j in counted(0, len(values)):
        start, left = vectors[:, j].copy(), conjugate(vectors[:, j]).copy()
        pin, v = int(np.argmax(np.abs(start))), start
        if matrices is not None:
            shifted = matrices[0] - values[j] * matrices[1]
            if not is_hermitian:
                unit = (np.arange(len(start)) == pin).astype(start.dtype)
                factors = Factors(shifted._mapped(detached), start.dtype, ("pinned", pin))
                left = detached(unit - factors._solve(unit @ shifted, True))
        for _ in (None,) * derivative_order():
            image, mass = A.matvec(v), weighted(v)
            value = np.sum(left * image) / np.sum(left * mass)
            r = image - value * mass
            if matrices is None:
                v = poisoned(start, np.sum(r))
            else:
                v = with_derivatives(start, v - deferred(shifted, r, "pinned", pin))
        size = np.sqrt(np.sum(conjugate(v) * weighted(v)).real)
        is_tied = np.sum(np.abs(values - values[j]) <= 1e-9 * np.abs(values).max()) > 1
        found_values[j] = value.real if is_hermitian else value
        found_vectors[:, j] = v * (detached(size) / size * (np.nan if is_tied else 1.0))
    return with_derivatives((values, vectors), (found_values, found_vectors))
