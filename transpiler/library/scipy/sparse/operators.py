"""`LinearOperator`, and the one form in which the solvers take any matrix."""

from typing import Any, ClassVar

import numpy as np
from scipy.sparse import linalg

from tostatic.transpiler.registry import polyfill, primitive
from ...arguments import Array, as_shape
from ...intrinsics import require_equal
from ...python.containers import PolyfillClass, stands_in
from ...python.prelude import refuse
from ...subprograms import compiled
from .base import is_sparse
from .planning import conjugate, is_number, require_host


class Operator(PolyfillClass):
    """One that is given by functions. So are the sums and products of operators."""

    real: ClassVar[type] = type(linalg.LinearOperator((1, 1), abs, dtype=float))
    may_be_probed = False
    ndim = 2
    __array_priority__ = 0.0  # NumPy leaves the operators to it.
    _matrix: Any = None

    def __init__(self, shape: Any, dtype: Any, *functions: Any) -> None:
        self.shape, self.dtype = shape, dtype
        self._matvec, self._rmatvec, self._matmat = functions

    def realised(self) -> Any:
        return linalg.LinearOperator(
            self.shape, self._matvec, self._rmatvec, self._matmat, self.dtype
        )

    def matvec(self, x: Any) -> Array:
        return _applied(self._matvec, self.shape, x)

    def rmatvec(self, x: Any) -> Array:
        if self._rmatvec is None:
            refuse("a `LinearOperator` has no `rmatvec`")
        return _applied(self._rmatvec, self.shape[::-1], x)

    def matmat(self, X: Any) -> Array:
        X = np.asarray(X)
        if X.ndim != 2:
            raise ValueError(f"expected 2-d ndarray or matrix, not {X.ndim}-d")
        require_equal(len(X), self.shape[1], "dimension mismatch")
        if self._matmat is not None:
            return np.asarray(self._matmat(X))
        return np.hstack([self.matvec(column.reshape(-1, 1)) for column in X.T])

    def dot(self, x: Any) -> Any:
        if is_operator(x):
            x = as_operator(x)
            require_equal(self.shape[1], x.shape[0], "shape mismatch")
            functions = lambda v: self.matvec(x.matvec(v)), lambda v: x.rmatvec(self.rmatvec(v))
            dtype = np.result_type(self.dtype, x.dtype)
            return Operator((self.shape[0], x.shape[1]), dtype, *functions, None)
        if is_number(x):
            functions = lambda v: x * self.matvec(v), lambda v: np.conj(x) * self.rmatvec(v)
            return Operator(self.shape, np.result_type(self.dtype, type(x)), *functions, None)
        if is_sparse(x) or isinstance(x, np.matrix):
            refuse("a `LinearOperator` is applied to something other than an array")
        x = np.asarray(x)
        return self.matvec(x) if x.ndim == 1 else self.matmat(x)

    __call__ = __mul__ = dot

    def __matmul__(self, other: Any) -> Any:
        if is_number(other):
            raise ValueError("Scalar operands are not allowed, use '*' instead")
        return self.dot(other)

    def __rmatmul__(self, other: Any) -> Any:
        return (self.T @ np.asarray(other).T).T

    def __rmul__(self, other: Any) -> Any:
        return self.dot(other) if is_number(other) else self.__rmatmul__(other)

    def __neg__(self) -> Any:
        return self.dot(-1)

    def __add__(self, other: Any) -> Any:
        if not is_operator(other):
            return NotImplemented
        if self.shape != other.shape:
            raise ValueError("cannot add operators: shape mismatch")
        other = as_operator(other)
        return Operator(
            self.shape,
            np.result_type(self.dtype, other.dtype),
            lambda v: self.matvec(v) + other.matvec(v),
            lambda v: self.rmatvec(v) + other.rmatvec(v),
            None,
        )

    def __sub__(self, other: Any) -> Any:
        return self + (-other)

    def adjoint(self) -> Any:
        return Operator(self.shape[::-1], self.dtype, self._rmatvec, self._matvec, None)

    def transpose(self) -> Any:
        return Operator(
            self.shape[::-1],
            self.dtype,
            lambda v: conjugate(self.rmatvec(conjugate(v))),
            lambda v: conjugate(self.matvec(conjugate(v))),
            None,
        )

    H, T = property(adjoint), property(transpose)


