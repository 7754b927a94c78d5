"""An LU factorisation that analyses each pattern once: see `runtime/cpu/csrc/multifrontal.c`.

It does not pivot. So it tests each factorisation that is not certain to be stable, and leaves to
SuperLU the matrices that fail, as well as all that are nearly singular.
"""

import ctypes
import functools
from ctypes import c_int, c_int64, c_void_p
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import cython_blas
from scipy.sparse import linalg

from tostatic.runtime.cpu.compiler import Build, Unit
from tostatic.runtime.cpu.libraries import CompilerError
from tostatic.runtime.cpu.support import capsule_address, capsule_name
from .memo import memoised
from .patterns import STORED, coordinates, shape_of

_FLAGS = ("-ftree-vectorize", "-ffp-contract=fast", "-fassociative-math", "-fno-signed-zeros")


@functools.cache
def _library() -> Any:
    """None without a C compiler, or if SciPy's BLAS has integers of 64 bits."""
    if not (capsule_name(cython_blas.__pyx_capi__["dgemm"]) or b"").endswith(b" int *)"):
        return None
    try:
        with Build(Unit('#include "multifrontal.c"\n', flags=_FLAGS)) as build:
            return build.library()
    except CompilerError:
        return None


@functools.cache
def _routine(name: str, *types: Any) -> Any:
    """It runs without the GIL. The first type is that of its result."""
    return ctypes.CFUNCTYPE(*types)((name, _library()))


def _call(name: str, count: int, *arrays: Any) -> int:
    routine = _routine(name, c_int64, c_int64, *[c_void_p] * len(arrays))
    return int(routine(count, *[array.ctypes.data for array in arrays]))


def _starts(counts: Any) -> Any:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def _minimum_degree(n: int, rows: Any, columns: Any) -> Any:
    """A place for each column that keeps the factors sparse. Dense ones, which slow it, go last.

    SuperLU has the algorithm. It tells the result after a factorisation, here one that drops all.
    A column with no diagonal entry, as of a constraint, waits for its neighbours to fill that.
    """
    degrees = np.bincount(rows, minlength=n) + np.bincount(columns, minlength=n)
    is_dense = degrees > max(20 * n**0.5, 200)
    kept = ~(is_dense[rows] | is_dense[columns])
    graph = sparse.csc_array((np.ones(kept.sum()), (rows[kept], columns[kept])), (n, n))
    graph = sparse.csc_matrix(graph + sparse.diags(10.0 * (degrees + 1)))
    graph.indices, graph.indptr = graph.indices.astype(np.intc), graph.indptr.astype(np.intc)
    options = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    places = linalg.spilu(graph, 1.0, 1.0, diag_pivot_thresh=0.0, **options).perm_c
    places, is_hollow = 2 * (places + n * is_dense), np.ones(n, bool)
    is_hollow[rows[rows == columns]] = False
    for own, other in ((rows, columns), (columns, rows)):
        waits = is_hollow[own] & ~is_hollow[other]
        np.maximum.at(places, own[waits], places[other[waits]] + 1)
    return np.argsort(np.argsort(places, kind="stable"))


def _tree(n: int, rows: Any, columns: Any) -> tuple[Any, Any, Any, Any]:
    """Each column's earlier neighbours, in compressed rows; its parent; and its length in L."""
    later, earlier = np.maximum(rows, columns), np.minimum(rows, columns)
    starts, earlier = _starts(np.bincount(later, minlength=n)), earlier[np.argsort(later)]
    parent, counts, seen = np.empty((3, n), np.int64)
    _call("ts_elimination_tree", n, starts, earlier, parent, counts, seen)
    return starts, earlier, parent, counts


