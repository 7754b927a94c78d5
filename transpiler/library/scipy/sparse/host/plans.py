"""Plans: for each operation on sparse matrices, its result's pattern and the way of its values.

The result is a sum of *terms*, each of which takes one slot from each of its *sources*, and adds
their product to its *target* slot. A plan is the tuple `(pattern, targets, *sources)`. SciPy itself
runs the operation on matrices of ones, so the pattern and the errors are its own.
"""

import copy
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from tostatic.transpiler.quiet import quietly
from .memo import memoised
from .patterns import (
    PADDING,
    SLOTS,
    STORED,
    coordinates,
    coordinates_in,
    packed,
    shape_of,
    unpacked,
)

Patterns: TypeAlias = tuple[Any, ...]
Plan: TypeAlias = tuple[Any, ...]


def _entries(pattern: Any) -> tuple[Any, Any, Any]:
    """The slots that lie inside the matrix, with their rows and columns."""
    rows, columns = coordinates(pattern)
    slots = np.flatnonzero(rows != PADDING)
    return slots, rows[slots], columns[slots]


def _ranks(keys: Any) -> Any:
    """How many equal keys come before each."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks


def _placed(result: Any, rows: Any, columns: Any, *sources: Any) -> Plan:
    """Each term goes to the entry of `result` at its place, or else to a ghost.

    Where the result has duplicates, the terms at their place fill them in order.
    """
    width = max(result.shape[1], 1)
    found_rows, found_columns = coordinates_in(result)
    stored, wanted = found_rows * width + found_columns, rows * width + columns
    order = np.argsort(stored, kind="stable")
    stored = stored[order]
    at = np.searchsorted(stored, wanted)
    is_ghost = np.append(stored, -1)[at] != wanted
    if np.any((stored[1:] == stored[:-1]) & (stored[1:] >= 0)):
        at = np.minimum(at + _ranks(wanted), np.searchsorted(stored, wanted, "right") - 1)
    targets = np.append(order, 0)[at]
    ghosts, numbers = np.unique(wanted[is_ghost], return_inverse=True)
    targets[is_ghost] = len(stored) + numbers
    return packed(result, *np.divmod(ghosts, width)), targets, *sources


def _joined(left: Any, right: Any) -> tuple[Any, Any]:
    """All pairs of positions at which two vectors hold equal keys, in the order of the first."""
    order = np.argsort(right, kind="stable")
    first, last = (np.searchsorted(right[order], left, side) for side in ("left", "right"))
    counts = last - first
    starts = np.repeat(first - (np.cumsum(counts) - counts), counts)
    return np.repeat(np.arange(len(left)), counts), order[starts + np.arange(len(starts))]


@memoised
def constructed(_: Patterns, cls: Any, shape: Any, data_shape: Any, *index: Any) -> Plan:
    """Only the pattern of `cls((data, *index), shape)`, whose slots are those of the data."""
    return (packed(cls((np.ones(data_shape), *index), shape=shape)),)


@memoised
def imported(_: Patterns, cls: Any, shape: Any, data_shape: Any, *index: Any) -> Plan:
    """Only the pattern of a matrix from outside, whose index arrays keep their dtype."""
    matrix = cls(shape)
    matrix.data = np.ones(data_shape)
    if matrix.format == "coo":
        matrix.coords, matrix.has_canonical_format = index, False
    elif matrix.format == "dia":
        (matrix.offsets,) = index
    else:
        matrix.indices, matrix.indptr = index
    return (packed(matrix),)


@memoised
def empty(_: Patterns, cls: Any, shape: Any) -> Plan:
    return (packed(cls(shape)),)


@memoised
def from_mask(_: Patterns, cls: Any, is_nonzero: Any, keeps_zeros: bool) -> Plan:
    """The sources are positions in the flattened dense matrix."""
    sources = np.arange(is_nonzero.size) if keeps_zeros else np.flatnonzero(is_nonzero)
    return _placed(cls(is_nonzero), *np.divmod(sources, max(is_nonzero.shape[1], 1)), sources)


@memoised
def from_table(
    _: Patterns, cls: Any, shape: Any, keys: Any, stamps: Any, keeps_zeros: bool
) -> Plan:
    """Of a `Table`. SciPy's has the entries whose stamps are not zero, in their order."""
    rows, columns = np.divmod(keys, max(shape[1], 1))
    order = np.argsort(stamps, kind="stable")[np.count_nonzero(stamps == 0) :]
    small = np.int32 if max(*shape, len(keys)) < 2**31 else np.int64
    places = rows[order].astype(small), columns[order].astype(small)
    sources = np.arange(len(keys)) if keeps_zeros else order
    result = cls((np.ones(len(order)), places), shape=shape)
    return _placed(result, rows[sources], columns[sources], sources)


