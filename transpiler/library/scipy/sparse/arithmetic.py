"""Functions of a sparse matrix's values, and its sums and products."""

import operator
from typing import Any

import numpy as np

from ...arguments import Array
from ...differentiation import derivative_order
from ...intrinsics import assume, take_inside
from ...python.prelude import refuse
from .base import is_sparse
from .classes import class_after, class_for
from .host import plans
from .host.patterns import STORED
from .planning import alike, field, filled, is_scalar, planned, require_shape, scattered
from .products import times_dense
from .stored import Stored, moved

_KEEP_ZERO = """arcsin arcsinh arctan arctanh ceil deg2rad expm1 floor log1p rad2deg rint sign sin
    sinh sqrt tan tanh trunc""".split()


class Arithmetic(Stored):
    # Functions of each value.

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: Any = True) -> Any:
        if np.dtype(dtype) == self.dtype:
            return self.copy() if copy else self
        return self._mapped(lambda values: values.astype(dtype, casting=casting))._canonical()

    def __neg__(self) -> Any:
        if self.dtype.kind == "b":
            refuse("a sparse matrix of bools is negated")
        return self._mapped(np.negative)

    def _mapped_once(self, function: Any) -> Any:
        """A function that is not linear, and so needs each entry in one slot."""
        self._tidy()
        return self._canonical()._mapped(function)

    def __abs__(self) -> Any:
        return self._mapped_once(np.abs)

    def power(self, n: Any, dtype: Any = None) -> Any:
        if not is_scalar(n):
            refuse("a sparse matrix is raised to an array")
        assume(n != 0, "a sparse matrix is raised to the power 0")
        assume(n > 0 or len(self._parts()[1]) == len(self._values()), "a zero is inverted")
        return self._mapped_once(lambda values: values.astype(dtype or self.dtype) ** n)

    def conjugate(self, copy: Any = True) -> Any:
        if self.dtype.kind == "c":
            return self._mapped(np.conjugate)
        return self.copy() if copy else self

    conj = conjugate

    @property
    def real_part(self) -> Any:
        return self._mapped(np.real)

    @property
    def imag(self) -> Any:
        return self._mapped(lambda a: a.imag if a.dtype.kind == "c" else np.zeros_like(a))

    def __imul__(self, other: Any) -> Any:
        if not is_scalar(other):
            return NotImplemented
        np.multiply(self._data, other, out=self._data)
        return self

    def __itruediv__(self, other: Any) -> Any:
        return self.__imul__(1.0 / other) if is_scalar(other) else NotImplemented

    # Sums and products.

    def _paired(self, name: str, other: Any, original: Any) -> Any:
        """The class of an operation's result, and the operands that give it with no zeros lost."""
        cls = class_after(name, original._class(original._format), other._class(other._format))
        if cls is None:
            refuse("the format of a Kronecker product decides that of a result")
        if cls._format == "dia":
            return cls, self, other
        format, b = "csc" if cls._format[:3] == "csc" else "csr", other._stored()
        if self._format == "dia" and "bsr" in b._format and name == "add":
            return cls, b, self.tocsr()  # SciPy lets the other one add.
        a = self.asformat(format) if original._format in ("dia", "lil", "dok") else self
        return cls, a, b.asformat(format) if b._format == "dia" else b

    def _summed(self, other: Any, subtracts: bool, original: Any) -> Any:
        require_shape(other.shape, self.shape)
        cls, a, b = self._paired("sub" if subtracts else "add", other, original)
        (left, x), (right, y) = a._parts(), b._parts()
        dtype = np.result_type(x, y)
        x, y = x.astype(dtype, copy=False), y.astype(dtype, copy=False)
        values, stored = np.concatenate([x, -y if subtracts else y]), _stored_class(cls)
        found = moved(stored, self.shape, values, plans.summed, (left, right), subtracts)
        return _finished(found, cls)

    def _paired_by(self, function: Any, other: Any) -> Any:
        """An elementwise function of two sparse matrices that keeps zeros."""
        if not is_sparse(other) or self._format not in ("csr", "csc", "coo"):
            refuse("`maximum` or `minimum` is given something other than a sparse matrix")
        require_shape(other.shape, self.shape)
        cls = self._class("csc" if self._format == "csc" else "csr")
        (left, x), (right, y) = [each.asformat(cls._format)._parts() for each in (self, other)]
        a, b = [
            moved(cls, self.shape, np.concatenate(parts), plans.summed, (left, right), False)
            for parts in ((x, np.zeros_like(y)), (np.zeros_like(x), y))
        ]
        return a._mapped(lambda values: function(values, alike(b._data, values)))._pruned()

    def maximum(self, other: Any) -> Any:
        return self._paired_by(np.maximum, other)

    def minimum(self, other: Any) -> Any:
        return self._paired_by(np.minimum, other)

    def _times_sparse(self, how: str, other: Any, original: Any) -> Any:
        shape = self.shape
        if how == "matmul":
            shape = shape[0], other.shape[1]
        else:
            assume(other.shape == shape, "sparse matrices of different shapes are multiplied")
        cls, a, b = self._paired(how, other, original)
        return _finished(product(_stored_class(cls), shape, how, a, b, None), cls)

    def _times_dense(self, x: Array, transposes: bool) -> Array:
        return times_dense(self, x, transposes)

    def _scaled_by_dense(self, other: Array) -> Any:
        if other.ndim > 2:
            refuse("a sparse matrix is multiplied by an array of more than two axes")
        other = np.atleast_2d(other)
        fits = other.shape[0] in (1, self.shape[0]) and other.shape[1] in (1, self.shape[1])
        assume(fits and other.size != 1, "a sparse matrix is broadcast in `multiply`")
        found = (
            self
            if self._format == "dia"
            else (self if self._format == "csc" else self.tocsr()).tocoo()
        )
        rows, columns, _ = found._triplets()
        factors = take_inside(np.broadcast_to(other, self.shape), rows, columns)
        return found._mapped(lambda values: alike(values, factors) * factors)

    def _sums(self, axis: Any) -> Any:
        rows, columns, data = self._triplets()
        data = data.astype(np.sum(data[:0]).dtype, copy=False)
        if axis is None:
            if self._format in ("csr", "csc", "coo"):
                self._tidy()
            return data.sum()
        if operator.index(axis) not in (-2, -1, 0, 1):
            raise ValueError("axis out of range")
        is_down = operator.index(axis) % 2 == 0
        return scattered(self.shape[int(is_down)], columns if is_down else rows, data)

    def _diagonal(self, k: Any) -> Array:
        (rows, columns, data), (height, width) = self._triplets(), self.shape
        sums = scattered(height, rows, np.where(columns - rows == k, data, data.dtype.type(0)))
        return sums[max(-k, 0) : max(min(height, width - k), 0)].copy() if k else sums[:width]

    def _extreme(self, function: Any, axis: Any) -> Any:
        if axis is not None or self._format == "dia" or self.dtype.kind == "c":
            refuse("the extremes of a sparse matrix are taken along an axis")
        self._tidy()
        (height, width), values = self.shape, self._canonical()._parts()[1]
        return function(
            values if len(values) == height * width else np.append(values, values.dtype.type(0))
        )

    def max(self, axis: Any = None) -> Any:
        return self._extreme(np.max, axis)

    def min(self, axis: Any = None) -> Any:
        return self._extreme(np.min, axis)


