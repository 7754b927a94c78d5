"""A sparse matrix times a dense vector or matrix."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...declared import Result, declared_call, must_be_native
from ...differentiation import derivative_order, with_derivatives
from ...intrinsics import counted, require_equal, take_inside
from .host import products
from .host.patterns import HEADER, STORED
from .planning import field, scattered


def times_dense(matrix: Any, x: Array, transposes: bool) -> Array:
    if x.ndim not in (1, 2):
        raise ValueError("could not interpret dimensions")
    (height, width), format = matrix.shape[::-1] if transposes else matrix.shape, matrix._format
    require_equal(len(x), width, "matmul")
    by_rows, dtype = (format[:3] == "csr") != transposes, np.result_type(matrix.dtype, x)
    if matrix._pattern is None and format in ("csr", "csc"):
        if x.ndim == 1 and (dtype.char not in "dD" or must_be_native()):
            return _in_loops(matrix._data, x, matrix._indices, matrix._indptr, height, by_rows)
        if dtype.char in "dD" and not must_be_native():
            index = matrix._indices, matrix._indptr
            return compressed_product(matrix._data, x, *index, height, by_rows, False)
    pattern, data = matrix._parts()
    stored = field(pattern, STORED)
    if format == "dia":
        value = _by_diagonals(matrix, x, transposes, height)
    elif format[:3] in ("csr", "csc") and dtype.char in "dD" and matrix._has_first_format():
        start = HEADER + (len(data) if format[:3] == "csr" else 0)
        index = pattern[start : start + stored], pattern[HEADER + 2 * len(data) :]
        value = compressed_product(data[:stored], x, *index, height, by_rows, False)
    else:
        value = _by_entries(matrix._triplets(False), x, transposes, height)
    if derivative_order() and len(data) > stored:
        ghosts = [each[stored:] for each in matrix._triplets()]
        model = _by_entries(ghosts, x, transposes, height)
        value += with_derivatives(np.zeros_like(model), model)
    return value


def compressed_product(
    data: Array, x: Array, indices: Array, starts: Array, height: Any, *flags: bool
) -> Array:
    """Its derivatives are the rules of `host/products.product`."""
    dtype = np.result_type(data, x)
    given = data.astype(dtype, copy=False), x.astype(dtype, copy=False), indices, starts, height
    return declared_call(
        (Result(dtype, (height, *x.shape[1:])),), products.product, *given, *flags
    )[0]


def compressed_sample(major: Array, minor: Array, indices: Array, starts: Array) -> Array:
    like = Result(major.dtype, indices.shape)
    return declared_call((like,), products.sample, major, minor, indices, starts)[0]


def _by_entries(triplets: Any, x: Array, transposes: bool, height: Any) -> Array:
    rows, columns, data = triplets
    rows, columns = (columns, rows) if transposes else (rows, columns)
    terms = (data if x.ndim == 1 else data[:, None]) * take_inside(x, columns)
    return scattered(height, rows, terms)


def _by_diagonals(matrix: Any, x: Array, transposes: bool, height: Any) -> Array:
    """Each diagonal keeps an entry at the position of its column."""
    pattern, data = matrix._parts()
    offsets, (rows, columns) = pattern[HEADER + 2 * len(data) :], matrix.shape
    length = field(pattern, STORED) // max(len(offsets), 1)
    result = np.zeros((height, *x.shape[1:]), np.result_type(data, x))
    for k in counted(0, len(offsets)):
        first = max(int(offsets[k]), 0)
        count = max(min(rows + int(offsets[k]), columns, length) - first, 0)
        source, target = first, first - int(offsets[k])
        source, target = (target, source) if transposes else (source, target)
        values = _stretch(data, k * length + first, count)
        part = _stretch(result, target, count)
        part += (values if x.ndim == 1 else values[:, None]) * _stretch(x, source, count)
    return result


def _stretch(a: Array, start: Any, count: Any) -> Array:
    part = a[start : start + count]
    require_equal(len(part), count, "a diagonal")
    return part


def _in_loops(
    data: Array, x: Array, indices: Array, starts: Array, height: Any, by_rows: bool
) -> Array:
    result = np.zeros(height, np.result_type(data, x))
    for line in counted(0, len(starts) - 1):
        entries = counted(starts[line], starts[line + 1])
        if by_rows:
            total = result.dtype.type(0)
            for k in entries:
                total += data[k] * x[indices[k]]
            result[line] = total
        else:
            for k in entries:
                result[indices[k]] += data[k] * x[line]
    return result
