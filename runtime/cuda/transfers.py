"""Moves numbers and arrays between the host and the device."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from tostatic.program.ops.memory import allocate
from tostatic.program.types import DType, address, byte_span, type_of

CELL = 16  # The bytes that are set aside for one scalar of any dtype.


class Cells:
    """Room for the scalars that one launch leaves on the device. They are fetched together."""

    def __init__(self, cupy: Any, count: int) -> None:
        self.memory = cupy.empty((count, CELL), np.uint8)

    @cached_property
    def fetched(self) -> Any:
        return self.memory.get()


class Resident:
    """A scalar that stays on the device until the host needs it."""

    def __init__(self, cells: Cells, cell: int, dtype: DType) -> None:
        self.cells, self.cell, self.dtype = cells, cell, dtype
        self.address = address(cells.memory) + CELL * cell

    def fetch(self) -> Any:
        return self.cells.fetched[self.cell].view(self.dtype)[0]

    def __bool__(self) -> bool:
        return bool(self.fetch())


def upload(cupy: Any, array: Any) -> Any:
    """A dense copy on the device, with the same order of axes."""
    if array.flags.c_contiguous:
        return cupy.asarray(array)
    copy = allocate(cupy, type_of(array), array.shape)
    copy[...] = cupy.asarray(array)
    return copy


class Mirror:
    """Host copies of device arrays that have their strides and overlap as they do."""

    def __init__(self, cupy: Any, arrays: Iterable[Any]) -> None:
        self.cupy = cupy
        spans: list[list[Any]] = []
        for array in sorted((array for array in arrays if array.size), key=byte_span):
            low, high = byte_span(array)
            if spans and low < spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], high)
            else:
                spans.append([low, high, array.data + (low - address(array))])
        device = [cupy.ndarray((high - low,), np.uint8, start) for low, high, start in spans]
        self._blocks = [(block, block.get()) for block in device]

    def on_host(self, array: Any) -> Any:
        for block, copy in self._blocks:
            if array.size and 0 <= (offset := address(array) - address(block)) < block.size:
                return np.ndarray(array.shape, array.dtype, copy, offset, array.strides)
        return np.empty(array.shape, array.dtype)

    def on_device(self, value: Any) -> Any:
        """A view of a copy as the same view of its original. Anything else stays as it is."""
        for block, copy in self._blocks if isinstance(value, np.ndarray) and value.size else ():
            if 0 <= (offset := address(value) - address(copy)) < copy.size:
                start = block.data + offset
                return self.cupy.ndarray(value.shape, value.dtype, start, value.strides)
        return value
