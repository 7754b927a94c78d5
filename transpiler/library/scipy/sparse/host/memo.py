"""A bounded cache for work that depends on patterns and indices, but not on a matrix's values."""

import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

MOST_BYTES = 256 << 20
_MOST_ENTRIES = 2048
_SAMPLED = 256  # A longer array is hashed by about so many of its elements.


class _Entry:
    def __init__(self, value: Any, size: int) -> None:
        self.value, self.size, self.used = value, size, next(_CLOCK)


_CLOCK = itertools.count()
_ENTRIES: dict[Hashable, _Entry] = {}


def recall(key: Hashable) -> Any:
    if (entry := _ENTRIES.get(key)) is None:
        return None
    entry.used = next(_CLOCK)
    return entry.value


def remember(key: Hashable, value: Any, size: int) -> None:
    """The entries that were used longest ago make room. Threads need no lock for this."""
    total, entries = size, sorted(_ENTRIES.copy().items(), key=lambda item: -item[1].used)
    for count, (old, entry) in enumerate(entries):
        total += entry.size
        if total > MOST_BYTES or count >= _MOST_ENTRIES:
            _ENTRIES.pop(old, None)
    _ENTRIES[key] = _Entry(value, size)


class _Contents:
    """A long array as a key."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self._hash = hash(array.flat[:: array.size // _SAMPLED].tobytes())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, _Contents):
            return self is other
        return self.array.dtype == other.array.dtype and np.array_equal(self.array, other.array)


def _key(value: Any, long: list[_Contents]) -> Any:
    if type(value) is np.ndarray:
        if value.size <= _SAMPLED:
            return value.dtype, value.shape, value.tobytes()
        long.append(_Contents(value))
        return long[-1]
    if type(value) is slice:
        return slice, value.start, value.stop, value.step
    if type(value) in (tuple, list):
        return tuple([_key(item, long) for item in value])
    return type(value), value


def memoised(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of a tuple of patterns and further arguments.

    It gives a tuple of arrays, which become read-only, or an object that tells its `nbytes`.
    """

    @functools.wraps(function)
    def cached(patterns: tuple[Any, ...], *args: Any) -> Any:
        long: list[_Contents] = []
        digests = [pattern.item(0) for pattern in patterns]
        key = function, *digests, args and _key(args, long)
        if (found := recall(key)) is None:
            found = function(patterns, *args)
            for each in long:
                each.array = each.array.copy()
            parts = found if isinstance(found, tuple) else (found,)
            for array in found if isinstance(found, tuple) else ():
                array.setflags(write=False)
            remember(key, found, sum(a.nbytes for a in (*parts, *(each.array for each in long))))
        if isinstance(found, tuple) and any(found[0] is pattern for pattern in patterns):
            found = found[0].copy(), *found[1:]  # No host call may give one of its operands.
            found[0].setflags(write=False)
        return found

    return cached
