"""Calls of SciPy's iterative solvers, on operators in the form of `operators.for_host`."""

from typing import Any

import numpy as np
from scipy.sparse import linalg

from . import multifrontal
from .patterns import packed, unpacked


def operator_of(given: Any) -> Any:
    if not isinstance(given, tuple):
        return given
    return unpacked(*given) if len(given) == 2 else linalg.LinearOperator(*given)


def iterate(name: str, A: Any, b: Any, M: Any, **keywords: Any) -> Any:
    """The first result is the solution. A matrix that is not given is left out."""
    keywords |= {} if M is None else {"M": operator_of(M)}
    x, *others = getattr(linalg, name)(operator_of(A), b, **keywords)
    return x.copy(), *(np.array(each) if np.ndim(each) else float(each) for each in others)


def eigenpairs(name: str, A: Any, M: Any, sigma: Any, **keywords: Any) -> Any:
    """A real shift is inverted by our own factors, if they serve."""
    A, M = operator_of(A), operator_of(M)
    are_sparse = all(each is None or hasattr(each, "nnz") for each in (A, M))
    is_usual = keywords["k"] < A.shape[0] - 1 and A.shape[0] == A.shape[1] and A.dtype.char in "dD"
    if are_sparse and is_usual and isinstance(sigma, int | float) and keywords["which"] == "LM":
        identity = type(A)((np.ones(A.shape[0]), np.diag_indices(A.shape[0])))
        shifted = A - sigma * (identity if M is None else M) if sigma else A
        if factors := multifrontal.factorise(packed(shifted), shifted.data):

            def solve(b: Any) -> Any:
                return factors.solve(b, False)

            keywords["OPinv"] = linalg.LinearOperator(A.shape, solve, dtype=shifted.dtype)
    return getattr(linalg, name)(A, M=M, sigma=sigma, **keywords)
