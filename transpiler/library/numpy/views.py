"""Other views of the same memory, and the attributes of an array."""

import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import decomposition
from ..arguments import Array, as_shape, integer, items
from ..axes import along, one_axis, size_along, some_axes, with_rank
from ..intrinsics import axis_order, listed_from, pinned, stretched
from ..versions import if_present, since

_SIZE_TAKES_AXES = since("2.4.0")


@decomposition(np.shape)
def shape(a: Any) -> Any:
    return np.asarray(a).shape


@decomposition(np.size)
def size(a: Any, axis: Any = None) -> int:
    if isinstance(axis, tuple) and not _SIZE_TAKES_AXES:
        raise TypeError("`axis` must be an integer")
    return size_along(np.asarray(a), axis)


@decomposition(np.ndarray.nbytes)
def nbytes(a: Array) -> Any:
    return a.size * a.itemsize


@decomposition(np.real, name="real")
@decomposition(np.imag, name="imag")
def part(val: Any, *, name: str) -> Any:
    return getattr(np.asarray(val) if isinstance(val, (list, tuple)) else val, name)


@decomposition(np.ndarray.item)
def item(a: Array, *args: Any) -> Any:
    index = items(args[0]) if len(args) == 1 else args
    if len(index) == 0:
        if a.size != 1:
            raise ValueError("can only convert an array of size 1 to a Python scalar")
        index = (0,) * a.ndim
    elif len(index) not in (1, a.ndim):
        raise ValueError("incorrect number of indices for array")
    a = np.asarray(a)
    value = a[as_shape(index)] if len(index) == a.ndim else a.flat[integer(index[0])]
    return {"b": bool, "i": int, "u": int, "f": float, "c": complex}[a.dtype.kind](value)


@decomposition(np.ndarray.tolist)
def tolist(a: Array) -> Any:
    """Deeper lists are built in the heap, whether they are used or not."""
    return listed_from(a.copy(), _nested_lists(a)) if a.ndim in (1, 2) else _nested_lists(a)


def _nested_lists(a: Array) -> Any:
    return item(a) if a.ndim == 0 else [_nested_lists(row) for row in a]


@decomposition(np.ndarray.transpose)
def transpose(a: Array, *axes: Any) -> Array:
    given = axes[0] if len(axes) == 1 else axes or None
    if a.ndim == 0 and given is None and isinstance(a, np.generic):
        return a
    return np.transpose(a, tuple(range(a.ndim))[::-1] if given is None else items(given))


@decomposition(np.ndarray.T)
def reverse_axes(a: Array) -> Array:
    return transpose(a)


@decomposition(np.matrix_transpose, np.linalg.matrix_transpose, np.ndarray.mT)
def matrix_transpose(x: Any, /) -> Array:
    if np.ndim(x) < 2:
        raise ValueError("matrix transpose with ndim < 2 is undefined")
    return swapaxes(x, -1, -2)


@decomposition(np.swapaxes, np.ndarray.swapaxes)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    a = np.asarray(a)
    first, second = one_axis(axis1, a.ndim), one_axis(axis2, a.ndim)
    swapped = {first: second, second: first}
    return np.transpose(a, tuple([swapped.get(axis, axis) for axis in range(a.ndim)]))


