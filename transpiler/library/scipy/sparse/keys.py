"""What a key selects from a sparse matrix, by SciPy's rules."""

from typing import Any

import numpy as np

from ...arguments import Array
from ...intrinsics import known
from ...python.prelude import refuse
from .base import is_sparse
from .planning import is_number


def is_integer(part: Any) -> bool:
    return isinstance(part, (int, np.integer)) and not isinstance(part, bool)


def checked(key: Any, shape: Any) -> tuple[Any, Any]:
    """The key's two parts: slices, and integers or int64 arrays that lie within the shape."""
    key = key if isinstance(key, tuple) else (key,)
    if len(key) not in (1, 2):
        refuse("a sparse matrix is indexed along other than two axes")
    return _checked(key[0], shape[0]), _checked(key[1] if len(key) > 1 else slice(None), shape[1])


def _checked(part: Any, size: Any) -> Any:
    if isinstance(part, slice):
        return part
    if is_integer(part):
        if not -size <= int(part) < size:
            raise IndexError(f"index ({part}) out of range")
        return int(part) + size if part < 0 else int(part)
    if not isinstance(part, (np.ndarray, list, tuple, range)):
        refuse("a sparse matrix is indexed by something other than integers, slices and arrays")
    index = np.asarray(part)
    if index.dtype.kind == "b" and index.ndim == 1:
        if len(index) != size:
            raise IndexError("the boolean index has another length than its axis")
        return np.flatnonzero(index)
    if index.ndim not in (1, 2) or not (index.dtype.kind in "iu" or isinstance(part, list)):
        refuse("a sparse matrix is indexed by this kind of array")
    index = index.astype(np.int64, copy=False)
    if np.any((index < -size) | (index >= size)):
        raise IndexError("index out of range")
    return np.where(index < 0, index + size, index)


def is_pointwise(rows: Any, columns: Any) -> bool:
    """Whether the parts are paired, and not crossed."""
    ranks = [part.ndim if isinstance(part, np.ndarray) else 0 for part in (rows, columns)]
    is_column = ranks[0] == 2 and known(rows.shape[1]) == 1
    is_row = ranks[1] == 1 or (ranks[1] == 2 and known(len(columns)) == 1)
    if 2 in ranks and not (is_column and is_row):
        refuse("a sparse matrix is indexed by a matrix that `np.ix_` has not made")
    return ranks == [1, 1]


def assignment(rows: Any, columns: Any, value: Any, matrix: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of `matrix[rows, columns] = value`, as vectors."""
    height, width = matrix.shape
    i = np.arange(height)[rows][:, None] if isinstance(rows, slice) else np.atleast_1d(rows)
    j = np.arange(width)[columns][None] if isinstance(columns, slice) else np.atleast_1d(columns)
    i, j = np.broadcast_arrays(i[:, None] if isinstance(columns, slice) and i.ndim == 1 else i, j)
    x = np.asarray(value.toarray() if is_sparse(value) else value).astype(matrix.dtype, copy=False)
    is_line = x.ndim > 0 and x.size == max(x.shape) == i.size == max(i.shape)
    values = x.flatten() if is_line else np.broadcast_to(x, i.shape).flatten()
    return i.ravel(), j.ravel(), values.reshape(i.size)


def diagonal(matrix: Any, values: Any, k: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of `matrix.setdiag(values, k)`."""
    (height, width), x = matrix.shape, np.asarray(values).astype(matrix.dtype, copy=False)
    if (k > 0 and k >= width) or (k < 0 and -k >= height):
        raise ValueError("k exceeds array dimensions")
    if x.ndim > 1:
        refuse("`setdiag` is given a matrix")
    length = min(height + min(k, 0), width - max(k, 0))
    steps = np.arange(min(length, len(x)) if x.ndim else length)
    x = x[: len(steps)].reshape(len(steps)) if x.ndim else np.full(len(steps), x)
    return steps - min(k, 0), steps + max(k, 0), x


def element(value: Any, dtype: Any) -> Any:
    """What is assigned to one entry."""
    if is_number(value):
        return dtype.type(value)
    x = np.asarray(value.toarray() if is_sparse(value) else value)
    if x.size != 1:
        raise ValueError("Trying to assign a sequence to an item")
    return dtype.type(x.ravel()[0])
