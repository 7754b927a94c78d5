"""The constructors of SciPy's classes, and the functions that build matrices."""

import operator
import warnings
from typing import Any

import numpy as np
from scipy import sparse

from tostatic.transpiler.registry import polyfill, primitive
from ...arguments import ABSENT, Array, as_shape
from ...differentiation import varies
from ...intrinsics import assume, at_most
from . import formats  # noqa: F401 (it fills `CLASSES`)
from .arithmetic import product
from .base import is_sparse
from .classes import CLASSES, class_for
from .host import plans
from .host.patterns import SLOTS
from .planning import field, is_number, is_scalar, planned, require_host, shape_in
from .stored import moved


def _values(data: Any, dtype: Any, copy: Any = False) -> Array:
    values = np.asarray(data, dtype)
    if values.dtype == np.float16:
        raise NotImplementedError
    return values.copy() if copy else values


def _index(values: Any) -> Array:
    index = np.asarray(values)
    if index.ndim != 1:
        raise NotImplementedError
    return index


def _over(cls: Any, shape: Any, data: Array, *index: Any) -> Any:
    """A matrix that shares the `data`."""
    (pattern,) = planned(1, plans.constructed, (), cls.real, shape, data.shape, *index)
    values = data if data.ndim == 1 else data.ravel()
    values = values if cls._format == "coo" else values[: field(pattern, SLOTS)]
    return cls(shape_in(pattern) if shape is None else shape, pattern, values)


def _zeros(cls: Any, shape: Any, dtype: Any) -> Any:
    if shape[0] < 0 or shape[1] < 0:
        raise ValueError("'shape' elements cannot be negative")
    if cls._format in ("lil", "dok"):
        return cls(shape, np.dtype(dtype))
    return cls(shape, planned(1, plans.empty, (), cls.real, shape)[0], np.zeros(0, dtype))


def _from_dense(cls: Any, dense: Array) -> Any:
    dense = np.atleast_2d(dense) if cls._is_matrix else dense
    if dense.ndim != 2:
        raise NotImplementedError
    first = cls if cls._format in ("csr", "csc") else class_for("coo", cls._is_matrix)
    given = first.real, dense != 0, varies(dense)
    found = moved(first, dense.shape, dense.ravel(), plans.from_mask, (), *given)
    return found.asformat(cls._format)


def _from_parts(cls: Any, parts: Any, shape: Any, dtype: Any, copy: Any) -> Any:
    format, data = cls._format, _values(parts[0], dtype, copy)
    if format == "dia" and len(parts) == 2 and shape is not None:
        return _over(cls, shape, np.atleast_2d(data), np.atleast_1d(parts[1]))
    if len(parts) == 3 and (format, data.ndim) in (("csr", 1), ("csc", 1), ("bsr", 3)):
        return _over(cls, shape, data, _index(parts[1]), _index(parts[2]))
    if format not in ("csr", "csc", "coo") or len(parts) != 2 or data.ndim != 1:
        raise NotImplementedError
    if operator.index(len(parts[1])) != 2:
        raise NotImplementedError
    index = _index(parts[1][0]), _index(parts[1][1])
    return _over(class_for("coo", cls._is_matrix), shape, data, index).asformat(format)


def construct(
    arg1: Any, shape: Any = None, dtype: Any = None, copy: Any = False, *, cls: Any
) -> Any:
    require_host()
    shape = None if shape is None else as_shape(shape)
    if shape is not None and len(shape) != 2:
        raise NotImplementedError
    if is_sparse(arg1):
        found = arg1.asformat(cls._format, copy)
        if cls._format in ("lil", "dok"):
            if found is arg1:
                raise NotImplementedError  # The two would share their lists.
            found = cls(found.shape, np.dtype(dtype or found.dtype))._loaded(found.tocoo())
        else:
            found = found._recast(cls._is_matrix)
            found = found if dtype is None else found._mapped(lambda a: a.astype(dtype, copy=False))
    elif not isinstance(arg1, tuple):
        found = _from_dense(cls, _values(arg1, dtype))
    elif len(arg1) == 2 and is_number(arg1[0]) and is_number(arg1[1]):
        found = _zeros(cls, as_shape(arg1), dtype or float)
    elif len(arg1) > 1:
        return _from_parts(cls, arg1, shape, dtype, copy)
    else:
        raise NotImplementedError
    assume(shape is None or found.shape == shape, "a sparse matrix is made with another shape")
    return found


