"""What guards ask of arrays beyond their types, and the copy of one that is misaligned."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tostatic.program.types import Packing, type_of


def is_misaligned(array: Any) -> bool:
    odd_steps = any(stride % array.itemsize for stride in array.strides)
    return odd_steps or not getattr(array.flags, "aligned", True)


def aligned(array: object) -> Any:
    """The copy has gaps if the array has, since NumPy may choose an order by that."""
    if not isinstance(array, np.ndarray) or not is_misaligned(array):
        return array
    if type_of(array).packing == Packing.DENSE:
        return array.copy("K")
    spaced = np.empty_like(array, [("element", array.dtype), ("gap", array.dtype)])["element"]
    spaced[...] = array
    return spaced


def rising_axes(array: Any) -> tuple[int, ...]:
    return tuple(int(np.sign(s)) if n > 1 else 1 for s, n in zip(array.strides, array.shape))


def reverses_short_axis(array: Any) -> bool:
    return 1 in array.shape and any(n == 1 and s < 0 for n, s in zip(array.shape, array.strides))


def has_positive_strides(array: Any) -> bool:
    return all(stride > 0 for stride in array.strides)


def _owners(arrays: Sequence[Any]) -> set[int] | None:
    """The `id`s of the arrays that own the memory of these; None if anything else does."""
    bases = [each if each.base is None else each.base for each in arrays]
    owners = dict(zip(map(id, bases), bases, strict=True))
    are_known = all(type(each) is np.ndarray and each.flags.owndata for each in owners.values())
    return set(owners) if are_known else None


def are_apart(items: list[Any], *arrays: Any) -> bool:
    """Memory is compared only if an owner is unknown or shared."""
    if {*map(type, items)} - {np.ndarray}:
        return False
    ours, theirs = _owners(items), _owners(arrays)
    if ours is not None and theirs is not None and ours.isdisjoint(theirs):
        return True
    return not any(np.may_share_memory(item, array) for item in items for array in arrays)


def axis_length(array: Any, axis: int) -> int:
    return int(array.shape[axis])
