"""Converts and checks arguments as NumPy does: to integers, shapes, indices, arrays and scalars."""

import operator
from typing import Any, TypeAlias

import numpy as np

from .intrinsics import require_equal

Array: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]

ABSENT: Any = ...
"""The default of a parameter for which `None` has a meaning of its own."""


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


def as_vector(a: Any) -> Array:
    """`np.ravel` for an input that is only read: a strided vector is not copied."""
    a = np.asarray(a)
    return a if a.ndim == 1 else a.ravel()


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


def require_same_shape(found: Shape, expected: Shape, what: str) -> None:
    if len(found) != len(expected):
        raise ValueError(f"{what}: found {len(found)} dimensions, expected {len(expected)}")
    for axis in range(len(found)):
        require_equal(found[axis], expected[axis], what)
