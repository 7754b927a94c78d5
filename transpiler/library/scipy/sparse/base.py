"""What all formats have in common: the operators, and conversions by way of `asformat`."""

import operator
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from tostatic.transpiler.registry import polyfill
from ...arguments import Array
from ...intrinsics import assume, counted
from ...python.containers import PolyfillClass
from ...python.prelude import refuse
from .classes import class_for
from .dense import as_matrix, plain
from .planning import is_number, is_scalar


@polyfill(sparse.issparse)
def is_sparse(x: Any) -> bool:
    return isinstance(x, (sparse.spmatrix, sparse.sparray))


@polyfill(sparse.isspmatrix)
def _is_matrix(x: Any) -> bool:
    return isinstance(x, sparse.spmatrix)


def _is_of_format(x: Any, *, cls: type) -> bool:
    return isinstance(x, cls)


for _format in ("csr", "csc", "coo", "dia", "bsr", "lil", "dok"):
    _test, _class = (
        getattr(sparse, n, None) for n in (f"isspmatrix_{_format}", f"{_format}_matrix")
    )
    polyfill(_test, cls=_class)(_is_of_format)


class Sparse(PolyfillClass):
    """A subclass has `_shape`, `dtype`, `_converted`, `_mapped`, `_transposed` and `toarray`."""

    _real: ClassVar[Any]  # As `real`, which on an instance is the real part.
    _format: ClassVar[str]  # Two, if `kron` has chosen by the density of an argument.
    _is_matrix: ClassVar[bool]
    may_be_probed = False
    __array_priority__ = 10.1

    @property
    def format(self) -> str:
        return self._format

    @property
    def shape(self) -> Any:
        if len(self._shape) != 2:
            refuse("a sparse array that has not two axes is used")
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> Any:
        return self.nnz

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of a sparse matrix is used")

    def given_to(self, function: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name in ("numpy.sum", "numpy.mean", "numpy.max", "numpy.min", "numpy.transpose"):
            return getattr(self, name[6:])(*args, **kwargs)
        if name in ("numpy.real", "numpy.imag", "numpy.shape", "numpy.ndim"):
            return getattr(self, name[6:])
        if name != "numpy.iscomplexobj":
            refuse(f"a sparse matrix is given to `{name}`")
        return self.dtype.kind == "c"

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        """NumPy takes the matrix for one object, and calls its method."""
        if len(args) > 1 or kwargs:
            refuse("a sparse matrix is given to a ufunc with several arguments")
        return abs(self) if ufunc is np.absolute else getattr(self, ufunc.__name__)()

    def __deepcopy__(self) -> Any:
        return self.copy()

    def __copy__(self) -> Any:
        refuse("a sparse matrix is copied shallowly")

    def _class(self, format: str) -> Any:
        return class_for(format, self._is_matrix)

    def _dense(self, a: Array) -> Any:
        return as_matrix(a) if self._is_matrix else a

    def _only_for_matrices(self, name: str) -> None:
        if not self._is_matrix:
            raise AttributeError(f"a sparse array has no attribute {name!r}")

    def get_shape(self) -> Any:
        self._only_for_matrices("get_shape")
        return self.shape

    def getH(self) -> Any:
        self._only_for_matrices("getH")
        return self.conj().T

    def getrow(self, i: Any) -> Any:
        self._only_for_matrices("getrow")
        return self.tocsr()[i, :].asformat("lil" if self._format == "lil" else "csr")

    def getcol(self, j: Any) -> Any:
        self._only_for_matrices("getcol")
        if self._format not in ("csr", "csc"):
            refuse("`getcol` is used in a format that is not compressed")
        return self.asformat(None)[:, j]

    def asfptype(self) -> Any:
        self._only_for_matrices("asfptype")
        return self.astype(np.promote_types(self.dtype, np.float32), copy=False)

    # Conversions.

    def asformat(self, format: Any, copy: Any = False) -> Any:
        if format is None or format == self._format:
            return self.copy() if copy else self
        if self._class(format) is None:
            raise ValueError(f"Format {format} is unknown.")
        return self._converted(format, copy)

    def tocsr(self, copy: Any = False) -> Any:
        return self.asformat("csr", copy)

    def tocsc(self, copy: Any = False) -> Any:
        return self.asformat("csc", copy)

    def tocoo(self, copy: Any = None) -> Any:
        return self.asformat("coo", self._format in ("csr", "csc") if copy is None else copy)

    def todia(self, copy: Any = False) -> Any:
        return self.asformat("dia", copy)

    def tolil(self, copy: Any = False) -> Any:
        return self.asformat("lil", copy)

    def todok(self, copy: Any = False) -> Any:
        return self.asformat("dok", copy)

    def todense(self, order: Any = None, out: Any = None) -> Any:
        return self._dense(self.toarray(order, out))

    def copy(self) -> Any:
        return self._mapped(lambda values: values.copy())

    def transpose(self, axes: Any = None, copy: Any = False) -> Any:
        if axes is not None:
            refuse("a sparse matrix is transposed with `axes`")
        return self._transposed().copy() if copy else self._transposed()

    @property
    def T(self) -> Any:
        return self._transposed()

    # Operators.

    def __len__(self) -> int:
        raise TypeError("sparse array length is ambiguous; use getnnz() or shape[0]")

    def __iter__(self) -> Any:
        for row in counted(0, self.shape[0]):
            yield self.asformat(None)[row, :]

    def __bool__(self) -> bool:
        refuse("the truth of a sparse matrix is tested")

    def _compared(self, test: Any, other: Any) -> Any:
        if not is_number(other) or self._format[:3] not in ("csr", "csc", "coo", "dia"):
            refuse("a sparse matrix is compared with something other than a number")
        assume(not test(0, other), "a comparison holds for the zeros of a sparse matrix")
        matrix = self.asformat("csc" if self._format == "csc" else "csr")
        return matrix._mapped_once(lambda values: test(values, other))._pruned()

    def __eq__(self, other: object) -> Any:
        return self._compared(operator.eq, other)

    def __ne__(self, other: object) -> Any:
        return self._compared(operator.ne, other)

    def __lt__(self, other: Any) -> Any:
        return self._compared(operator.lt, other)

    def __le__(self, other: Any) -> Any:
        return self._compared(operator.le, other)

    def __gt__(self, other: Any) -> Any:
        return self._compared(operator.gt, other)

    def __ge__(self, other: Any) -> Any:
        return self._compared(operator.ge, other)

    def _added(self, other: Any, subtracts: bool) -> Any:
        if is_sparse(other):
            return self._stored()._summed(other, subtracts, self)
        if is_scalar(other):
            assume(other == 0, "a number other than zero is added to a sparse matrix")
            return self.copy()
        if not isinstance(other, np.ndarray):
            refuse("a sparse matrix is added to something other than an array")
        other = np.broadcast_to(plain(other), self.shape)
        return self._dense(self.toarray() - other if subtracts else self.toarray() + other)

    def __add__(self, other: Any) -> Any:
        return self._added(other, False)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        return self._added(other, True)

    def __rsub__(self, other: Any) -> Any:
        return -(self - other)

    def __mul__(self, other: Any) -> Any:
        return self @ other if self._is_matrix and not is_scalar(other) else self.multiply(other)

    def __rmul__(self, other: Any) -> Any:
        if self._is_matrix and not is_scalar(other):
            return self.__rmatmul__(other)
        return self.multiply(other)

    def __truediv__(self, other: Any) -> Any:
        if is_sparse(other):
            refuse("a sparse matrix is divided by another")
        if not is_scalar(other):
            return self.multiply(np.divide(1, other))
        is_widened = np.can_cast(self.dtype, np.float64)
        return (self.astype(np.float64, copy=False) if is_widened else self) * (1 / other)

    def __matmul__(self, other: Any) -> Any:
        if is_scalar(other):
            raise ValueError("Scalar operands are not allowed, use '*' instead")
        if is_sparse(other):
            return self._stored()._times_sparse("matmul", other, self)
        if isinstance(other, linalg.LinearOperator):
            refuse("a sparse matrix is multiplied by a `LinearOperator`")
        product = self._stored()._times_dense(np.asarray(other), False)
        return self._dense(product) if isinstance(other, np.matrix) else product

    def __rmatmul__(self, other: Any) -> Any:
        if is_scalar(other):
            raise ValueError("Scalar operands are not allowed, use '*' instead")
        product = self._stored()._times_dense(np.asarray(other).T, True).T
        return self._dense(product) if isinstance(other, np.matrix) else product

    def dot(self, other: Any) -> Any:
        return self * other if is_number(other) else self @ other

    def multiply(self, other: Any) -> Any:
        if is_scalar(other):
            return self._mapped(lambda values: values * other)
        if is_sparse(other):
            return self._stored()._times_sparse("multiply", other, self)
        return self._stored()._scaled_by_dense(np.asarray(other))

    def __pow__(self, n: Any) -> Any:
        return matrix_power(self, n) if self._is_matrix else self.power(n)

    # Reductions.

    def sum(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        if out is not None or dtype is not None or isinstance(axis, tuple):
            refuse("a sparse matrix is summed with `dtype`, `out` or several axes")
        sums = self._stored()._sums(axis)
        if axis is None or not self._is_matrix:
            return sums
        return as_matrix(sums[None] if operator.index(axis) % 2 == 0 else sums[:, None])

    def mean(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        height, width = self.shape
        count = height * width if axis is None else self.shape[axis]
        return self.sum(axis, dtype, out) * (1.0 / count)

    def diagonal(self, k: Any = 0) -> Array:
        return self._stored()._diagonal(k)

    def trace(self, offset: Any = 0) -> Any:
        return self.diagonal(offset).sum()

    def count_nonzero(self) -> Any:
        return np.count_nonzero(self.tocsr()._canonical()._values())

    def nonzero(self) -> Any:
        entries = self.tocoo() if self._format != "csc" else self.tocsr().tocoo()
        is_kept = entries._values() != 0
        return entries.row[is_kept], entries.col[is_kept]


@polyfill(getattr(linalg, "matrix_power", None))
def matrix_power(A: Any, power: Any) -> Any:
    n = operator.index(power)
    if n < 1 or not is_sparse(A):
        refuse("a sparse matrix is raised to a power below 1")
    if n == 1:
        if A.shape[0] != A.shape[1]:
            raise TypeError("sparse matrix is not square")
        return A.copy()
    half = matrix_power(A, n // 2)
    return A @ half @ half if n % 2 else half @ half
