"""Sparse Jacobians: columns that share no row get one colour, and so one lane of the derivative."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse


def colour_columns(pattern: Any) -> Any:
    """Greedy colouring of a CSC matrix: each column gets the first colour that its rows lack."""
    rows, ends = pattern.indices.tolist(), pattern.indptr.tolist()
    taken, colours = [0] * pattern.shape[0], []  # Each row's colours, as bits.
    for start, end in pairwise(ends):
        own, used = rows[start:end], 0
        for row in own:
            used |= taken[row]
        free = ~used & (used + 1)
        for row in own:
            taken[row] |= free
        colours.append(free.bit_length() - 1)
    return np.array(colours, np.int64)


def _pattern(given: Any) -> Any:
    """As a canonical CSR array. What a sparse matrix stores counts, even if it is zero."""
    matrix = given if sparse.issparse(given) else np.asarray(given)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biufc":
        raise ValueError("`sparsity` must be a matrix of numbers or booleans, dense or sparse")
    pattern = sparse.csr_array(matrix if sparse.issparse(matrix) else matrix != 0, copy=True)
    pattern.sum_duplicates()
    return pattern


class SparseJacobian:
    """What `jacobian` returns for a `sparsity` pattern. In reverse mode it colours the rows."""

    def __init__(self, entries: Callable[..., Any], sparsity: Any, by_rows: bool) -> None:
        pattern = _pattern(sparsity)
        self.entries, self.shape = entries, tuple(map(int, pattern.shape))
        self.indices, self.indptr = pattern.indices, pattern.indptr
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))
        columns = self.indices.astype(np.int64)
        lines, others = (columns, rows) if by_rows else (rows, columns)
        colours = colour_columns(pattern.T if by_rows else pattern.tocsc())
        self.colours = int(colours.max(initial=-1)) + 1
        seeds = np.zeros((len(colours), self.colours + 1))
        seeds[np.arange(len(colours)), colours] = 1
        seeds[:, -1] = np.random.default_rng(0).uniform(1, 2, len(colours))
        weights = np.zeros((self.shape[by_rows], self.colours + 1))
        weights[lines, colours[others]], weights[:, -1] = seeds[others, -1], -1
        self.plan = seeds, self.shape, lines * (self.colours + 1) + colours[others], weights

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        values = self.entries(self.plan, *args, **kwargs)
        return sparse.csr_array((values, self.indices.copy(), self.indptr.copy()), shape=self.shape)