for _class in CLASSES.values():
    if not _class.or_real:
        polyfill(_class.real, cls=_class)(construct)


# Diagonals.


@primitive()
def _default_dtype(dtype: Any) -> Any:
    """What `diags` makes of a dtype by default, and its warnings. That depends on the release."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = sparse.diags(np.ones(1, dtype)).dtype
    return found, tuple((str(each.message), each.category) for each in caught)


def _diagonals(diagonals: Any, offsets: Any, shape: Any, dtype: Any, is_matrix: bool) -> Any:
    if is_scalar(offsets):
        lines = [np.atleast_1d(diagonals)]
        if lines[0].ndim != 1 or is_number(diagonals):
            raise NotImplementedError
    else:
        count = operator.index(len(diagonals))
        lines = [np.atleast_1d(diagonals[k]) for k in range(count)]
    steps = np.atleast_1d(offsets)
    if steps.dtype.kind != "i" or any(line.ndim != 1 for line in lines):
        raise NotImplementedError
    if len(lines) != len(steps):
        raise ValueError("Different number of diagonals and offsets.")
    each = [int(offsets if is_scalar(offsets) else offsets[k]) for k in range(len(lines))]
    height, width = (len(lines[0]) + abs(each[0]),) * 2 if shape is None else as_shape(shape)
    if dtype is ABSENT:
        dtype, complaints = _default_dtype(np.result_type(*lines))
        for text, category in complaints:
            warnings.warn(text, category, stacklevel=2)
    columns = max([0, *[min(height + k, width - k) + max(0, k) for k in each]])
    data = np.zeros((len(lines), columns), np.result_type(*lines) if dtype is None else dtype)
    for row, (k, line) in enumerate(zip(each, lines)):
        length = min(height + k, width - k, height, width)
        if length < 0:
            raise ValueError(f"Offset {k} (index {row}) out of bounds")
        data[row, max(0, k) : max(0, k) + length] = line[:length]
    return _over(class_for("dia", is_matrix), (height, width), data, steps)


@polyfill(sparse.diags)
def diags(
    diagonals: Any, offsets: Any = 0, shape: Any = None, format: Any = None, dtype: Any = ABSENT
) -> Any:
    return _diagonals(diagonals, offsets, shape, dtype, True).asformat(format)


@polyfill(getattr(sparse, "diags_array", None))
def diags_array(
    diagonals: Any,
    /,
    *,
    offsets: Any = 0,
    shape: Any = None,
    format: Any = None,
    dtype: Any = ABSENT,
) -> Any:
    return _diagonals(diagonals, offsets, shape, dtype, False).asformat(format)


@polyfill(sparse.spdiags)
def spdiags(data: Any, diags: Any, m: Any = None, n: Any = None, format: Any = None) -> Any:
    shape = (len(data[0]),) * 2 if m is None and n is None else m if n is None else (m, n)
    return construct((data, diags), shape, cls=class_for("dia", True)).asformat(format)


@polyfill(sparse.eye, is_matrix=True)
@polyfill(getattr(sparse, "eye_array", None), is_matrix=False)
def eye(
    m: Any, n: Any = None, k: Any = 0, dtype: Any = float, format: Any = None, *, is_matrix: bool
) -> Any:
    height, width = int(m), int(m if n is None else n)
    ones = np.ones((1, max(0, min(height + k, width))), dtype)
    return _diagonals(ones, [k], (height, width), dtype, is_matrix).asformat(format)


@polyfill(sparse.identity)
def identity(n: Any, dtype: Any = "d", format: Any = None) -> Any:
    return eye(n, n, 0, dtype, format, is_matrix=True)


@polyfill(sparse.tril, function=sparse.tril)
@polyfill(sparse.triu, function=sparse.triu)
def triangle(A: Any, k: Any = 0, format: Any = None, *, function: Any) -> Any:
    entries = _block(A, not isinstance(A, sparse.sparray)).tocoo(False)
    cls = class_for("coo", entries._is_matrix)
    return entries._moved(cls, entries.shape, plans.triangle, function, k).asformat(format)


@polyfill(sparse.find)
def find(A: Any) -> Any:
    entries = _block(A, False).tocoo(False)._canonical()
    is_kept = entries.data != 0
    return entries.row[is_kept], entries.col[is_kept], entries.data[is_kept]


# Matrices of matrices.


def _block(A: Any, is_matrix: bool) -> Any:
    """An argument, in a format whose slots are the entries that SciPy takes from it."""
    if not is_sparse(A):
        return _from_dense(class_for("coo", is_matrix), _values(A, None))
    return A.tocoo() if A._format in ("dia", "lil", "dok") else A


def _are_matrices(blocks: Any) -> bool:
    return not any(isinstance(block, sparse.sparray) for block in blocks)


@polyfill(sparse.kron)
def kron(A: Any, B: Any, format: Any = None) -> Any:
    is_matrix = _are_matrices([A, B])
    a, b = _block(A, is_matrix), _block(B, is_matrix)
    first = "coo bsr" if format is None else format if format in ("csr", "csc", "bsr") else "coo"
    shape = a.shape[0] * b.shape[0], a.shape[1] * b.shape[1]
    given = None if format is None else first
    return product(class_for(first, is_matrix), shape, "kron", a, b, given).asformat(format)


@polyfill(sparse.kronsum)
def kronsum(A: Any, B: Any, format: Any = None) -> Any:
    is_matrix = _are_matrices([A, B])
    a, b = _block(A, is_matrix), _block(B, is_matrix)
    if a.shape[0] != a.shape[1] or b.shape[0] != b.shape[1]:
        raise ValueError("A or B is not square")
    dtype = np.result_type(a.dtype, b.dtype)
    left, right = [eye(m.shape[0], dtype=dtype, is_matrix=is_matrix) for m in (b, a)]
    return (kron(left, a, "coo") + kron(b, right, "coo")).asformat(format)


def _items(values: Any) -> list[Any]:
    if not isinstance(values, (list, tuple)):
        raise NotImplementedError
    return [values[k] for k in range(operator.index(len(values)))]


def _common_format(blocks: Any) -> str:
    """SciPy joins blocks of one compressed format in that format."""
    first: str = blocks[0]._format[:3]
    if first not in ("csr", "csc") or any(block._format[:3] != first for block in blocks):
        return "coo"
    return first + " coo" if any(" " in block._format for block in blocks) else first


def _stacked(function: Any, name: str, grid: Any, format: Any, dtype: Any) -> Any:
    given = [block for row in grid for block in row if block is not None]
    is_matrix = _are_matrices(given) and name != "block_array"
    blocks = [_block(block, is_matrix) for block in given]
    places = [(i, j) for i, row in enumerate(grid) for j, b in enumerate(row) if b is not None]
    asked = format if format in ("csr", "csc", "coo") else None
    is_full = len(blocks) == len(grid) * len(grid[0]) and name != "block_diag"
    cls = class_for(
        asked or (_common_format(blocks) if is_full and not format else "coo"), is_matrix
    )
    patterns, values = zip(*[block._parts() for block in blocks])
    joined = np.concatenate(values).astype(dtype or np.result_type(*values), copy=False)
    layout = function, tuple(places), (len(grid), len(grid[0])), asked or (format and "coo")
    found = moved(cls, None, joined, plans.stacked, tuple(patterns), *layout)
    return found.asformat(format)


@polyfill(sparse.bmat)
def bmat(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    return _stacked(sparse.bmat, "bmat", _grid(blocks), format, dtype)


@polyfill(getattr(sparse, "block_array", None))
def block_array(blocks: Any, *, format: Any = None, dtype: Any = None) -> Any:
    return _stacked(sparse.block_array, "block_array", _grid(blocks), format, dtype)


def _grid(blocks: Any) -> Any:
    grid = [_items(row) for row in _items(blocks)]
    if any(len(row) != len(grid[0]) for row in grid):
        raise NotImplementedError
    return grid


def _is_long(blocks: Any) -> bool:
    return isinstance(blocks, (list, np.ndarray)) and not at_most(len(blocks), 16)


def _in_line(blocks: Any, descends: bool, advances: bool, format: Any, dtype: Any) -> Any:
    """A loop over any number of like blocks, each below the last, or to its right, or both."""
    is_matrix = _are_matrices([blocks[0]])
    values: list[Array] = []
    rows, columns, are_stored = [], [], []
    top = left = height = width = 0
    for block in blocks:
        if descends and advances and not is_sparse(block):
            dense = np.atleast_2d(_values(block, None))
            (m, n), (i, j), data, stored = (
                dense.shape,
                np.indices(dense.shape),
                dense.flatten(),
                dense.size,
            )
        else:
            entries = _block(block, is_matrix)
            (m, n), (i, j, data), stored = (
                entries.shape,
                entries._triplets(),
                len(entries._values()),
            )
        if len(values) and ((not descends and m != height) or (not advances and n != width)):
            raise ValueError("the blocks have incompatible dimensions")
        rows.append(i.ravel() + top)
        columns.append(j.ravel() + left)
        values.append(data.copy())
        are_stored.append(np.arange(len(data)) < stored)
        height, width = top + m, left + n
        top, left = height if descends else 0, width if advances else 0
    index = tuple([np.concatenate(each).astype(np.int32) for each in (rows, columns)])
    data, cls = _values(np.concatenate(values), dtype), class_for("coo", is_matrix)
    found = _over(cls, (height, width), data, index)
    found = found._moved(cls, found.shape, plans.pruned, np.concatenate(are_stored), varies(data))
    if format is None and descends != advances and is_sparse(blocks[0]):
        format = _common_format([blocks[0]])[:3]
    return found.asformat(format)


@polyfill(sparse.hstack)
def hstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    if _is_long(blocks):
        return _in_line(blocks, False, True, format, dtype)
    return _stacked(sparse.hstack, "hstack", [_items(blocks)], format, dtype)


@polyfill(sparse.vstack)
def vstack(blocks: Any, format: Any = None, dtype: Any = None) -> Any:
    if _is_long(blocks):
        return _in_line(blocks, True, False, format, dtype)
    return _stacked(sparse.vstack, "vstack", [[block] for block in _items(blocks)], format, dtype)


@polyfill(sparse.block_diag)
def block_diag(mats: Any, format: Any = None, dtype: Any = None) -> Any:
    if _is_long(mats):
        return _in_line(mats, True, True, format, dtype)
    blocks = _items(mats)
    is_matrix = _are_matrices(blocks)
    blocks = [block if is_sparse(block) else _full(block, is_matrix) for block in blocks]
    count = len(blocks)
    grid = [[blocks[i] if i == j else None for j in range(count)] for i in range(count)]
    return _stacked(sparse.block_diag, "block_diag", grid, format, dtype)


def _full(dense: Any, is_matrix: bool) -> Any:
    """With every entry stored, zero or not."""
    values = np.atleast_2d(_values(dense, None))
    rows, columns = np.indices(values.shape)
    index = rows.ravel().astype(np.int32), columns.ravel().astype(np.int32)
    return _over(class_for("coo", is_matrix), values.shape, values.ravel(), index)
