"""The direct solvers. Their derivatives are the rules of `host/factors.solve`."""

import warnings
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tostatic.transpiler.registry import polyfill
from ...arguments import Array
from ...declared import Result, before_loops, declared_call
from ...differentiation import derivative_order, detached, with_derivatives
from ...intrinsics import assume, require_equal, surely
from ...python.containers import PolyfillClass, stands_in
from ...python.prelude import refuse
from .base import is_sparse
from .classes import class_for
from .construction import construct, eye, triangle
from .host import factors, pivots
from .planning import is_plain, require_host

_TICKET = Result(np.dtype(np.int64), (1,))


def solved(
    data: Array, b: Array, pattern: Any, options: Any, ticket: Array, transposes: bool
) -> Array:
    like = Result(data.dtype, b.shape, order="F")
    b = b.astype(data.dtype, copy=False)
    return declared_call((like,), factors.solve, data, b, pattern, options, ticket, transposes)[0]


class Factors(PolyfillClass):
    """A `SuperLU`. One from outside has no pattern, and its `_data` only tell the dtype."""

    real: ClassVar[type] = linalg.SuperLU
    may_be_probed = False
    _pattern: Any = None
    _options: Any = None

    def __init__(self, matrix: Any, dtype: Any, options: Any) -> None:
        pattern, data = matrix._parts()
        self.shape, self._pattern, self._options = matrix.shape, pattern, options
        self._data = data.astype(dtype)  # A copy, as the matrix may change.
        (history,) = before_loops(lambda: declared_call((_TICKET,), factors.new_history))
        given = pattern, self._data, options, history
        (self._ticket,) = declared_call((_TICKET,), factors.factorise, *given)

    def realised(self) -> Any:
        return factors.scipy_factors(self._pattern, self._data, self._options)

    def _solve(self, b: Array, transposes: bool = False) -> Array:
        return solved(self._data, b, self._pattern, self._options, self._ticket, transposes)

    def _from_superlu(self, function: Any, *dtypes: Any) -> Any:
        """What shows SuperLU's choice of pivots takes a factorisation by SuperLU."""
        if self._pattern is None or self._options[0] != "splu":
            refuse("the triangles of incomplete factors, or of factors from outside, are used")
        likes = tuple([Result(np.dtype(dtype), self.shape[:1]) for dtype in dtypes])
        return declared_call(likes, function, self._data, self._pattern, self._options)

    L = property(lambda self: _Triangle(self, "L"))
    U = property(lambda self: _Triangle(self, "U"))
    perm_r = property(lambda self: self._from_superlu(pivots.permutations, np.intc, np.intc)[0])
    perm_c = property(lambda self: self._from_superlu(pivots.permutations, np.intc, np.intc)[1])

    def solve(self, rhs: Any, trans: Any = "N") -> Array:
        require_host()
        if not is_plain(rhs) or trans not in ("N", "T", "H"):
            refuse("`SuperLU.solve` is given these arguments")
        if not np.can_cast(rhs.dtype, self._data.dtype):
            raise TypeError(f"Cannot cast array data from {rhs.dtype} to {self._data.dtype}")
        if rhs.ndim not in (1, 2):
            raise ValueError("b must be a vector or a matrix")
        require_equal(len(rhs), self.shape[0], "b is of incompatible size")
        if trans == "H" and self._data.dtype.kind == "c":
            return self._solve(rhs.conj(), True).conj()
        return self._solve(rhs, trans != "N")


class _Triangle(PolyfillClass):
    """`L` or `U` of a `SuperLU`, of which only the diagonal is compiled."""

    real: ClassVar[type] = type(linalg.splu(sparse.csc_array([[1.0]])).U)
    may_be_probed = False

    def __init__(self, factors: Factors, name: str) -> None:
        if not derivative_order():
            refuse(f"`SuperLU.{name}` is used")  # Python then needs only SuperLU's factors.
        self._factors, self._name = factors, name

    def realised(self) -> Any:
        return getattr(self._factors, self._name)

    def diagonal(self) -> Array:
        dtype = self._factors._data.dtype
        if self._name == "L":
            return np.ones(self._factors.shape[0], dtype)
        return self._factors._from_superlu(pivots.pivots, dtype)[0]


def deferred(matrix: Any, r: Array, *options: Any) -> Array:
    """Zeros, with the derivatives of a solve by the constant matrix. Only they need its factors."""
    return Factors(matrix._mapped(detached), r.dtype, options)._solve(r - detached(r))


stands_in(Factors, shape="shape", _ticket=factors.ticket_for, _data=factors.specimen_for)