def _method_for(ufunc: np.ufunc) -> Any:
    return lambda self: self._mapped_once(ufunc)


for _name in _KEEP_ZERO:
    setattr(Arithmetic, _name, _method_for(getattr(np, _name)))


def product(cls: Any, shape: Any, how: str, a: Any, b: Any, format: Any) -> Any:
    """Of two matrices. A ghost counts as absent beside a value that is not finite."""
    (left, x), (right, y), order = a._parts(), b._parts(), derivative_order()
    pattern, targets, i, j = planned(4, plans.multiplied, (left, right), how, format, order)
    i, j = alike(i, targets), alike(j, targets)
    terms = take_inside(x, i) * take_inside(y, j)
    if order and terms.dtype.kind in "fc":
        is_ghost = (i >= field(left, STORED)) | (j >= field(right, STORED))
        terms = np.where(is_ghost & np.isnan(terms), 0, terms)
    return cls(shape, pattern, filled(pattern, targets, terms))


def _stored_class(cls: Any) -> Any:
    return class_for("csr", cls._is_matrix) if cls._format in ("lil", "dok") else cls


def _finished(found: Any, cls: Any) -> Any:
    """SciPy drops the zeros that a sum or a product comes to, except from diagonals."""
    return found if cls._format == "dia" else found._pruned().asformat(cls._format)
