"""A sparse matrix times a dense vector or matrix."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...differentiation import derivative_order, with_derivatives
from ...intrinsics import counted, require_equal, take_inside
from .host.patterns import HEADER
from .planning import scattered


def times_dense(matrix: Any, x: Array, transposes: bool) -> Array:
    if x.ndim not in (1, 2):
        raise ValueError("could not interpret dimensions")
    height, width = matrix.shape[::-1] if transposes else matrix.shape
    require_equal(len(x), width, "matmul")
    if x.ndim == 1 and matrix._pattern is None and matrix._format in ("csr", "csc"):
        by_lines = _by_rows if (matrix._format == "csr") != transposes else _by_columns
        return by_lines(matrix._data, matrix._indices, matrix._indptr, x, height)
    if x.ndim == 1 and matrix._format == ("csc" if transposes else "csr"):
        pattern, data = matrix._parts()
        indices = pattern[HEADER + (0 if transposes else len(data)) :]
        value = _by_rows(data, indices, pattern[HEADER + 2 * len(data) :], x, height)
    else:
        value = _by_entries(matrix._triplets(False), x, transposes, height)
    if not derivative_order():
        return value
    return with_derivatives(value, _by_entries(matrix._triplets(), x, transposes, height))


def _by_entries(triplets: Any, x: Array, transposes: bool, height: Any) -> Array:
    rows, columns, data = triplets
    rows, columns = (columns, rows) if transposes else (rows, columns)
    return scattered(
        height, rows, (data if x.ndim == 1 else data[:, None]) * take_inside(x, columns)
    )


def _by_rows(data: Array, indices: Array, indptr: Array, x: Array, height: Any) -> Array:
    result = np.zeros(height, np.result_type(data, x))
    for row in counted(0, height):
        total = result.dtype.type(0)
        for k in counted(indptr[row], indptr[row + 1]):
            total += data[k] * x[indices[k]]
        result[row] = total
    return result


def _by_columns(data: Array, indices: Array, indptr: Array, x: Array, height: Any) -> Array:
    result = np.zeros(height, np.result_type(data, x))
    for column in counted(0, len(x)):
        for k in counted(indptr[column], indptr[column + 1]):
            result[indices[k]] += data[k] * x[column]
    return result
