"""A pattern is all of a sparse matrix but its values, packed into one read-only int64 array.

The values lie in a vector beside it, whose positions are *slots*. The first slots are SciPy's own
`data`. The rest are *ghosts*: entries that SciPy has dropped for being zero, which still have
derivatives. After the header come the row of each slot, its column, and the format's own index.
"""

import hashlib
from typing import Any

import numpy as np
from scipy import sparse

FORMATS = ("csr", "csc", "coo", "dia", "bsr")

# The header. The digest of all the rest comes first, so that two patterns are quick to compare.
DIGEST, FORMAT, IS_MATRIX, HEIGHT, WIDTH, STORED, SLOTS, IS_CANONICAL, INDEX_BYTES = range(9)
_BLOCK, _FLAGS, HEADER = 9, 11, 14  # The last two axes of `data`, and what SciPy has noted.
_FLAG_NAMES = ("has_canonical_format", "_has_canonical_format", "_has_sorted_indices")
PADDING = -1  # The row of a slot that lies outside a matrix of diagonals. Its column is 0.


def real_class(format: str, is_matrix: bool) -> Any:
    return getattr(sparse, f"{format}_{'matrix' if is_matrix else 'array'}")


def _lines(indptr: Any) -> Any:
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def coordinates_in(matrix: Any) -> tuple[Any, Any]:
    """The row and the column of each element of a SciPy matrix's `data`."""
    if matrix.format == "coo":
        rows, columns = matrix.row, matrix.col
    elif matrix.format == "dia":
        columns = np.broadcast_to(np.arange(matrix.data.shape[1]), matrix.data.shape)
        rows = columns - matrix.offsets[:, None]
        inside = (rows >= 0) & (rows < matrix.shape[0]) & (columns < matrix.shape[1])
        return np.where(inside, rows, PADDING).ravel(), np.where(inside, columns, 0).ravel()
    else:
        rows, columns = _lines(matrix.indptr), matrix.indices[: matrix.indptr[-1]].astype(np.int64)
        if matrix.format == "csc":
            rows, columns = columns, rows
        elif matrix.format == "bsr":
            (height, width), (i, j) = matrix.blocksize, np.indices(matrix.blocksize)
            rows, columns = rows[:, None, None] * height + i, columns[:, None, None] * width + j
    for found, size in zip((rows, columns), matrix.shape, strict=True):
        if found.size and not 0 <= found.min() <= found.max() < size:  # Programs do not check.
            raise ValueError("an index of a sparse matrix is out of range")
    return rows.ravel().astype(np.int64), columns.ravel().astype(np.int64)


def packed(matrix: Any, ghost_rows: Any = (), ghost_columns: Any = ()) -> Any:
    """The pattern of a SciPy matrix."""
    rows, columns = coordinates_in(matrix)
    index = getattr(matrix, {"coo": "row", "dia": "offsets"}.get(matrix.format, "indptr"))
    major, minor = (columns, rows) if matrix.format == "csc" else (rows, columns)
    steps = np.diff(major)
    is_sorted = np.all((steps > 0) | ((steps == 0) & (np.diff(minor) > 0)))
    header = [
        *(0, FORMATS.index(matrix.format), sparse.isspmatrix(matrix), *matrix.shape),
        *(len(rows), len(rows) + len(ghost_rows), is_sorted or matrix.format == "dia"),
        *(index.itemsize, *(0, *matrix.data.shape)[-2:]),
        *(vars(matrix).get(name, -1) for name in _FLAG_NAMES),
    ]
    parts = (
        header,
        rows,
        ghost_rows,
        columns,
        ghost_columns,
        () if matrix.format == "coo" else index,
    )
    pattern = np.concatenate([np.asarray(part, np.int64) for part in parts])
    digest = hashlib.sha256(pattern.data).digest()
    pattern[DIGEST] = int.from_bytes(digest[:8], "little", signed=True)
    return pattern


def shape_of(pattern: Any) -> tuple[int, int]:
    return int(pattern[HEIGHT]), int(pattern[WIDTH])


def coordinates(pattern: Any) -> tuple[Any, Any]:
    """The row and the column of each slot."""
    slots = pattern[SLOTS]
    return pattern[HEADER : HEADER + slots], pattern[HEADER + slots : HEADER + 2 * slots]


def unpacked(pattern: Any, data: Any = None) -> Any:
    """The SciPy matrix with these values, which it shares; by default with ones."""
    format, stored, dtype = FORMATS[pattern[FORMAT]], pattern[STORED], f"i{pattern[INDEX_BYTES]}"
    data = np.ones(stored) if data is None else data if len(data) == stored else data[:stored]
    rows, columns = (each[:stored] for each in coordinates(pattern))
    index, (height, width) = pattern[HEADER + 2 * pattern[SLOTS] :], pattern[_BLOCK:_FLAGS]
    matrix = real_class(format, pattern[IS_MATRIX])(shape_of(pattern), dtype=data.dtype)
    if format == "coo":
        matrix.data, matrix.coords = data, (rows.astype(dtype), columns.astype(dtype))
    elif format == "dia":
        matrix.data, matrix.offsets = data.reshape(height, width), index.astype(dtype)
    else:
        if format == "bsr":
            data, columns = data.reshape(-1, height, width), columns[:: height * width] // width
        matrix.data, matrix.indptr = data, index.astype(dtype)
        matrix.indices = (rows if format == "csc" else columns).astype(dtype)
    for name, flag in zip(_FLAG_NAMES, pattern[_FLAGS:HEADER], strict=True):
        if flag >= 0:
            vars(matrix)[name] = bool(flag)
    return matrix
