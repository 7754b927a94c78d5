"""A bounded cache for work that depends on patterns and indices, but not on a matrix's values."""

import functools
import itertools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

MOST_BYTES = 256 << 20
_MOST_ENTRIES = 2048
_HITS_FOR_A_MISS, _MOST_LOSSES = 8, 3  # What makes up for a miss; in so many calls in a row.
_SAMPLED = 256  # A longer array is hashed by about so many of its elements.


class _Entry:
    def __init__(self, value: Any, size: int) -> None:
        self.value, self.size, self.used = value, size, next(_CLOCK)


class _Tally:
    hits = misses = 0
    size = 0  # Of all entries. Threads may leave it a little off, until room is next made.


_CLOCK = itertools.count()
_ENTRIES: dict[Hashable, _Entry] = {}
_HISTORIES: dict[str, tuple[int, int, int]] = {}


def recall(key: Hashable) -> Any:
    if (entry := _ENTRIES.get(key)) is None:
        return None
    entry.used = next(_CLOCK)
    return entry.value


def remember(key: Hashable, value: Any, size: int) -> None:
    """The entries that were used longest ago make room. Threads need no lock for this."""
    _Tally.size += size
    if _Tally.size > MOST_BYTES or len(_ENTRIES) >= _MOST_ENTRIES:
        total, entries = size, sorted(_ENTRIES.copy().items(), key=lambda item: -item[1].used)
        for count, (old, entry) in enumerate(entries):
            if total + entry.size > MOST_BYTES * 7 // 8 or count >= _MOST_ENTRIES * 7 // 8:
                _ENTRIES.pop(old, None)
            else:
                total += entry.size
        _Tally.size = total
    _ENTRIES[key] = _Entry(value, size)


def keeps_missing(_: None, function: str) -> bool:
    """A guard asks this before each call of a function. Once it holds, it does so for good."""
    hits, misses, losses = _HISTORIES.get(function) or (_Tally.hits, _Tally.misses, 0)
    if losses < _MOST_LOSSES and (hits, misses) != (_Tally.hits, _Tally.misses):
        has_lost = _Tally.hits - hits < _HITS_FOR_A_MISS * (_Tally.misses - misses)
        losses = losses + 1 if has_lost else 0
    _HISTORIES[function] = _Tally.hits, _Tally.misses, losses
    return losses >= _MOST_LOSSES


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
        if (found := recall(key)) is not None:
            _Tally.hits += 1
        else:
            _Tally.misses += 1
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
