"""Indexing of the formats that keep their values in one array, and assignment to their entries."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from ...arguments import Array
from ...differentiation import derivative_order
from ...intrinsics import counted, take_inside
from ...python.prelude import refuse
from . import keys
from .arithmetic import Arithmetic
from .base import is_sparse
from .dense import as_matrix
from .host import plans
from .host.patterns import HEADER, STORED
from .planning import alike, field, planned, scattered
from .stored import moved
from .vectors import Vector


class Indexed(Arithmetic):
    def _compressed(self) -> Any:
        if self.format not in ("csr", "csc"):
            refuse("a sparse matrix is indexed in a format that is not compressed")
        return self._class(self.format)

    def _line(self, i: Any, j: Any) -> tuple[Array, Any, Any, Any]:
        """The minor indices; the slots in which an entry may lie; and its own minor index."""
        line, wanted = (i, j) if self.format == "csr" else (j, i)
        if self._pattern is None:
            return self._indices, self._indptr[line], self._indptr[line + 1], wanted
        pattern, slots = self._pattern, len(self._data)
        start, stop = (field(pattern, HEADER + 2 * slots + line + k) for k in (0, 1))
        return pattern[HEADER + (slots if self.format == "csr" else 0) :], start, stop, wanted

    def _entry(self, i: Any, j: Any) -> Any:
        indices, start, stop, wanted = self._line(i, j)
        total = self.dtype.type(0)
        for k in counted(start, stop):
            if indices[k] == wanted:
                total += self._data[k]
        if derivative_order() and self._pattern is not None:
            rows, columns, data = self._triplets()
            for k in counted(field(self._pattern, STORED), len(data)):
                if rows[k] == i and columns[k] == j:
                    total += data[k]
        return total

    def __getitem__(self, key: Any) -> Any:
        cls, (rows, columns) = self._compressed(), keys.checked(key, self.shape)
        integers = keys.is_integer(rows) + keys.is_integer(columns)
        if integers == 2:
            return self._entry(rows, columns)
        if keys.is_pointwise(rows, columns):
            (pattern, data), (i, j) = self._parts(), np.broadcast_arrays(rows, columns)
            targets, sources = planned(2, plans.sampled, (pattern,), i, j)
            found = scattered(len(i), targets, take_inside(data, alike(sources, targets)))
            return as_matrix(found) if self._is_matrix else found
        shape = _length(rows, self.shape[0]), _length(columns, self.shape[1])
        if self._is_matrix or not integers:
            return self._moved(cls, shape, plans.selected, (rows, columns))
        key = [slice(k, k + 1) if keys.is_integer(k) else k for k in (rows, columns)]
        return Vector(self._moved(cls, shape, plans.selected, tuple(key)))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._compressed()
        rows, columns = keys.checked(key, self.shape)
        if is_sparse(value):
            refuse("a sparse matrix is assigned to part of a compressed one")
        if not (keys.is_integer(rows) and keys.is_integer(columns)):
            self._assign(*keys.assignment(rows, columns, value, self), None)
            return
        x, (indices, start, stop, wanted) = (
            keys.element(value, self.dtype),
            self._line(rows, columns),
        )
        found, count = 0, 0
        for k in counted(start, stop):
            if indices[k] == wanted:
                found, count = k, count + 1
        if count == 1:
            self._data[found] = x
        else:
            self._assign(np.full(1, rows), np.full(1, columns), np.full(1, x), None)

    def setdiag(self, values: Any, k: Any = 0) -> None:
        if self.format == "bsr":
            refuse("the diagonal of a matrix of blocks is set")
        self._assign(*keys.diagonal(self, values, k), k)

    def _assign(self, rows: Array, columns: Array, values: Array, diagonal: Any) -> None:
        """Only new entries need new memory. Else a transpose, or a view of `data`, sees it too."""
        (pattern, data), cls = self._parts(), self._class(self._format)
        given = np.concatenate([data, values])
        new = moved(cls, self.shape, given, plans.assigned, (pattern,), rows, columns, diagonal)
        has_grown = field(new._pattern, STORED) > field(pattern, STORED)
        if has_grown and diagonal is None:
            text = f"Changing the sparsity structure of a {self._real.__name__} is expensive."
            warnings.warn(
                f"{text} lil and dok are more efficient.",
                sparse.SparseEfficiencyWarning,
                stacklevel=2,
            )
        if self._pattern is not None and self._has_slots_of(new):
            data[:] = new._data
        else:
            self._become(new)


def _length(part: Any, size: Any) -> Any:
    if isinstance(part, slice):
        return len(np.broadcast_to(0, size)[part])
    return 1 if keys.is_integer(part) else part.size