def _square(A: Any, formats: tuple[str, ...], complaint: str) -> Any:
    """The matrix of a system. SciPy converts it, with a warning, unless it has one of `formats`."""
    require_host()
    if not is_sparse(A) or A._format[:3] not in formats:
        warnings.warn(complaint, sparse.SparseEfficiencyWarning, stacklevel=2)
        A = A.tocsc() if is_sparse(A) else construct(A, cls=class_for("csc", False))
    elif not A._has_first_format():
        warnings.warn(complaint, sparse.SparseEfficiencyWarning, stacklevel=2)
    else:
        A._tidy()
    if A.shape[0] != A.shape[1]:
        raise ValueError(f"matrix must be square (has shape {A.shape})")
    return A


def _inexact(dtype: Any) -> Any:
    return np.promote_types(dtype, np.float32)


def _options(name: str, **keywords: Any) -> Any:
    return name, *[(key, value) for key, value in keywords.items() if value is not None]


@polyfill(linalg.spsolve)
def spsolve(A: Any, b: Any, permc_spec: Any = None, use_umfpack: Any = True) -> Any:
    matrix = _square(A, ("csc", "csr"), "spsolve requires A be CSC or CSR matrix format")
    rhs = b.toarray() if is_sparse(b) else np.asarray(b)
    if rhs.ndim not in (1, 2):
        raise NotImplementedError
    require_equal(len(rhs), matrix.shape[0], "matrix - rhs dimension mismatch")
    dtype = np.promote_types(_inexact(matrix.dtype), rhs.dtype)
    x = Factors(matrix, dtype, _options("spsolve", permc_spec=permc_spec))._solve(rhs)
    if x.ndim == 1 or surely(x.shape[1] == 1):
        return x.ravel()
    assume(x.shape[1] != 1, "a right-hand side has turned out to be one column")
    if not is_sparse(b):
        return x
    return construct(
        x, cls=class_for(A._format if A is matrix else "csc", A is matrix and A._is_matrix)
    )


@polyfill(linalg.inv)
def inv(A: Any) -> Any:
    if not is_sparse(A):
        raise NotImplementedError
    return spsolve(A, eye(A.shape[0], dtype=A.dtype, format="csc", is_matrix=A._is_matrix))


@polyfill(linalg.splu)
def splu(
    A: Any,
    permc_spec: Any = None,
    diag_pivot_thresh: Any = None,
    relax: Any = None,
    panel_size: Any = None,
    options: Any = None,
) -> Any:
    matrix = _square(A, ("csc",), "splu converted its input to CSC format")
    given = _options(
        "splu",
        permc_spec=permc_spec,
        diag_pivot_thresh=diag_pivot_thresh,
        relax=relax,
        panel_size=panel_size,
        options=None if options is None else tuple(options.items()),
    )
    return Factors(matrix, _inexact(matrix.dtype), given)


@polyfill(linalg.spilu)
def spilu(A: Any, drop_tol: Any = None, fill_factor: Any = None, **keywords: Any) -> Any:
    """It serves to precondition. As it drops entries, it has no derivative by the matrix."""
    if "options" in keywords:
        raise NotImplementedError
    matrix = _square(A, ("csc",), "spilu converted its input to CSC format")
    matrix = matrix._mapped(lambda values: with_derivatives(values, values * np.nan))
    given = _options("spilu", drop_tol=drop_tol, fill_factor=fill_factor, **keywords)
    return Factors(matrix, _inexact(matrix.dtype), given)


@polyfill(linalg.factorized)
def factorized(A: Any) -> Any:
    return splu(A).solve


@polyfill(linalg.spsolve_triangular)
def spsolve_triangular(
    A: Any,
    b: Any,
    lower: Any = True,
    overwrite_A: Any = False,
    overwrite_b: Any = False,
    unit_diagonal: Any = False,
) -> Array:
    rhs = np.asarray(b)
    if overwrite_A or overwrite_b or rhs.ndim not in (1, 2):
        raise NotImplementedError
    complaint = "CSC or CSR matrix format is required. Converting to CSC matrix."
    matrix = _square(A.copy() if is_sparse(A) else A, ("csc", "csr"), complaint)
    require_equal(len(rhs), matrix.shape[0], "spsolve_triangular")
    rows, columns, _ = matrix._triplets(False)
    assume(np.all(rows >= columns if lower else rows <= columns), "the matrix is not triangular")
    strict = int(bool(unit_diagonal))
    part = (
        triangle(matrix, -strict, function=sparse.tril)
        if lower
        else triangle(matrix, strict, function=sparse.triu)
    )
    if unit_diagonal:
        part = part + eye(len(rhs), dtype=part.dtype, is_matrix=part._is_matrix)
    elif np.any(matrix.diagonal() == 0):
        raise np.linalg.LinAlgError("A is singular: zero entry on diagonal.")
    dtype = np.promote_types(_inexact(matrix.dtype), rhs.dtype)
    return Factors(
        part.tocsc(), dtype, _options("triangular", permc_spec="NATURAL", diag_pivot_thresh=0.0)
    )._solve(rhs)