@memoised
def recast(patterns: Patterns, cls: Any) -> Plan:
    """Only the pattern in another class that keeps the slots, as COO does."""
    (pattern,), matrix = patterns, unpacked(*patterns)
    matrix = matrix.tocoo() if cls.__name__.startswith("coo") else matrix
    ghosts = (each[pattern[STORED] :] for each in coordinates(pattern))
    return (packed(matrix if type(matrix) is cls else cls(matrix), *ghosts),)


@memoised
def rearranged(patterns: Patterns, method: str, *args: Any) -> Plan:
    """A method that moves no entry to another place, whether it works in place or not."""
    matrix, (slots, rows, columns) = unpacked(*patterns), _entries(*patterns)
    result = getattr(matrix, method)(*args)
    return _placed(matrix if result is None else result, rows, columns, slots)


@memoised
def pruned(patterns: Patterns, is_nonzero: Any, keeps_zeros: bool) -> Plan:
    matrix = unpacked(patterns[0], is_nonzero.astype(float))
    matrix.eliminate_zeros()
    slots = np.concatenate([np.flatnonzero(is_nonzero), np.flatnonzero(~is_nonzero & keeps_zeros)])
    return _placed(matrix, *(each[slots] for each in coordinates(*patterns)), slots)


@memoised
def transposed(patterns: Patterns) -> Plan:
    """In the formats whose transpose shares the values, the slots stay."""
    (pattern,), (slots, rows, columns) = patterns, _entries(*patterns)
    result, stored = unpacked(pattern).T, pattern[STORED]
    if result.format in ("dia", "bsr"):
        return _placed(result, columns, rows, slots)
    return packed(result, columns[stored:], rows[stored:]), slots, slots.copy()


@memoised
def reshaped(patterns: Patterns, shape: Any, order: Any) -> Plan:
    result = unpacked(*patterns).reshape(shape, order=order).tocoo()
    slots, *places = _entries(*patterns)
    flat = np.ravel_multi_index(tuple(places), shape_of(*patterns), order=order)
    rows, columns = np.unravel_index(flat, result.shape, order=order)
    return _placed(result, rows.astype(np.int64), columns.astype(np.int64), slots)


@memoised
def triangle(patterns: Patterns, function: Any, k: int) -> Plan:
    slots, rows, columns = _entries(*patterns)
    kept = columns - rows <= k if function is sparse.tril else columns - rows >= k
    return _placed(function(unpacked(*patterns), k), rows[kept], columns[kept], slots[kept])


def _gathered(result: Any, patterns: Patterns, corners: Any) -> Plan:
    """The sources are positions in the matrices' values, end to end."""
    starts = np.cumsum([0, *(pattern[SLOTS] for pattern in patterns)])
    parts = [
        np.array(_entries(pattern)) + np.array([start, *corner])[:, None]
        for pattern, start, corner in zip(patterns, starts, corners, strict=False)
    ]
    slots, rows, columns = np.concatenate(parts, axis=1)
    return _placed(result, rows, columns, slots.copy())


@memoised
def summed(patterns: Patterns, subtracts: bool) -> Plan:
    a, b = map(unpacked, patterns)
    return _gathered(a - -b if subtracts else a + b, patterns, [(0, 0)] * 2)


