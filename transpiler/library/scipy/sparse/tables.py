"""The formats that are filled entry by entry, LIL and DOK, as a hash table over lists."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...differentiation import derivative_order, varies
from ...intrinsics import assume, counted
from ...python.containers import PolyfillClass
from ...python.prelude import refuse
from . import keys
from .base import Sparse, is_sparse
from .host import plans
from .host.patterns import STORED, real_class
from .planning import field, is_scalar, require_host, require_shape
from .stored import moved

_MOST_BUCKETS = 1 << 22


class Table(Sparse):
    """An entry's key is its position in the flattened matrix. `_next` chains those of a bucket.

    An entry that is set to zero stays, since it may have a derivative. Its *stamp* is then 0. The
    stamps of the others rise in the order in which SciPy's dict would have them.
    """

    _outside: Any = None  # A table from outside comes as a COO matrix, and is only read.

    def __init__(self, shape: Any, dtype: Any) -> None:
        require_host()
        self._shape, self._specimen, self._clock = shape, np.empty(0, dtype), 0
        self._clear()

    def _clear(self) -> None:
        height, width = self._shape
        self._heads = np.full(min(height * width, 8 * (height + width), _MOST_BUCKETS) | 1, -1)
        self._next, self._keys, self._stamps = [-1], [0], [0]  # A first entry gives them types.
        self._values = [self.dtype.type(0)]

    def realised(self) -> Any:
        stamps = np.array(self._stamps)
        order = np.argsort(stamps)[np.count_nonzero(stamps == 0) :]
        places = np.divmod(np.array(self._keys)[order], max(self._shape[1], 1))
        values = np.array(self._values, self._specimen.dtype)[order]
        made = real_class("coo", self._is_matrix)((values, places), self._shape)
        if self._format == "lil":
            made = made.tolil()
            for row in made.data:
                row[:] = map(values.dtype.type, row)
            return made
        made.has_canonical_format = True  # So that the order stays.
        return made.todok()

    @property
    def dtype(self) -> Any:
        return self._specimen.dtype if self._outside is None else self._outside.dtype

    @property
    def nnz(self) -> Any:
        return self._stored().nnz

    def _stored(self) -> Any:
        return self.tocsr()

    def _converted(self, format: str, copy: Any) -> Any:
        if format in ("lil", "dok"):
            return self._class(format)(self.shape, self.dtype)._loaded(self.tocoo())
        if self._outside is not None:
            return self._outside.asformat(format, True)
        direct = format if format in ("csr", "csc") or self._format == "dok" else "csr"
        cls = self._class(direct if direct in ("csr", "csc") else "coo")
        values, *index = (np.array(each)[1:] for each in (self._values, self._keys, self._stamps))
        given = cls.real, self.shape, *index, varies(values)
        return moved(cls, self.shape, values, plans.from_table, (), *given).asformat(format)

    def _loaded(self, other: Any) -> Any:
        """It takes the entries of a matrix in another format, explicit zeros included."""
        other = other.tocsr() if self._format == "lil" or other._format != "coo" else other
        other = other._canonical() if self._format == "lil" else other
        (rows, columns, data), stored = other._triplets(), field(other._parts()[0], STORED)
        for k in counted(0, len(data)):
            at = self._made(rows[k] * self._shape[1] + columns[k])
            self._values[at] += self.dtype.type(data[k])
            self._stamps[at] = k + 1 if k < stored else 0
        self._clock = len(data)
        return self

    def _mapped(self, function: Any) -> Any:
        found = self.tocoo()._mapped(function)
        return self._class(self._format)(self.shape, found.dtype)._loaded(found)

    def _transposed(self) -> Any:
        return self.tocoo().T.asformat(self._format)

    def _find(self, key: Any) -> Any:
        """The position of an entry, or -1."""
        at = int(self._heads[key % len(self._heads)])
        while at >= 0 and self._keys[at] != key:
            at = self._next[at]
        return at

    def _made(self, key: Any) -> Any:
        at = self._find(key)
        if at < 0:
            at, bucket = len(self._keys), key % len(self._heads)
            self._next.append(int(self._heads[bucket]))
            self._keys.append(int(key))
            self._stamps.append(0)
            self._values.append(self.dtype.type(0))
            self._heads[bucket] = at
        return at

    def _get(self, i: Any, j: Any) -> Any:
        at = self._find(i * self._shape[1] + j)
        return self._values[at] if at >= 0 else self.dtype.type(0)

    def _set(self, i: Any, j: Any, x: Any) -> None:
        key = i * self._shape[1] + j
        if x != 0 or varies(x) or self._find(key) >= 0:
            at = self._made(key)
            self._values[at], self._clock = x, self._clock + 1
            self._stamps[at] = (self._stamps[at] or self._clock) if x != 0 else 0

    def _set_all(self, rows: Array, columns: Array, values: Array) -> None:
        for k in counted(0, len(values)):
            self._set(rows[k], columns[k], values[k])

    def _require_own(self) -> None:
        if self._outside is not None:
            refuse("a LIL or DOK matrix from outside is changed")

    def __getitem__(self, key: Any) -> Any:
        rows, columns = keys.checked(key, self.shape)
        integers = keys.is_integer(rows) + keys.is_integer(columns)
        if integers == 2:
            return self._get(rows, columns) if self._outside is None else self.tocsr()[key]
        is_pointwise = keys.is_pointwise(rows, columns)
        if (integers or is_pointwise) and not self._is_matrix:
            refuse("a sparse array is indexed so that it has one axis")
        if self._outside is not None or (isinstance(rows, slice) and not keys.is_integer(columns)):
            return self.tocsr()[key].asformat(self._format)
        if isinstance(columns, slice) and not keys.is_integer(rows):
            return self.tocsr()[key].asformat(self._format)
        i, j = _positions(rows, self.shape[0]), _positions(columns, self.shape[1])
        i, j = np.broadcast_arrays(i[None] if is_pointwise else i[:, None], j[None])
        found = self._class(self._format)(i.shape, self.dtype)
        for a in counted(0, i.shape[0]):
            for b in counted(0, i.shape[1]):
                if self._find(i[a, b] * self._shape[1] + j[a, b]) >= 0:
                    found._set(a, b, self._get(i[a, b], j[a, b]))
        return found

    def __setitem__(self, key: Any, value: Any) -> None:
        self._require_own()
        rows, columns = keys.checked(key, self.shape)
        if keys.is_integer(rows) and keys.is_integer(columns):
            self._set(rows, columns, keys.element(value, self.dtype))
        else:
            self._set_all(*keys.assignment(rows, columns, value, self))

    @property
    def rows(self) -> Any:
        return _RowLists(self, True)

    @property
    def data(self) -> Any:
        return _RowLists(self, False)

    def setdiag(self, values: Any, k: Any = 0) -> None:
        self._require_own()
        self._set_all(*keys.diagonal(self, values, k))

    def toarray(self, order: Any = None, out: Any = None) -> Array:
        if order is not None or out is not None or self._outside is not None:
            return self.tocsr().toarray(order, out)
        found = np.zeros(self.shape, self.dtype)
        for at in counted(1, len(self._keys)):
            found[divmod(self._keys[at], self.shape[1])] = self._values[at]
        return found

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: Any = True) -> Any:
        if np.dtype(dtype) == self.dtype and not copy:
            return self
        return self._mapped(lambda values: values.astype(dtype, casting=casting))

    def conjugate(self, copy: Any = True) -> Any:
        if self._format == "lil" and self.dtype.kind == "c":
            return self.tocsr().conj()
        return self._mapped(np.conjugate) if copy or self.dtype.kind == "c" else self

    conj = conjugate

    def __neg__(self) -> Any:
        return -self.tocsr() if self._format == "lil" else self._mapped(np.negative)

    def __abs__(self) -> Any:
        return abs(self.tocsr())

    def power(self, n: Any, dtype: Any = None) -> Any:
        return self.tocsr().power(n, dtype)

    def _changed_by(self, other: Any, sign: int) -> Any:
        """LIL adds in place, and DOK makes a new matrix."""
        if self._format == "dok":
            return NotImplemented
        self._require_own()
        if not is_sparse(other):
            self[:, :] = self - other if sign < 0 else self + other
            return self
        require_shape(other.shape, self.shape)
        rows, columns, data = other._stored()._triplets()
        for k in counted(0, len(data)):
            i, j = rows[k], columns[k]
            self._set(i, j, self.dtype.type(self._get(i, j) + sign * data[k]))
        return self

    def __iadd__(self, other: Any) -> Any:
        return self._changed_by(other, 1)

    def __isub__(self, other: Any) -> Any:
        return self._changed_by(other, -1)

    def __imul__(self, other: Any) -> Any:
        return self._updated(lambda x: x * other) if is_scalar(other) else NotImplemented

    def __itruediv__(self, other: Any) -> Any:
        return self._updated(lambda x: x / other) if is_scalar(other) else NotImplemented

    def _updated(self, function: Any) -> Any:
        self._require_own()
        for at in counted(1, len(self._keys)):
            self._values[at] = self.dtype.type(function(self._values[at]))
        return self


class _RowLists(PolyfillClass):
    """`rows` or `data` of a LIL matrix, whose lists can be replaced. The two pair by position."""

    real = np.ndarray

    def __init__(self, table: Any, are_columns: bool) -> None:
        table._require_own()
        if table._format != "lil" or not derivative_order():
            refuse("the lists of a LIL or DOK matrix are used")
        self._table, self._are_columns = table, are_columns

    def __setitem__(self, i: Any, items: Any) -> None:
        table, (height, width) = self._table, self._table.shape
        if not keys.is_integer(i) or not isinstance(items, list):
            refuse("several rows of a LIL matrix are replaced at once")
        i, count = keys.checked((i, 0), (height, 1))[0], 0
        columns, values = np.zeros(len(items), int), np.zeros(len(items), table.dtype)
        for j in counted(0, width):
            at = table._find(i * width + j)
            if at >= 0:
                if table._stamps[at] and count < len(items):
                    columns[count], values[count], count = j, table._values[at], count + 1
                table._stamps[at], table._values[at] = 0, table.dtype.type(0)
        if self._are_columns:
            columns[:] = items
            assume(np.all(np.diff(columns, prepend=-1, append=width) > 0), "a row is out of order")
        else:
            assume(count == len(items), "a row of a LIL matrix gets more values than columns")
            values[:] = items
        for k in counted(0, len(items)):
            at, table._clock = table._made(i * width + columns[k]), table._clock + 1
            table._stamps[at], table._values[at] = table._clock, values[k]


def _positions(part: Any, size: Any) -> Array:
    return np.arange(size)[part] if isinstance(part, slice) else np.ravel(part)
