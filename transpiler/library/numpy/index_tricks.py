"""Builders of indices and grids, and the objects that NumPy subscripts instead of calling."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, Shape, as_operand, as_shape
from ..axes import oriented
from ..versions import since
from .joining import as_columns

_GRIDS_ARE_TUPLES = since("2.5.0")


@decomposition(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    if np.dtype(dtype).kind == "b":
        raise NotImplementedError
    shape = as_shape(dimensions)
    ndim = len(shape)
    lines = [oriented(np.arange(shape[axis]).astype(dtype), axis, ndim) for axis in range(ndim)]
    return tuple(lines) if sparse else _dense_grid(lines, shape, dtype)


def _dense_grid(lines: list[Array], shape: Shape, dtype: Any) -> Array:
    """Stack the lines, each broadcast to `shape`."""
    grid = np.empty((len(lines), *shape), dtype)
    for axis in range(len(lines)):
        grid[axis] = lines[axis]
    return grid


@decomposition(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    ndim = len(xi)
    axes = [1, 0, *range(2, ndim)] if indexing == "xy" and ndim > 1 else list(range(ndim))
    lines = [oriented(np.reshape(xi[i], -1), axes[i], ndim) for i in range(ndim)]
    if not copy:
        if sparse:
            return tuple(lines) if _GRIDS_ARE_TUPLES else lines
        return np.broadcast_arrays(*lines)
    shape = tuple([lines[axes[axis]].shape[axis] for axis in range(ndim)])
    return tuple([(line if sparse else np.broadcast_to(line, shape)).copy() for line in lines])


@decomposition(np.ix_)
def ix_(*args: Any) -> tuple[Array, ...]:
    lines = []
    for axis in range(len(args)):
        given = args[axis]
        line = np.asarray(given, dtype=np.intp if isinstance(given, range) else None)
        if not isinstance(given, np.ndarray) and line.dtype.kind == "f" and line.size == 0:
            line = line.astype(np.intp)
        if line.ndim != 1:
            raise ValueError("Cross index must be 1 dimensional")
        line = np.flatnonzero(line) if line.dtype == bool else line
        lines.append(oriented(line, axis, len(args)))
    return tuple(lines)


@decomposition(np.diag_indices)
def diag_indices(n: Any, ndim: int = 2) -> tuple[Array, ...]:
    return (np.arange(n),) * ndim


@decomposition(np.diag_indices_from)
def diag_indices_from(arr: Array) -> tuple[Array, ...]:
    if arr.ndim < 2 or min(arr.shape) != max(arr.shape):
        raise ValueError("input must have at least two dimensions, all of equal length")
    return diag_indices(len(arr), arr.ndim)


@decomposition(np.tril_indices)
def tril_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(np.tri(n, m, k, bool))


@decomposition(np.triu_indices)
def triu_indices(n: Any, k: Any = 0, m: Any = None) -> Any:
    return np.nonzero(~np.tri(n, m, k - 1, bool))


@decomposition(np.tril_indices_from, lower=True)
@decomposition(np.triu_indices_from, lower=False)
def triangle_indices_from(arr: Array, k: Any = 0, *, lower: bool) -> Any:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return (tril_indices if lower else triu_indices)(arr.shape[0], k, arr.shape[1])


@decomposition(np.mask_indices)
def mask_indices(n: Any, mask_func: Callable[..., Any], k: Any = 0) -> Any:
    return np.nonzero(mask_func(np.ones((n, n), int), k))


@decomposition(type(np.s_).__getitem__)
def index_expression(builder: Any, key: Any) -> Any:
    return (key,) if builder is np.index_exp and not isinstance(key, tuple) else key


def _bounds(span: slice) -> tuple[Any, Any, Any]:
    return 0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step


@decomposition(type(np.r_).__getitem__)
def concatenation(builder: Any, key: Any) -> Array:
    """`np.r_` and `np.c_`. An imaginary step is a number of points."""
    parts = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, str) or not (builder is np.r_ or builder is np.c_):
            raise NotImplementedError
        if isinstance(part, slice):
            start, stop, step = _bounds(part)
            if np.iscomplexobj(step):
                part = np.linspace(start, stop, int(abs(step)))
            else:
                part = np.arange(start, stop, step)
        parts.append(as_operand(part))
    dtype = np.result_type(*parts)
    arrays = [np.asarray(part, dtype=dtype) for part in parts]
    if builder is np.r_:
        return np.concatenate([np.atleast_1d(a) for a in arrays])
    return np.concatenate([as_columns(a) for a in arrays], -1)


def _grid_line(span: slice, dtype: Any, dense: bool = False) -> Array:
    start, stop, step = _bounds(span)
    if np.iscomplexobj(step):
        count = int(abs(step))
        step = (stop - start) / float(max(count - 1, 1))
    else:
        count = math.ceil((stop - start) / step)
    if dense and count < 0:
        raise ValueError("negative dimensions are not allowed")
    return (np.arange(count).astype(dtype) * step + start).astype(dtype)


@decomposition(type(np.mgrid).__getitem__)
def grid(builder: Any, key: Any) -> Any:
    """`np.mgrid` and `np.ogrid`."""
    spans = key if isinstance(key, tuple) else (key,)
    numbers = [abs(number) for span in spans for number in _bounds(span)]
    dtype = np.result_type(0, *numbers)
    if isinstance(key, slice):
        return _grid_line(key, dtype) if np.iscomplexobj(key.step) else np.arange(*_bounds(key))
    dense = builder is not np.ogrid
    lines = [oriented(_grid_line(key[i], dtype, dense), i, len(key)) for i in range(len(key))]
    if not dense:
        return tuple(lines)
    return _dense_grid(lines, tuple([lines[i].shape[i] for i in range(len(key))]), dtype)