@memoised
def stacked(patterns: Patterns, function: Any, places: Any, grid: Any, format: Any) -> Plan:
    """The blocks lie at these `places` in a `grid` of so many rows and columns."""
    matrices, blocks = [*map(unpacked, patterns)], np.full(grid, None)
    for place, matrix in zip(places, matrices, strict=True):
        blocks[place] = matrix
    is_grid = function in (sparse.bmat, sparse.block_array)
    result = function(blocks if is_grid else matrices, format=format)
    heights, widths = np.zeros((2, sum(grid)), np.int64)
    for (i, j), matrix in zip(places, matrices, strict=True):
        heights[i + 1], widths[j + 1] = matrix.shape
    tops, lefts = np.cumsum(heights), np.cumsum(widths)
    return _gathered(result, patterns, [(tops[i], lefts[j]) for i, j in places])


@memoised
def multiplied(patterns: Patterns, how: str, format: Any, order: int) -> Plan:
    """A product of two ghosts has no first derivative, so it is kept only for higher `order`s."""
    a, b = map(unpacked, patterns)
    if how == "kron":
        result = sparse.kron(a, b, format)
    else:
        result = a @ b if how == "matmul" else a.multiply(b)
    (left, i, j), (right, k, m) = map(_entries, patterns)
    if how == "multiply":
        keys = i * a.shape[1] + j, k * a.shape[1] + m
    else:
        keys = (j, k) if how == "matmul" else (0 * j, 0 * k)
    solid, ghosts = np.searchsorted(left, patterns[0][STORED]), right >= patterns[1][STORED]
    x, y = _joined(keys[0][:solid], keys[1])
    more_x, more_y = _joined(keys[0][solid:], keys[1] if order > 1 else keys[1][~ghosts])
    x, y = np.concatenate([x, more_x + solid]), np.concatenate([y, more_y])
    if how == "kron":
        rows, columns = i[x] * b.shape[0] + k[y], j[x] * b.shape[1] + m[y]
    else:
        rows, columns = i[x], m[y]
    return _placed(result, rows, columns, left[x], right[y])


@memoised
def selected(patterns: Patterns, key: Any) -> Plan:
    """The entries where the chosen rows cross the chosen columns."""
    result, (slots, rows, columns) = unpacked(*patterns)[copy.deepcopy(key)], _entries(*patterns)
    down, across = (np.arange(n)[k].ravel() for n, k in zip(shape_of(*patterns), key, strict=True))
    in_rows, new_rows = _joined(rows, down)
    in_both, new_columns = _joined(columns[in_rows], across)
    return _placed(result, new_rows[in_both], new_columns, slots[in_rows[in_both]])


@memoised
def sampled(patterns: Patterns, rows: Any, columns: Any) -> Plan:
    """Only the targets and the sources, for a dense vector of the entries at these places."""
    (slots, i, j), width = _entries(*patterns), shape_of(*patterns)[1]
    targets, found = _joined(rows * width + columns, i * width + j)
    return targets, slots[found]


@memoised
def assigned(patterns: Patterns, rows: Any, columns: Any, diagonal: Any) -> Plan:
    """Sets the entries at these places, which `setdiag` does if they lie on a `diagonal`.

    The sources are positions in the matrix's values followed by the new ones.
    """
    matrix, (slots, i, j) = unpacked(*patterns), _entries(*patterns)
    with quietly():
        if diagonal is not None:
            matrix.setdiag(np.ones(len(rows)), diagonal)
        else:
            matrix[rows.copy(), columns.copy()] = 1
    keys = rows * matrix.shape[1] + columns
    last = len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]
    kept = ~np.isin(i * matrix.shape[1] + j, keys)
    old, new = (i, j, slots), (rows, columns, patterns[0][SLOTS] + np.arange(len(keys)))
    return _placed(matrix, *(np.append(a[kept], b[last]) for a, b in zip(old, new, strict=True)))
