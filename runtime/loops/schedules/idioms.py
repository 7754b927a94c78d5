"""Idiom recognition: innermost loops that only copy, count or search."""

from __future__ import annotations

from ..access import is_row, steps_by_one
from ..expressions import Apply, Load, computed_in
from ..ir import Kernel, Mode
from .measures import Collapsed, at_most, open_length
from .tree import Body, Copy, Count, For, Search, Versions

_LONG_ROW = 2048  # In bytes.


def copy_long_rows(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """A long run of neighbouring elements is copied by `memmove`, which aligns its stores."""
    write, *others = kernel.writes
    load = write.value
    if others or write.mode is not Mode.STORE or not isinstance(load, Load):
        return body
    rows = is_row(load, loop[-1]) and steps_by_one(write.target, write.index, loop[-1])
    if not rows or computed_in(write.index):
        return body
    is_long = at_most(_LONG_ROW // load.dtype.itemsize, open_length(loop))
    return (Versions(is_long, (Copy(loop, kernel.writes),), body),)


def count_flags(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """A vector loop that only counts where a boolean is true, and loads nothing wide."""
    write, *others = kernel.writes
    value, is_sum = write.value, write.mode is Mode.REDUCE and write.function == "add"
    if others or not (is_sum and isinstance(value, Apply) and value.function == "cast"):
        return body
    (flag,) = value.arguments
    is_narrow = all(load.dtype.itemsize <= 2 for load in kernel.loads)
    counts = flag.dtype.kind == "b" and value.dtype.kind in "iu" and is_narrow
    return (Count(loop, write.target, flag),) if counts and isinstance(body[0], For) else body


def search(kernel: Kernel, loop: Collapsed, body: Body) -> Body:
    """No compiler vectorises an `argmin` or an `argmax`, so the support library has its own."""
    write = kernel.writes[0]
    return (Search(loop, write.target, write.value),) if write.finds_position else body
