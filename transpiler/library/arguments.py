"""How NumPy reads axes, sizes and indices, and the few moves that every family needs."""

import operator
from typing import Any, TypeAlias

import numpy as np

from .intrinsics import guarded, known, require_equal, take_inside

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

ABSENT: Any = ...
"""The default of a parameter for which `None` has a meaning of its own."""


def pinned(condition: Any) -> bool:
    """`condition` as a constant, for a choice that decides a rank, a dtype or view against copy."""
    return operator.index(int(condition)) != 0


def surely(condition: Any) -> bool:
    """Whether the types or the arguments show that `condition` holds. The data are not asked."""
    return known(int(guarded(condition))) == 1


def integer(n: Any) -> int:
    """`operator.index(n)`, but left as a run-time value."""
    if isinstance(n, (int, np.integer)):
        return int(n)
    if isinstance(n, np.ndarray) and n.ndim == 0 and n.dtype.kind in "iu":
        return int(n)
    raise NotImplementedError


def items(values: Any) -> tuple[Any, ...]:
    """One value, or a short sequence of them, as a tuple."""
    if isinstance(values, (tuple, list, range)) or np.ndim(values) > 0:
        return tuple([values[i] for i in range(operator.index(len(values)))])
    return (values,)


def as_shape(shape: Any) -> Shape:
    return tuple([integer(n) for n in items(shape)])


def one_axis(axis: Any, ndim: int) -> int:
    index = operator.index(axis)
    if not -ndim <= index < ndim:
        raise np.exceptions.AxisError(index, ndim)
    return index % ndim


def some_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """Distinct non-negative axes; `None` stands for all of them."""
    if axis is None:
        return tuple(range(ndim))
    axes = tuple([one_axis(each, ndim) for each in items(axis)])
    if any(axes.count(each) > 1 for each in axes):
        raise ValueError("repeated axis")
    return axes


def size_along(a: Array, axis: Any) -> int:
    """The product of the lengths of some axes."""
    count = 1
    for each in some_axes(axis, a.ndim):
        count *= a.shape[each]
    return count


def as_vector(a: Any) -> Array:
    """`np.ravel` for an input that is only read: a strided vector is not copied."""
    a = np.asarray(a)
    return a if a.ndim == 1 else a.ravel()


def flat_or_axis(a: Any, axis: Any) -> tuple[Array, int]:
    """The array and axis to work on, where `axis=None` means the flattened array."""
    a = as_vector(a) if axis is None or np.ndim(a) == 0 else np.asarray(a)
    return a, one_axis(0 if axis is None else axis, a.ndim)


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """The subscript that applies `key` to one axis."""
    return (*[slice(None)] * axis, key)


def replaced(values: tuple[Any, ...], axis: int, value: Any) -> tuple[Any, ...]:
    return (*values[:axis], value, *values[axis + 1 :])


def oriented(vector: Array, axis: int, ndim: int) -> Array:
    """A view of `vector` that runs along one axis of `ndim` and broadcasts over the rest."""
    return vector[replaced((None,) * ndim, axis, slice(None))]


def gather(a: Array, index: Array, axis: int) -> Array:
    """Select along `axis` with a vector of indices that lie inside it."""
    return np.moveaxis(take_inside(np.moveaxis(a, axis, 0), index), 0, axis)


def in_c_order(a: Array) -> Array:
    return a.copy() if a.ndim > 1 else a


def as_indices(indices: Any, casting: Any = "safe") -> Array:
    """Arrays must be of an index type already; lists and scalars are converted."""
    if isinstance(indices, np.ndarray) and not np.can_cast(indices.dtype, np.intp, casting):
        raise TypeError(f"cannot use an array of {indices.dtype} as indices")
    return np.asarray(indices, dtype=np.intp)


def as_inexact(a: Any) -> Array:
    a = as_values(a)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)


def is_weak(value: Any) -> bool:
    """Whether this is a Python number, whose dtype gives way to an array's."""
    return isinstance(value, (int, float, complex)) and not isinstance(value, np.generic)


def as_operand(value: Any) -> Any:
    """An array, or the number itself: weak if it is Python's, and in no need of memory."""
    return value if is_weak(value) or isinstance(value, np.generic) else np.asarray(value)


def as_values(value: Any, dtype: Any = None) -> Array:
    """`np.asarray` for an input that is only read: a number becomes a NumPy scalar."""
    value = as_operand(value)
    if is_weak(value):
        if np.result_type(value).kind == "O":
            raise NotImplementedError  # NumPy makes an array of objects of a huge integer.
        return np.dtype(np.result_type(value) if dtype is None else dtype).type(value)
    return value if dtype is None else value.astype(dtype, copy=False)


def pick(condition: Any, yes: Any, no: Any) -> Array:
    """`np.where`, but a scalar among scalars."""
    if np.ndim(condition) + np.ndim(yes) + np.ndim(no) > 0:
        return np.where(condition, yes, no)
    dtype = np.result_type(yes, no)
    first, second = dtype.type(yes), dtype.type(no)
    return first if condition else second


def at_most(n: int, limit: int) -> bool:
    """Whether `n` is small in every run of the program."""
    constant = known(n)
    return constant is not None and constant <= limit


def require_same_shape(found: Shape, expected: Shape, what: str) -> None:
    if len(found) != len(expected):
        raise ValueError(f"{what}: found {len(found)} dimensions, expected {len(expected)}")
    for axis in range(len(found)):
        require_equal(found[axis], expected[axis], what)
