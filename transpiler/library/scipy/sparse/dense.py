"""The `np.matrix` that the sums of a sparse matrix and `todense` give."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...python.containers import PolyfillClass
from ...python.prelude import refuse
from .planning import is_number, is_plain

_METHODS = ("sum", "mean", "max", "min", "transpose")
_GIVE_MATRICES = ("real", "imag", "squeeze", "linalg.inv", "linalg.pinv", "linalg.cholesky")
_GIVE_ARRAYS = (
    *("array", "asarray", "ascontiguousarray", "ravel", "diag", "shape", "linalg.norm"),
    *("linalg.det", "linalg.slogdet", "linalg.eigvals", "linalg.eigvalsh", "linalg.cond"),
)


def plain(value: Any) -> Any:
    return value.A if isinstance(value, np.matrix) else value


def as_matrix(a: Any) -> Any:
    return a if np.ndim(a) == 0 else DenseMatrix(np.atleast_2d(a))


class DenseMatrix(PolyfillClass):
    real = np.matrix
    ndim = 2
    __array_priority__ = 10.0

    def __init__(self, array: Array) -> None:
        if array.ndim != 2:
            raise ValueError("shape too large to be a matrix.")
        self.A = array

    def realised(self) -> Any:
        return self.A.view(np.matrix)

    def __array__(self) -> Array:
        return self.A

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        if kwargs or ufunc.nout != 1:
            refuse("an `np.matrix` is given to a ufunc with keywords or several results")
        return as_matrix(ufunc(*[plain(each) for each in args]))

    def given_to(self, function: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        short, rest = name.removeprefix("numpy."), [plain(each) for each in args]
        if short in _METHODS:
            return getattr(self, short)(*args, **kwargs)
        if short in _GIVE_ARRAYS or name.startswith("scipy.linalg"):
            return function(self.A, *rest, **kwargs)
        if short in _GIVE_MATRICES or (short == "linalg.solve" and isinstance(args[0], np.matrix)):
            return as_matrix(function(self.A, *rest, **kwargs))
        if short != "linalg.solve":
            refuse(f"an `np.matrix` is given to `{name}`")
        return function(self.A, *rest)

    def __array_wrap__(self, array: Array) -> Any:
        """By having this method, it leaves to Python the functions that get it further on."""
        return as_matrix(array)

    @property
    def A1(self) -> Array:
        return self.A.ravel()

    @property
    def T(self) -> Any:
        return DenseMatrix(self.A.T)

    @property
    def shape(self) -> Any:
        return self.A.shape

    @property
    def size(self) -> Any:
        return self.A.size

    @property
    def dtype(self) -> Any:
        return self.A.dtype

    @property
    def real_part(self) -> Any:
        return DenseMatrix(self.A.real)

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of an `np.matrix` is used")

    def __eq__(self, other: object) -> Any:
        return as_matrix(plain(other) == self.A)

    def __ne__(self, other: object) -> Any:
        return as_matrix(plain(other) != self.A)

    def __lt__(self, other: Any) -> Any:
        return as_matrix(plain(other) > self.A)

    def __le__(self, other: Any) -> Any:
        return as_matrix(plain(other) >= self.A)

    def __gt__(self, other: Any) -> Any:
        return as_matrix(plain(other) < self.A)

    def __ge__(self, other: Any) -> Any:
        return as_matrix(plain(other) <= self.A)

    def __bool__(self) -> bool:
        return bool(self.A)

    def getA(self) -> Array:
        return self.A

    def getA1(self) -> Array:
        return self.A1

    def transpose(self) -> Any:
        return self.T

    def copy(self) -> Any:
        return DenseMatrix(self.A.copy())

    def astype(self, dtype: Any) -> Any:
        return DenseMatrix(self.A.astype(dtype))

    def ravel(self, order: Any = "C") -> Any:
        return as_matrix(self.A.ravel(order))

    def flatten(self, order: Any = "C") -> Any:
        return as_matrix(self.A.flatten(order))

    def reshape(self, *shape: Any) -> Any:
        return as_matrix(self.A.reshape(*shape))

    def tolist(self) -> Any:
        return self.A.tolist()

    def sum(self, axis: Any = None) -> Any:
        return as_matrix(self.A.sum(axis, keepdims=axis is not None))

    def mean(self, axis: Any = None) -> Any:
        return as_matrix(self.A.mean(axis, keepdims=axis is not None))

    def max(self, axis: Any = None) -> Any:
        return as_matrix(self.A.max(axis, keepdims=axis is not None))

    def min(self, axis: Any = None) -> Any:
        return as_matrix(self.A.min(axis, keepdims=axis is not None))

    def __len__(self) -> int:
        return len(self.A)

    def __getitem__(self, key: Any) -> Any:
        found = self.A[plain(key)]
        is_column = isinstance(key, tuple) and len(key) > 1 and is_number(key[1])
        return as_matrix(found[:, None] if is_column and found.ndim == 1 else found)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.A[plain(key)] = plain(value)

    def __neg__(self) -> Any:
        return DenseMatrix(-self.A)

    def __abs__(self) -> Any:
        return DenseMatrix(abs(self.A))

    def __add__(self, other: Any) -> Any:
        return as_matrix(self.A + plain(other))

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return as_matrix(self.A - plain(other))

    def __rsub__(self, other: Any) -> Any:
        return as_matrix(other - self.A)

    def __truediv__(self, other: Any) -> Any:
        return as_matrix(self.A / plain(other))

    def __rtruediv__(self, other: Any) -> Any:
        return as_matrix(other / self.A)

    def __matmul__(self, other: Any) -> Any:
        return as_matrix(self.A @ plain(other))

    def __rmatmul__(self, other: Any) -> Any:
        return as_matrix(other @ self.A)

    def __mul__(self, other: Any) -> Any:
        if is_number(other):
            return DenseMatrix(self.A * other)
        return self @ (np.atleast_2d(other) if is_plain(other) else other)

    def __rmul__(self, other: Any) -> Any:
        return self * other if is_number(other) else as_matrix(other @ self.A)

    def __iadd__(self, other: Any) -> Any:
        np.add(self.A, plain(other), out=self.A)
        return self

    def __isub__(self, other: Any) -> Any:
        np.subtract(self.A, plain(other), out=self.A)
        return self

    def __itruediv__(self, other: Any) -> Any:
        np.divide(self.A, plain(other), out=self.A)
        return self

    def __imul__(self, other: Any) -> Any:
        self.A[...] = plain(self * other)
        return self
