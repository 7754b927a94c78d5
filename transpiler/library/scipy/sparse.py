"""A SciPy matrix in compressed rows or columns times a vector."""

from typing import Any

import numpy as np
from scipy import sparse

from tostatic.transpiler.registry import decomposition
from ..arguments import Array
from ..intrinsics import counted, require_equal

_BY_ROWS, _BY_COLUMNS = (sparse.csr_matrix, sparse.csr_array), (sparse.csc_matrix, sparse.csc_array)


@decomposition(*(cls.shape.fget for cls in _BY_ROWS))
def shape(self: Any) -> Any:
    return self._shape


@decomposition(sparse.csr_array.__matmul__, sparse.csr_array.dot)
def product(self: Any, other: Any) -> Array:
    by_rows = type(self) in _BY_ROWS
    if not (by_rows or type(self) in _BY_COLUMNS) or not isinstance(other, np.ndarray):
        raise NotImplementedError
    dtype = np.result_type(self.data, other)
    if len(self.shape) != 2 or other.ndim != 1 or dtype.kind not in "fc":
        raise NotImplementedError
    require_equal(len(other), self.shape[1], "matmul")
    result = np.zeros(self.shape[0], dtype)
    for line in counted(0, len(self.indptr) - 1):
        entries = counted(self.indptr[line], self.indptr[line + 1])
        if by_rows:
            total = dtype.type(0)
            for k in entries:
                total += self.data[k] * other[self.indices[k]]
            result[line] = total
        else:
            for k in entries:
                result[self.indices[k]] += self.data[k] * other[line]
    return result
