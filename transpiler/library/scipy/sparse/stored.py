"""The formats that keep their values in one array: CSR, CSC, COO, DIA and BSR."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...declared import never_written
from ...differentiation import derivative_order, varies
from ...intrinsics import assume, put_inside, take_inside
from ...python.prelude import refuse
from .base import Sparse
from .classes import class_after, class_for
from .host import plans
from .host.patterns import (
    FORMAT,
    FORMATS,
    HEADER,
    INDEX_BYTES,
    IS_CANONICAL,
    SLOTS,
    STORED,
    unpacked,
)
from .planning import alike, field, filled, is_plain, planned, poisoned, shape_in


class Stored(Sparse):
    """A pattern, and the values of its slots: see `host/patterns.py`.

    A matrix from outside has SciPy's own index arrays instead, and so has its transpose. Its
    pattern is looked up at each use, since Python may change those arrays in a graph break.
    """

    _pattern: Any = None

    def __init__(self, shape: Any, pattern: Any, data: Array, index: Any = None) -> None:
        self._shape, self._pattern, self._data = shape, pattern, data
        if pattern is None:
            self._indices, self._indptr = index

    def realised(self) -> Any:
        if self._pattern is None:
            return self._real((self._data, self._indices, self._indptr), self._shape)
        return unpacked(self._pattern, self._data)

    @property
    def dtype(self) -> Any:
        return self._data.dtype

    @property
    def format(self) -> str:
        """Of two formats, only the first has the operations that ask."""
        if " " in self._format:
            assume(
                self._has_first_format(), "`kron` has given a matrix of blocks: pass it a `format`"
            )
        return self._format[:3]

    def _has_first_format(self) -> bool:
        first = FORMATS.index(self._format[:3])
        return " " not in self._format or bool(field(self._pattern, FORMAT) == first)

    def _stored(self) -> Any:
        return self

    def _own_index(self) -> Any:
        if self._format == "coo":
            return self._coords
        return (self._offsets,) if self._format == "dia" else (self._indices, self._indptr)

    def _parts(self) -> tuple[Array, Array]:
        """The pattern, and the values of all its slots."""
        if self._pattern is not None:
            return self._pattern, self._data
        given = self._real, self.shape, self._data.shape, *self._own_index()
        (pattern,) = planned(1, plans.imported, (), *given)
        return pattern, self._data.ravel()[: field(pattern, SLOTS)]

    def _values(self) -> Array:
        """Those that SciPy stores."""
        pattern, data = self._parts()
        return data[: field(pattern, STORED)]

    def _triplets(self, with_ghosts: bool = True) -> tuple[Array, Array, Array]:
        """Rows, columns and values. Padding counts as zeros in the first entry."""
        pattern, data = self._parts()
        slots, data = len(data), data if with_ghosts else data[: field(pattern, STORED)]
        rows = pattern[HEADER : HEADER + len(data)].reshape(len(data))
        columns = pattern[HEADER + slots : HEADER + slots + len(data)].reshape(len(data))
        if self._format != "dia":
            return rows, columns, data
        return np.maximum(rows, 0), columns, np.where(rows >= 0, data, data.dtype.type(0))

    def _mapped(self, function: Any) -> Any:
        pattern, data = self._parts()
        return self._class(self._format)(self.shape, pattern, function(data))

    def _moved(self, cls: Any, shape: Any, function: Any, *args: Any) -> Any:
        """The result of a plan that has this matrix as its only source."""
        pattern, data = self._parts()
        return moved(cls, shape, data, function, (pattern,), *args)

    def _has_slots_of(self, changed: Any) -> bool:
        """Whether a change that only adds, only drops or only sorts entries has kept them all."""
        pattern, data = self._parts()
        is_tidy = self._format[:3] in ("csr", "csc") and field(pattern, IS_CANONICAL) != 0
        counts = field(changed._pattern, STORED), len(changed._data)
        return is_tidy and counts == (field(pattern, STORED), len(data))

    def _become(self, other: Any) -> None:
        if self._pattern is None:
            problem = "the pattern of a sparse matrix from outside is changed"
            if not derivative_order():
                refuse(problem)  # Python can go on from here only if nothing has been done.
            assume(self._has_slots_of(other), problem)
            self._parts()[1][:] = other._data
        else:
            self._pattern, self._data = other._pattern, other._data

    # SciPy's own arrays.

    @property
    def nnz(self) -> Any:
        if self._format == "dia":
            refuse("the entries of a matrix of diagonals are counted")
        return len(self._values())

    def getnnz(self, axis: Any = None) -> Any:
        self._only_for_matrices("getnnz")
        if axis is not None:
            refuse("`getnnz` is given an axis")
        return self.nnz

    @property
    def data(self) -> Array:
        if self._pattern is None:
            return self._data
        if self.format == "bsr":
            refuse("the `data` of a matrix of blocks is used")
        values = self._data[: field(self._pattern, STORED)]
        self._poison_with_ghosts(values)
        return values.reshape(len(self.offsets), -1) if self._format == "dia" else values

    @data.setter
    def data(self, values: Array) -> None:
        old = self.data
        if not is_plain(values) or values.ndim != old.ndim:
            refuse("the `data` of a sparse matrix is set to something of another rank")
        assume(values.shape == old.shape, "the `data` of a sparse matrix changes its length")
        if self._pattern is not None:
            values = values if values.ndim == 1 else values.ravel()
            if len(self._data) > len(values):
                values = np.concatenate(
                    [values, np.zeros(len(self._data) - len(values), values.dtype)]
                )
        self._data = values

    def _poison_with_ghosts(self, values: Array) -> None:
        """`data` would grow if a ghost left zero, so it has the slope NaN by each of them."""
        if derivative_order() and self.dtype.kind in "fc" and len(self._data) > len(values):
            values += poisoned(self.dtype.type(0), np.sum(self._data[len(values) :]))

    def _index(self, formats: tuple[str, ...], name: str, part: int) -> Array:
        """The rows, the columns or the format's own index, if the `part` is 0, 1 or 2."""
        if self.format not in formats:
            refuse(f"`{name}` of a sparse matrix of another format is used")
        pattern, slots = self._pattern, len(self._data)
        start = HEADER + part * slots
        found = pattern[start:] if part == 2 else pattern[start : start + field(pattern, STORED)]
        return never_written(found.astype(self._index_dtype()), f"`{name}` of a sparse matrix")

    def _index_dtype(self) -> Any:
        """A matrix takes the narrowest. An array keeps that of its index, which a guard fixes."""
        dtype = np.dtype(np.int32 if self._is_matrix else np.int64)
        is_right = field(self._pattern, INDEX_BYTES) == dtype.itemsize
        if not derivative_order():
            assume(is_right, "the index of a sparse matrix has an unexpected dtype")
        return dtype

    @property
    def indices(self) -> Array:
        if self._pattern is None:
            return self._indices
        return self._index(("csr", "csc"), "indices", int(self.format == "csr"))

    @property
    def indptr(self) -> Array:
        return self._indptr if self._pattern is None else self._index(("csr", "csc"), "indptr", 2)

    @property
    def offsets(self) -> Array:
        return self._offsets if self._pattern is None else self._index(("dia",), "offsets", 2)

    @property
    def row(self) -> Array:
        return self._coords[0] if self._pattern is None else self._index(("coo",), "row", 0)

    @property
    def col(self) -> Array:
        return self._coords[1] if self._pattern is None else self._index(("coo",), "col", 1)

    @property
    def coords(self) -> Any:
        return self.row, self.col

    # Changes of the pattern.

    def _pruned(self) -> Any:
        """Without the entries that are zero. Those that have derivatives become ghosts."""
        pattern, data = self._parts()
        if np.any(data[: field(pattern, STORED)] == 0):
            found = self._moved(
                self._class(self._format), None, plans.pruned, data != 0, varies(data)
            )
            pattern, data = found._pattern, found._data
        return self._class(self._format)(self.shape, pattern, data)

    def _canonical(self) -> Any:
        """With no duplicates, and in order."""
        if self._format == "dia":
            return self
        pattern, data = self._parts()
        if not field(pattern, IS_CANONICAL):
            found = self._moved(self._class(self._format), None, plans.rearranged, "sum_duplicates")
            pattern, data = found._pattern, found._data
        return self._class(self._format)(self.shape, pattern, data)

    def _tidy(self) -> None:
        """What SciPy does to a matrix in passing. Derivatives leave their arguments alone."""
        if derivative_order() or self._format == "dia":
            return
        is_canonical = field(self._parts()[0], IS_CANONICAL) != 0
        if self._pattern is None:
            assume(is_canonical, "SciPy sorts a sparse matrix from outside in place")
        elif not is_canonical:
            self._become(self._canonical())

    def _in_place(self, name: str, *formats: str) -> None:
        if self.format not in formats:
            refuse(f"`{name}` is used in this format")

    def sum_duplicates(self) -> None:
        self._in_place("sum_duplicates", "csr", "csc", "coo")
        self._become(self._canonical())

    def eliminate_zeros(self) -> None:
        self._in_place("eliminate_zeros", "csr", "csc", "coo")
        self._become(self._pruned())

    def sort_indices(self) -> None:
        self._become(self.sorted_indices())

    def sorted_indices(self) -> Any:
        self._in_place("sort_indices", "csr", "csc")
        return self._moved(self._class(self._format), self.shape, plans.rearranged, "sort_indices")

    def _converted(self, format: str, copy: Any) -> Any:
        cls = self._class(format)
        if format in ("lil", "dok"):
            if self._format in ("csr", "coo"):
                self._tidy()
            return cls(self.shape, self.dtype)._loaded(self)
        if format == "coo" and self._format in ("csr", "csc"):
            pattern, data = self._parts()
            (pattern,) = planned(1, plans.recast, (pattern,), cls.real)
            return cls(self.shape, pattern, data.copy() if copy else data)
        found = self._moved(cls, self.shape, plans.rearranged, "asformat", format)
        return found._pruned() if self._format == "dia" else found

    def _recast(self, is_matrix: bool) -> Any:
        """As a matrix or as an array, with the same values."""
        cls, (pattern, data) = class_for(self._format, is_matrix), self._parts()
        if is_matrix != self._is_matrix:
            (pattern,) = planned(1, plans.recast, (pattern,), cls.real)
        return cls(self.shape, pattern, data)

    def _transposed(self) -> Any:
        format, shape = self._format, self.shape[::-1]
        cls = class_after("transpose", self._class(format))
        if format not in ("csr", "csc", "coo"):
            return self._moved(cls, shape, plans.transposed)
        if self._pattern is None and format != "coo":
            return cls(shape, None, self._data, (self._indices, self._indptr))
        pattern, data = self._parts()
        return cls(shape, planned(3, plans.transposed, (pattern,))[0], data)

    def reshape(self, *shape: Any, order: Any = "C", copy: Any = False) -> Any:
        shape = shape[0] if len(shape) == 1 else shape
        if not isinstance(shape, tuple) or len(shape) != 2:
            refuse("a sparse matrix is given a shape that has not two axes")
        found = (self.tocoo() if self._format == "dia" else self)._moved(
            self._class("coo"), None, plans.reshaped, shape, order
        )
        is_same = found.shape[0] == self.shape[0]
        assume(not is_same or self._format == "coo", "a sparse matrix is reshaped to its own shape")
        return found

    def toarray(self, order: Any = None, out: Any = None) -> Array:
        if out is not None:
            refuse("`toarray` is given `out`")
        rows, columns, data = self._triplets()
        dense = np.zeros(self.shape, self.dtype, order or ("F" if self._format == "csc" else "C"))
        put_inside(dense, (rows, columns), data, np.add)
        return dense


def moved(cls: Any, shape: Any, values: Array, function: Any, patterns: Any, *args: Any) -> Any:
    """The matrix that a plan makes of these values. Without a `shape`, the plan tells it."""
    pattern, targets, sources = planned(3, function, patterns, *args)
    data = filled(pattern, targets, take_inside(values, alike(sources, targets)))
    return cls(shape_in(pattern) if shape is None else shape, pattern, data)
