"""Functions that call the user's functions, which are inlined here like any others."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, items, require_same_shape
from ..axes import size_along
from ..intrinsics import in_order_of


@decomposition(np.fromfunction)
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **kwargs: Any
) -> Any:
    grid = np.indices(shape, dtype)
    return function(*[grid[axis] for axis in range(grid.ndim - 1)], **kwargs)


@decomposition(np.piecewise)
def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    x = np.asarray(x)
    if np.isscalar(condlist) or (not isinstance(condlist[0], (list, np.ndarray)) and x.ndim > 0):
        condlist = [condlist]
    masks = [np.asarray(mask, dtype=bool) for mask in items(condlist)]
    for mask in masks:
        require_same_shape(mask.shape, masks[0].shape, "the conditions of piecewise")
    if len(funclist) == len(masks) + 1:
        masks.append(~np.any(np.stack(masks), 0))
    if len(funclist) != len(masks):
        raise ValueError("piecewise needs one function for each condition, or one more")
    result = np.zeros_like(x)
    for mask, piece in zip(masks, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif np.any(mask):
            result[mask] = piece(x[mask], *args, **kw)
    return result


@decomposition(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., Any], axis: Any, arr: Any, *args: Any, **kwargs: Any
) -> Array:
    lines = np.moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    if size_along(lines, range(len(outer))) == 0:
        raise ValueError("Cannot apply_along_axis when any iteration dimensions are 0")
    first = np.asarray(func1d(lines[(0,) * len(outer)], *args, **kwargs))
    results = np.empty(outer + first.shape, first.dtype)
    results[(0,) * len(outer)] = first
    for index in np.ndindex(outer):
        if sum(index) > 0:
            results[index] = np.asarray(func1d(lines[index], *args, **kwargs))
    start = axis % lines.ndim
    return np.moveaxis(results, range(len(outer), results.ndim), range(start, start + first.ndim))


@decomposition(np.apply_over_axes)
def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Array:
    a = np.asarray(a)
    for each in items(axes):
        axis = operator.index(each + a.ndim if each < 0 else each)
        result = func(a, axis)
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ValueError("function is not returning an array of the correct shape")
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a


def _for_each_element(function: Callable[..., Any], dtype: Any, args: tuple[Any, ...]) -> Array:
    """Like NumPy, find a missing dtype by an extra call on the first elements."""
    arrays = [np.asarray(arg) for arg in args]
    shape = np.broadcast_shapes(*[a.shape for a in arrays])
    if dtype is None:
        if 0 in shape:
            raise ValueError("cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        first = function(*[a[(0,) * a.ndim] for a in arrays])
        if not np.isscalar(first):
            raise NotImplementedError
        dtype = np.asarray(first).dtype
    results = np.empty(shape, dtype)
    given, arrays = arrays, [np.broadcast_to(a, shape) for a in arrays]
    for index in np.ndindex(shape):
        results[index] = function(*[a[index].item() for a in arrays])
    return in_order_of(results, *given)


@decomposition(np.vectorize)
def vectorize(pyfunc: Callable[..., Any], otypes: Any = None) -> Callable[..., Array]:
    if otypes is not None and len(otypes) != 1:
        raise NotImplementedError
    dtype = None if otypes is None else otypes[0]

    def vectorized(*args: Any, **kwargs: Any) -> Array:
        names, count = tuple(kwargs), len(args)

        def positional(*values: Any) -> Any:
            return pyfunc(*values[:count], **dict(zip(names, values[count:])))

        return _for_each_element(positional, dtype, (*args, *kwargs.values()))

    return vectorized


@decomposition(np.vectorize.__call__)
def call_vectorized(vectorized: Any, /, *args: Any, **kwargs: Any) -> Array:
    if vectorized.excluded or vectorized.cache or vectorized.signature is not None:
        raise NotImplementedError
    return vectorize(vectorized.pyfunc, vectorized.otypes)(*args, **kwargs)


def with_errstate(
    function: Any, every: Any, divide: Any, over: Any, under: Any, invalid: Any
) -> Any:
    """What `np.errstate` makes of a function that it decorates."""

    def decorated(*args: Any, **kwargs: Any) -> Any:
        with np.errstate(all=every, divide=divide, over=over, under=under, invalid=invalid):
            return function(*args, **kwargs)

    return decorated
