"""A record is a row of words. Each field is a view of some of the bytes of that row."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tostatic.program.ir import Affine, Operand
from tostatic.program.ops import Reinterpret
from tostatic.program.types import DType
from tostatic.program.values import dtype_of
from tostatic.transpiler.calltime.plain_views import leaves
from ..core.facts import Fact
from ..core.recorder import current
from ..numpy import views

BYTE = np.dtype(np.uint8)
# The fields of one dtype share a base, so that the analysis of dependences can tell them apart.
_RETYPED = Fact[Operand]()


def _along_row(rows: Operand, start: int, shape: Sequence[int]) -> Operand:
    """In the place of each row, a block of that shape, of the row's elements from `start` on."""
    last = len(rows.shape) - 1
    steps = [Affine(math.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    links = [(axis, axis, views.ONE) for axis in range(last)]
    links += [(last + axis, last, step) for axis, step in enumerate(steps)]
    sizes = [*(size.resolved() for size in rows.shape[:last]), *map(Affine, shape)]
    return views.view(rows, sizes, links, [*[Affine(0)] * last, Affine(start)])


def _retyped(words: Operand, dtype: DType, skipped: int) -> Operand:
    """As many elements of `dtype` as each row has room for, after the `skipped` bytes."""
    word, count = dtype_of(words), words.shape[-1].resolved().constant
    if not skipped and dtype == word:
        return words
    if found := _RETYPED.recall((words, dtype, skipped)):
        return found
    length = (count * word.itemsize - skipped) // dtype.itemsize
    used = length * dtype.itemsize
    if not skipped and dtype.itemsize == word.itemsize and dtype.kind != "b":
        found = current().one(Reinterpret(dtype), words)
    elif used == count * word.itemsize:
        found = views.bitcast(words, dtype, Affine(length))
    else:
        unit = BYTE if skipped % word.itemsize or used % word.itemsize else word
        rows = _retyped(words, unit, 0)
        part = _along_row(rows, skipped // unit.itemsize, [used // unit.itemsize])
        found = views.bitcast(part, dtype, Affine(length))
    _RETYPED.note((words, dtype, skipped), found)
    return found


def field_view(words: Operand, dtype: DType, offset: int, shape: Sequence[int]) -> Operand:
    """The elements of `dtype` that lie at that byte of each record, in blocks of that shape."""
    start, skipped = divmod(offset, dtype.itemsize)
    return _along_row(_retyped(words, dtype, skipped), start, shape)


def covered_bytes(dtype: DType) -> list[tuple[int, int]]:
    """The runs of bytes that belong to some field. The others may be those of other fields."""
    runs: list[tuple[int, int]] = []
    for start, stop in sorted((offset, offset + size) for _, offset, size in leaves(dtype)):
        if runs and start <= runs[-1][1]:
            runs[-1] = runs[-1][0], max(stop, runs[-1][1])
        elif start < stop:
            runs.append((start, stop))
    return runs