@decomposition(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    a = np.asarray(a)
    sources, targets = some_axes(source, a.ndim), some_axes(destination, a.ndim)
    if len(sources) != len(targets):
        raise ValueError("`source` and `destination` must have the same number of elements")
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for axis in range(a.ndim):
        if axis in targets:
            order.insert(axis, sources[targets.index(axis)])
    return np.transpose(a, tuple(order))


@decomposition(np.rollaxis)
def rollaxis(a: Array, axis: Any, start: Any = 0) -> Array:
    axis, start = one_axis(axis, a.ndim), operator.index(start)
    start = start if start == a.ndim else one_axis(start, a.ndim)
    return moveaxis(a, axis, start - 1 if axis < start else start)


def _in_order(a: Array, order: Any) -> Array:
    """The view whose C order is the given order of `a`."""
    if order in ("C", None) or a.ndim < 2:
        return a
    if order == "F":
        return a.T
    axes = axis_order(a, exact=True)  # NumPy's own function would go by our layout too.
    if order == "K":
        return np.transpose(a, axes)
    raise NotImplementedError


@decomposition(np.ravel, np.ndarray.ravel)
def ravel(a: Any, order: Any = "C") -> Array:
    return np.ravel(_in_order(np.asarray(a), order))


@decomposition(np.ndarray.flatten)
def flatten(a: Array, order: Any = "C") -> Array:
    return np.array(_in_order(a, order), order="C").ravel()


@decomposition(np.reshape)
def reshape(a: Any, /, shape: Any, order: Any = "C") -> Array:
    if isinstance(a, np.generic) and len(as_shape(shape)) == 0:
        return a
    if order == "C":
        return np.reshape(np.asarray(a), as_shape(shape))
    if order != "F":
        raise NotImplementedError
    return np.reshape(np.asarray(a).T, as_shape(shape)[::-1]).T


@decomposition(np.ndarray.reshape)
def reshape_method(a: Array, *shape: Any, order: Any = "C") -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@decomposition(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Array:
    a = np.asarray(a)
    ndim = a.ndim + len(items(axis))
    new = some_axes(items(axis), ndim)
    return a[(*[None if each in new else slice(None) for each in range(ndim)], ...)]


@decomposition(np.squeeze, np.ndarray.squeeze)
def squeeze(a: Any, axis: Any = None) -> Array:
    if np.ndim(a) == 0 and axis is not None:
        raise NotImplementedError
    if isinstance(a, np.generic):
        return a
    a = np.asarray(a)
    if axis is None:
        axis = [each for each in range(a.ndim) if pinned(a.shape[each] == 1)]
    axes = some_axes(axis, a.ndim)
    for each in axes:
        if a.shape[each] != 1:
            raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    return a[(*[0 if each in axes else slice(None) for each in range(a.ndim)], ...)] if axes else a


def _one_or_all(arrays: list[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@decomposition(np.atleast_1d, ndim=1)
@decomposition(np.atleast_2d, ndim=2)
def at_least(*arys: Any, ndim: int) -> Any:
    return _one_or_all([with_rank(a, ndim) for a in arys])


@decomposition(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    matrices = [with_rank(a, 2) for a in arys]
    return _one_or_all([a[:, :, None] if a.ndim == 2 else a for a in matrices])


@decomposition(np.broadcast_arrays)
def broadcast_arrays(*args: Any) -> tuple[Array, ...]:
    """An array that has the common shape already comes back as it is."""
    arrays = [np.asarray(a) for a in args]
    common = np.broadcast_shapes(*[a.shape for a in arrays])
    return tuple([a if _has_shape(a, common) else stretched(a, common) for a in arrays])


def _has_shape(a: Array, shape: tuple[int, ...]) -> bool:
    return a.ndim == len(shape) and all(pinned(a.shape[i] == shape[i]) for i in range(a.ndim))


@decomposition(np.flip)
def flip(m: Any, axis: Any = None) -> Array:
    m = np.asarray(m)
    axes = some_axes(axis, m.ndim)
    return m[tuple([slice(None, None, -1 if each in axes else None) for each in range(m.ndim)])]


@decomposition(np.flipud, axis=0)
@decomposition(np.fliplr, axis=1)
def flip_along(m: Any, *, axis: int) -> Array:
    return flip(m, axis)


@decomposition(np.rot90)
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Array:
    m = np.asarray(m)
    first, second = some_axes(axes, m.ndim)
    turns = operator.index(k % 4)
    flipped = flip(m, ((), (second,), (first, second), (first,))[turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


@decomposition(np.ndarray.diagonal)
def diagonal(a: Array, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    return np.diagonal(a, offset, axis1, axis2)


@decomposition(np.linalg.diagonal)
def trailing_diagonal(x: Any, /, *, offset: Any = 0) -> Array:
    return np.diagonal(x, offset, -2, -1)


@decomposition(if_present("unstack"))
def unstack(x: Array, /, *, axis: Any = 0) -> tuple[Array, ...]:
    if x.ndim == 0:
        raise ValueError("Input array must be at least 1-d.")
    return items(moveaxis(x, axis, 0))


@decomposition(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    ary = np.asarray(ary)
    length = ary.shape[axis]
    axis = one_axis(axis, ary.ndim)
    pieces = []
    if _is_count(indices_or_sections):
        sections = int(indices_or_sections)
        if sections <= 0:
            raise ValueError("number sections must be larger than 0.")
        each, longer = length // sections, length % sections
        for i in range(sections):
            start, stop = i * each + min(i, longer), (i + 1) * each + min(i + 1, longer)
            pieces.append(ary[along(axis, slice(start, stop))])
        return pieces
    start = 0
    for cut in indices_or_sections:
        pieces.append(ary[along(axis, slice(start, integer(cut)))])
        start = integer(cut)
    pieces.append(ary[along(axis, slice(start, length))])
    return pieces


def _is_count(value: Any) -> bool:
    return not isinstance(value, (list, tuple, range)) and np.ndim(value) == 0


@decomposition(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Array]:
    if _is_count(indices_or_sections) and np.shape(ary)[axis] % indices_or_sections != 0:
        raise ValueError("array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


@decomposition(np.vsplit, axis=0, ndim=2)
@decomposition(np.dsplit, axis=2, ndim=3)
def split_along(ary: Any, indices_or_sections: Any, *, axis: int, ndim: int) -> list[Array]:
    if np.ndim(ary) < ndim:
        raise ValueError(f"this split only works on arrays of {ndim} or more dimensions")
    return split(ary, indices_or_sections, axis)


@decomposition(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> list[Array]:
    return split_along(ary, indices_or_sections, axis=1 if np.ndim(ary) > 1 else 0, ndim=1)


@decomposition(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb") -> Array:
    if not isinstance(filt, np.ndarray) or filt.ndim != 1 or trim not in ("fb", "bf", "f", "b"):
        raise NotImplementedError
    index = np.arange(len(filt))
    start = np.min(np.where(filt != 0, index, len(filt)), initial=len(filt)) if "f" in trim else 0
    stop = np.max(np.where(filt != 0, index + 1, 0), initial=0) if "b" in trim else len(filt)
    return filt[start:stop]
