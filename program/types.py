"""The types of a program's values. Sizes are no part of a type: they are run-time values."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from .quick_dataclass import dataclass

DType: TypeAlias = np.dtype[Any]

INT64_RANGE = (-(2**63), 2**63 - 1)
DTYPES = frozenset(np.dtype(code) for code in "?bhiqBHIQefdFD")


def _short(dtype: DType) -> str:
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


class Packing(IntEnum):
    """What is known of an array's strides. Each level promises all that the ones below do."""

    UNALIGNED = -1  # Elements may lie at any byte, as the fields of packed records do.
    STRIDED = 0
    UNIT = 1  # The fastest axis steps by one element.
    DENSE = 2  # No gaps. The stride of an axis of length 1 is free, as in NumPy.


@dataclass(frozen=True)
class Scalar:
    """One number. Whether it stands for a Python or a NumPy scalar is settled while recording."""

    dtype: DType

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Scalar) and self.dtype == other.dtype)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __str__(self) -> str:
        return _short(self.dtype)


@dataclass(frozen=True)
class Array:
    """A buffer, a pointer into it, a shape and strides."""

    dtype: DType
    order: tuple[int, ...]  # The axes from the slowest to the fastest.
    packing: Packing = Packing.DENSE
    writable: bool = True  # Whether the program may write it.
    certain: bool = True  # False where NumPy may have laid the array out otherwise.

    @property
    def ndim(self) -> int:
        return len(self.order)

    @property
    def c_contiguous(self) -> bool:
        return self.packing == Packing.DENSE and self.order == c_order(self.ndim)

    @property
    def is_aligned(self) -> bool:
        return self.packing != Packing.UNALIGNED

    def __str__(self) -> str:
        return _short(self.dtype)


@dataclass(frozen=True)
class ListOf:
    """A growable sequence of scalars or of arrays, changed in place."""

    item: Scalar | Array

    def __str__(self) -> str:
        return f"list[{self.item}]"


@dataclass(frozen=True)
class Opaque:
    """A Python object that comes in as an input and is only handed back to Python."""

    def __str__(self) -> str:
        return "object"


Type: TypeAlias = Scalar | Array | ListOf | Opaque

BOOL = Scalar(np.dtype(np.bool_))
INT = Scalar(np.dtype(np.int64))
FLOAT = Scalar(np.dtype(np.float64))


@cache
def c_order(ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim))


def join(a: Type, b: Type) -> Type | None:
    """The least upper bound of two types. There is one only if they differ in layout at most."""
    if isinstance(a, ListOf) and isinstance(b, ListOf):
        if len({each.is_aligned for each in (a.item, b.item) if isinstance(each, Array)}) > 1:
            return None  # Native code keeps their strides in different units.
        item = join(a.item, b.item)
        return ListOf(item) if isinstance(item, Scalar | Array) else None
    if not (isinstance(a, Array) and isinstance(b, Array)):
        return a if a == b else None
    if (a.dtype, a.ndim, a.writable) != (b.dtype, b.ndim, b.writable):
        return None
    packing = min(a.packing, b.packing)
    if a.order != b.order:
        packing = min(packing, Packing.STRIDED)
        return replace(a, order=c_order(a.ndim), packing=packing, certain=False)
    return replace(a, packing=packing, certain=a.certain and b.certain)


def _is_dense(array: Any, order: tuple[int, ...]) -> bool:
    return bool(array.transpose(order).flags.c_contiguous)


def _is_nested(array: Any, order: Sequence[int]) -> bool:
    """Whether each axis steps over all that the faster ones reach. Slices then keep the order."""
    reach = array.itemsize
    for axis in reversed(order):
        step, length = abs(array.strides[axis]), array.shape[axis]
        if length > 1 and step < reach:
            return not array.size
        reach += step * (length - 1)
    return True


def _is_writable(array: Any) -> bool:
    return bool(getattr(array.flags, "writeable", True))  # CuPy arrays have no such flag.


def type_of(array: Any) -> Array:
    """The most precise type of a NumPy or CuPy array."""
    order = c_order(array.ndim)
    if not _is_dense(array, order):
        moving = [axis for axis in order if array.shape[axis] > 1]
        by_stride = iter(sorted(moving, key=lambda axis: -abs(array.strides[axis])))
        order = tuple(next(by_stride) if axis in moving else axis for axis in order)
    if _is_dense(array, order):
        return Array(array.dtype, order, Packing.DENSE, _is_writable(array))
    unit = array.strides[order[-1]] == array.itemsize
    packing = Packing.UNIT if unit else Packing.STRIDED
    return Array(array.dtype, order, packing, _is_writable(array), _is_nested(array, order))


def describes(type_: Array, array: Any) -> bool:
    """Whether code compiled for `type_` is right for `array`."""
    writable = getattr(array.flags, "writeable", type_.writable)
    if (array.dtype, array.ndim, writable) != (type_.dtype, type_.ndim, type_.writable):
        return False
    if type_.packing == Packing.DENSE:
        return _is_dense(array, type_.order)
    if type_.packing == Packing.UNIT and array.strides[type_.order[-1]] != array.itemsize:
        return False
    return not type_.certain or _is_nested(array, type_.order)


def is_cupy(value: Any) -> bool:
    """Whether it is a CuPy array. CuPy is never imported to find out."""
    return type(value) is getattr(sys.modules.get("cupy"), "ndarray", None)


def address(array: Any) -> int:
    return int(array.data.ptr if is_cupy(array) else array.__array_interface__["data"][0])


def byte_span(array: Any) -> tuple[int, int]:
    """The lowest address of an array that has elements, and the one past its highest."""
    reaches = [step * (length - 1) for step, length in zip(array.strides, array.shape, strict=True)]
    low = address(array) + sum(reach for reach in reaches if reach < 0)
    return low, low + sum(map(abs, reaches)) + array.itemsize


def may_overlap(a: Any, b: Any) -> bool:
    """`np.may_share_memory` on any device. CuPy's own misses two imports of one foreign buffer."""
    if not (is_cupy(a) and is_cupy(b)):
        return not (is_cupy(a) or is_cupy(b)) and np.may_share_memory(a, b)
    starts, ends = zip(byte_span(a), byte_span(b), strict=True)
    return bool(a.size and b.size and max(starts) < min(ends))


def overlaps_itself(array: Any) -> bool:
    """Whether two elements may share memory, as after `as_strided`."""
    return not _is_nested(array, sorted(range(array.ndim), key=lambda k: -abs(array.strides[k])))