class _Analysis:
    """The layout of the factors of one pattern. `address` is that of its `ts_analysis`."""

    def __init__(self, n: int, rows: Any, columns: Any) -> None:
        place, (postorder, scratch) = (
            _minimum_degree(n, rows, columns),
            np.empty((2, n + 1), np.int64),
        )
        _call("ts_postorder", n, _tree(n, place[rows], place[columns])[2], postorder, scratch)
        place = postorder[place]
        rows, columns = place[rows], place[columns]
        starts, earlier, parent, counts = _tree(n, rows, columns)

        count = _call("ts_supernodes", n, parent, counts, firsts := np.empty(n + 1, np.int64))
        firsts = firsts[: count + 1]
        widths, below = np.diff(firsts), counts[firsts[1:] - 1] - 1
        heights, owner = widths + below, np.repeat(np.arange(count + 1), np.append(widths, 1))
        above, row_starts = owner[parent[firsts[1:] - 1]], _starts(heights)
        panel_rows, seen = np.empty(row_starts[-1], np.int64), np.full(count, -1)
        _call(
            "ts_panel_rows", n, starts, earlier, owner, above, row_starts.copy(), panel_rows, seen
        )

        panels = np.repeat(np.arange(count), heights)
        keys = panels * n + panel_rows

        def position(panel: Any, row: Any) -> Any:
            return np.searchsorted(keys, panel * n + row) - row_starts[panel]

        pairs = np.minimum(rows, columns) * n + np.maximum(rows, columns)
        edges, numbers = np.unique(np.append(pairs, np.arange(n) * (n + 1)), return_inverse=True)
        edge_columns, edge_rows = np.divmod(edges, n)
        homes, stack_places = owner[edge_columns], np.empty(count + 1, np.int64)
        stack_size = _call("ts_stack_updates", count, above, below**2, stack_places, scratch)
        panel_starts = _starts(heights * widths)
        self._arrays = [
            *(np.argsort(place), firsts, row_starts, panel_starts),
            np.searchsorted(edge_columns, firsts),
            *(_starts(np.bincount(above, minlength=count)), np.argsort(above, kind="stable")),
            *(stack_places, panel_rows, position(above[panels], panel_rows)),
            *(2 * numbers[: len(rows)] + (rows < columns), edge_rows, edge_columns),
            (edge_columns - firsts[homes]) * heights[homes] + position(homes, edge_rows),
        ]
        sizes = n, count, len(rows), len(edges), panel_starts[-1], stack_size, heights.max()
        routines = (capsule_address(cython_blas.__pyx_capi__[f"{t}gemm"]) for t in "dz")
        self._struct = np.array([*sizes, *(a.ctypes.data for a in self._arrays), *routines])
        self.address, self.room = self._struct.ctypes.data, 2 * int(len(edges) + panel_starts[-1])
        self.slots, self.nbytes = len(rows), sum(array.nbytes for array in self._arrays)


@memoised
def _analysed(patterns: tuple[Any, ...]) -> _Analysis:
    (pattern,) = patterns
    return _Analysis(shape_of(pattern)[0], *(k[: pattern[STORED]] for k in coordinates(pattern)))


class Factors:
    """They are in double precision, whatever the dtype of the matrix."""

    def __init__(self, analysis: _Analysis, data: Any) -> None:
        self._analysis, self._dtype = analysis, np.promote_types(data.dtype, float)
        self._suffix = kind = "complex" if self._dtype.kind == "c" else "real"
        data, self._values = (
            np.ascontiguousarray(data, self._dtype),
            np.empty(analysis.room, self._dtype),
        )
        self._addresses = analysis.address, self._values.ctypes.data
        factorise = _routine(f"ts_factorise_{kind}", c_int, *[c_void_p] * 3)
        self.kind = factorise(analysis.address, data.ctypes.data, self._addresses[1])
        types = c_void_p, c_void_p, c_int, c_int, c_void_p, c_int64
        self._solve, self.nbytes = _routine(f"ts_solve_{kind}", c_int, *types), self._values.nbytes

    def solve(self, b: Any, transposes: bool) -> Any:
        x, count = b.astype(self._dtype, "F"), b.shape[1] if b.ndim > 1 else 1
        if not self._solve(*self._addresses, self.kind, transposes, x.ctypes.data, count):
            raise MemoryError
        return x.astype(b.dtype, copy=False)

    def inverse_at_slots(self) -> Any:
        """For each stored entry, that of the transposed inverse at its place."""
        found = np.empty(self._analysis.slots, self._dtype)
        invert = _routine(f"ts_invert_{self._suffix}", c_int, c_void_p, c_void_p, c_int, c_void_p)
        if not invert(*self._addresses, self.kind, found.ctypes.data):
            raise MemoryError
        return found


def factorise(pattern: Any, data: Any, most_fill: float = np.inf) -> Factors | None:
    """The pattern is square, and has no padding. L may be `most_fill` times as large as that."""
    if not pattern[STORED] or ctypes.sizeof(c_void_p) != 8 or _library() is None:
        return None
    analysis = _analysed((pattern,))
    if analysis.room > 2 * most_fill * pattern[STORED]:
        return None
    factors = Factors(analysis, data)
    return factors if factors.kind else None