class MatrixOperator(Operator):
    real: ClassVar[type] = type(linalg.aslinearoperator(np.eye(1)))

    def __init__(self, matrix: Any) -> None:
        self.shape, self.dtype, self._matrix = matrix.shape, matrix.dtype, matrix

    def realised(self) -> Any:
        return linalg.aslinearoperator(self._matrix)

    def _matvec(self, x: Array) -> Array:
        return self._matrix @ x

    _matmat = _matvec

    def _rmatvec(self, x: Array) -> Array:
        return conjugate(conjugate(x).T @ self._matrix).T


_PRIVATE = {f"_{n}": f"_CustomLinearOperator__{n}_impl" for n in ("matvec", "rmatvec", "matmat")}
if set(_PRIVATE.values()) <= set(vars(linalg.LinearOperator((1, 1), abs, dtype=float))):
    stands_in(Operator, shape="shape", dtype="dtype", **_PRIVATE)
stands_in(MatrixOperator, shape="shape", dtype="dtype", _matrix="A")


def _applied(function: Any, shape: Any, x: Any) -> Array:
    if isinstance(x, np.matrix):
        refuse("a `LinearOperator` is applied to an `np.matrix`")
    x = np.asarray(x)
    if x.ndim not in (1, 2) or x.size != len(x) or len(x) != shape[1]:
        raise ValueError("dimension mismatch")
    return np.asarray(function(x)).reshape((shape[0], 1)[: x.ndim])


def is_operator(x: Any) -> bool:
    return isinstance(x, linalg.LinearOperator)


@polyfill(linalg.LinearOperator)
def linear_operator(
    shape: Any, matvec: Any, rmatvec: Any = None, matmat: Any = None, dtype: Any = None
) -> Any:
    shape = as_shape(shape)
    if len(shape) != 2:
        raise NotImplementedError
    if dtype is None:
        dtype = _applied(matvec, shape, np.zeros(shape[1], np.int8)).dtype
    return Operator(shape, np.dtype(dtype), matvec, rmatvec, matmat)


@polyfill(linalg.aslinearoperator)
def _aslinearoperator(A: Any) -> Any:
    return A if is_operator(A) else as_operator(A)


def as_operator(A: Any) -> Any:
    if is_operator(A):
        return A if type(A) in (Operator.real, MatrixOperator.real) else _of_subclass(A)
    if not (is_sparse(A) or (isinstance(A, np.ndarray) and A.ndim == 2)):
        raise NotImplementedError
    return MatrixOperator(A if is_sparse(A) else np.asarray(A))


@polyfill(linalg.LinearOperator.__init__)
def _initialise(self: Any, dtype: Any, shape: Any) -> None:
    if dtype is None:
        raise NotImplementedError
    self.dtype, self.shape = np.dtype(dtype), as_shape(shape)


@primitive()
def _defines(cls: type, name: str) -> bool:
    return getattr(cls, name) is not getattr(linalg.LinearOperator, name)


def _of_subclass(A: Any) -> Any:
    """The user's own class, if it has `_matvec`, and leaves the public methods as they are."""
    cls = type(A)
    if not _defines(cls, "_matvec") or any(_defines(cls, name) for name in _NOT_REPLACED):
        refuse("a subclass of `LinearOperator` replaces more than `_matvec` and `_rmatvec`")
    functions = [getattr(A, n) if _defines(cls, n) else None for n in ("_rmatvec", "_matmat")]
    return Operator(A.shape, A.dtype, A._matvec, *functions)


def _inherited(self: Any, *args: Any, name: str) -> Any:
    return getattr(_of_subclass(self), name)(*args)


_NOT_REPLACED = ("matvec", "rmatvec", "matmat", "dot", "_adjoint", "_transpose")
for _name in ("matvec", "rmatvec", "matmat", "dot", "__matmul__", "__mul__", "__call__"):
    polyfill(getattr(linalg.LinearOperator, _name), name=_name)(_inherited)


def for_solver(A: Any) -> Any:
    """An operator whose matrix, if it has one, is in the format with the quickest products."""
    require_host()
    found = as_operator(A)
    if not is_sparse(found._matrix):
        return found
    return MatrixOperator(found._matrix.tocsr()._recast(False))


def for_host(A: Any, dtype: Any, needs_adjoint: bool = False) -> Any:
    """What `host/solvers.operator_of` takes, for vectors of this dtype."""
    if A is None or A._matrix is not None:
        return A and (A._matrix._parts() if is_sparse(A._matrix) else A._matrix)
    forward = compiled(A.matvec, np.empty(A.shape[1], dtype))
    backward = compiled(A.rmatvec, np.empty(A.shape[0], dtype)) if needs_adjoint else None
    return A.shape, forward, backward, None, A.dtype
