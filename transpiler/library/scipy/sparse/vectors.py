"""The sparse array with one axis that a row or a column of a sparse array is."""

from typing import Any

import numpy as np
from scipy import sparse

from ...arguments import Array
from ...python.containers import PolyfillClass
from ...python.prelude import refuse
from .base import is_sparse

try:
    _REAL: Any = type(sparse.csr_array(np.eye(2))[0])
except NotImplementedError:  # Before SciPy 1.15.
    _REAL = None


class Vector(PolyfillClass):
    real = _REAL
    may_be_probed = False
    ndim = 1

    def __init__(self, line: Any) -> None:
        """`line` has one row or one column."""
        if _REAL is None:
            refuse("a sparse array is indexed so that it has one axis")
        self._line, self.shape, self.dtype = line, (line.shape[0] * line.shape[1],), line.dtype

    def realised(self) -> Any:
        return self._line.reshape(self.shape).asformat(_REAL((1,)).format)

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of a sparse array with one axis is used")

    real_part = property(lambda self: Vector(self._line.real))
    data = property(lambda self: self._line.data)
    nnz = property(lambda self: self._line.nnz)

    def toarray(self) -> Array:
        return self._line.toarray().ravel()

    todense = toarray

    def sum(self) -> Any:
        return self._line.sum()

    def __matmul__(self, other: Any) -> Any:
        if is_sparse(other):
            refuse("a sparse array with one axis is multiplied by a sparse array")
        return self.toarray() @ other

    dot = __matmul__
