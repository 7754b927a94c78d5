"""Norms, exponentials and Laplacians of sparse matrices."""

from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csgraph, linalg

from tostatic.transpiler.registry import polyfill
from ...arguments import Array
from ...differentiation import derivative_order, detached
from ...intrinsics import counted, pinned, take_inside
from .base import is_sparse
from .construction import construct
from .planning import alike, is_plain, require_host

_STEP = 8.0  # The norm of one step of `expm_multiply`. A longer one would lose digits.


@polyfill(linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None) -> Any:
    if not is_sparse(x) or x.dtype.kind not in "fc" or isinstance(axis, tuple):
        raise NotImplementedError
    sizes = abs(x.tocsr())._recast(False)
    if axis is None and (ord is None or ord in ("fro", "f")):
        return np.linalg.norm(sizes._parts()[1])
    if axis is None and not isinstance(ord, str) and pinned(abs(ord) in (1, np.inf)):
        sums = sizes.sum(0) if pinned(abs(ord) == 1) else sizes.sum(1)
        return sums.max() if ord > 0 else sums.min()
    if axis is not None and (ord is None or pinned(ord in (1, 2))):
        return sizes.sum(axis) if ord == 1 else np.sqrt(sizes.power(2).sum(axis))
    raise NotImplementedError


def _for_derivatives(A: Any) -> Any:
    """SciPy's exponentials draw from NumPy's global stream, so only a derivative uses ours."""
    require_host()
    if not derivative_order() or not (is_sparse(A) or is_plain(A)) or A.ndim != 2:
        raise NotImplementedError
    if A.shape[0] != A.shape[1]:
        raise ValueError("expected a square matrix")
    return A.tocsr()._recast(False) if is_sparse(A) else A


@polyfill(linalg.expm)
def expm(A: Any) -> Any:
    matrix = _for_derivatives(A)
    if not is_sparse(A):
        return scipy.linalg.expm(matrix)
    format = "csr" if A._format == "csr" else "csc"
    return construct(scipy.linalg.expm(matrix.toarray()), cls=A._class(format))


@polyfill(linalg.expm_multiply)
def expm_multiply(
    A: Any,
    B: Any,
    start: Any = None,
    stop: Any = None,
    num: Any = None,
    endpoint: Any = None,
    traceA: Any = None,
) -> Array:
    matrix = _for_derivatives(A)
    if is_sparse(B):
        raise NotImplementedError
    x = np.asarray(B).astype(np.result_type(matrix.dtype, np.asarray(B), float))
    diagonal = matrix.diagonal()
    shift = np.mean(diagonal)
    size = np.max(abs(matrix).sum(0) - np.abs(diagonal) + np.abs(diagonal - shift))
    shift, size = detached((shift, size))
    if start is None and stop is None and num is None and endpoint is None:
        return _evolved(matrix, shift, size, x, 1.0)
    times = np.linspace(start, stop, 50 if num is None else num, endpoint is None or endpoint)
    found = np.empty((len(times), *x.shape), x.dtype)
    for k, interval in enumerate(np.diff(times, prepend=0.0)):
        found[k] = x = _evolved(matrix, shift, size, x, interval)
    return found


def _evolved(matrix: Any, shift: Any, size: Any, x: Array, time: Any) -> Array:
    """By Taylor's series. The norm alone decides its length, which so serves derivatives too."""
    steps = max(1, int(np.ceil(size * abs(time) / _STEP)))
    terms, bound = 3, 1.0
    while bound > 1e-17:
        bound *= float(size * abs(time)) / steps / (terms - 2)
        terms += 1
    for _ in counted(0, steps):
        term, total = x, x
        for k in counted(1, terms):
            term = (matrix @ term - shift * term) * (time / (steps * k))
            total = total + term
        x = total * np.exp(shift * time / steps)
    return x


@polyfill(csgraph.laplacian)
def laplacian(
    csgraph: Any,
    normed: Any = False,
    return_diag: Any = False,
    use_out_degree: Any = False,
    *,
    symmetrized: Any = False,
) -> Any:
    graph: Any = csgraph if is_sparse(csgraph) else np.asarray(csgraph)
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1]:
        raise ValueError("csgraph must be a square matrix or array")
    if graph.dtype.kind not in "fc" or isinstance(csgraph, np.matrix):
        raise NotImplementedError
    graph = graph + graph.T.conj() if symmetrized else graph
    degrees = np.ravel(graph.sum(1) if use_out_degree else graph.sum(0)) - graph.diagonal()
    scales = np.sqrt(np.where(degrees == 0, 1, degrees)) if normed else np.ones_like(degrees)
    diagonal = (degrees != 0).astype(degrees.dtype) if normed else degrees
    if is_sparse(graph):
        entries = graph if graph._format == "dia" and not pinned(normed) else graph.tocoo()
        rows, columns, _ = entries._triplets()
        factors = take_inside(scales, rows) * take_inside(scales, columns)
        result = entries._mapped(lambda values: -alike(values, factors) / factors)
        result.setdiag(diagonal)
    else:
        result = -graph / scales / scales[:, None]
        np.fill_diagonal(result, diagonal)
    return (result, scales if normed else degrees) if pinned(return_diag) else result
