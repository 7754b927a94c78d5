"""Dicts and sets whose keys depend on the data.

As in CPython, the entries lie in lists in the order of insertion, and an *index* with open
addressing leads from a key to its entry. The functions of the index are primitives of the recorder,
in `record/values/hash_index.py`, so each use of a table costs only a few ops.
"""

import collections.abc
import itertools
from typing import Any

import numpy as np

from ..intrinsics import assume, counted, known, position
from .containers import PolyfillClass
from .prelude import dict_update, equal_dicts, refuse, united


def new_index() -> Any:
    """An index with no entries."""
    raise NotImplementedError


def search(index: Any, keys: Any, key: Any, version: Any) -> Any:
    """The position of the key in `keys`, or -1; and its place in the index, for the next two.

    A search is not repeated while the `version` of the table stays the same.
    """
    raise NotImplementedError


def note_entry(keys: Any, key: Any, version: Any, at: Any) -> None:
    """The key is at this position for as long as the `version` stays the same."""


def noted_entry(keys: Any, key: Any, version: Any) -> Any:
    """That position, or None."""


def occupy(index: Any, place: Any, keys: Any, used: Any) -> Any:
    """Enter the next position in `keys`. Gives the index, or a larger one if half is `used`."""
    raise NotImplementedError


def vacate(index: Any, place: Any) -> None:
    """Leave a tombstone, which later searches pass over."""
    raise NotImplementedError


def renumbered(index: Any, positions: Any) -> Any:
    """An index without tombstones, for entries that have moved to new `positions`."""
    raise NotImplementedError


def hashed_dict(mapping: Any) -> Any:
    """The `Dict` that holds the entries of a mapping, or None if there is none."""


NO_REMOVALS = {"_dead": 0, "_first": 0, "_clears": 0}
"""These fields, for a table that the recorder builds without `__init__`."""


class HashTable(PolyfillClass):
    """A removed entry stays in the lists until so many are `_dead` that compacting pays."""

    def __init__(self, contents: Any = ()) -> None:
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._alive: list[bool] = []
        self._index = new_index()
        self._count = self._dead = 0
        self._first = 0  # No entry before this position is alive.
        self._clears = 0
        self.update(contents)

    def _find(self, key: Any) -> Any:
        return search(self._index, self._keys, key, (self._count, self._dead))

    def _locate(self, key: Any) -> Any:
        """As `_find`, with no search for a key that has just been used, and with no place."""
        at = noted_entry(self._keys, key, (self._dead, self._clears))
        return self._find(key) if at is None else (at, None)

    def _insert(self, place: Any, value: Any) -> None:
        self._count += 1
        self._index = occupy(self._index, place, self._keys, self._count + self._dead)
        self._keys.append(place.key)
        self._values.append(value)
        self._alive.append(True)

    def _remove(self, at: Any, place: Any) -> Any:
        value = self._values[at]
        vacate(self._index, place)
        self._alive[at] = False
        self._count -= 1
        self._dead += 1
        if 4 * self._dead > len(self._index):
            self._compact()
        for at in counted(self._first, len(self._alive)):
            if self._alive[at]:
                break
            self._first = at + 1
        return value

    def _compact(self) -> None:
        positions, kept = np.empty(len(self._alive), np.int64), 0
        for at in counted(0, len(self._alive)):
            positions[at] = kept
            if self._alive[at]:
                self._keys[kept], self._values[kept] = self._keys[at], self._values[at]
                self._alive[kept] = True
                kept += 1
        for _ in counted(kept, len(self._alive)):
            self._drop_last()
        self._index = renumbered(self._index, positions)
        self._dead = self._first = 0

    def _drop_last(self) -> None:
        self._keys.pop(), self._values.pop(), self._alive.pop()

    def _entries(self, backwards: bool = False) -> Any:
        if not self._count:
            return
        count, dead, first, end = self._count, self._dead, self._first, len(self._keys)
        for step in counted(first, end):
            at = first + end - 1 - step if backwards else step
            if not dead or self._alive[at]:
                yield self._keys[at], self._values[at]
                if self._count != count:
                    raise RuntimeError(f"{self.real.__name__} changed size during iteration")
                assume(self._dead == dead, "keys are exchanged during iteration")

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: Any) -> Any:
        return self._locate(key)[0] >= 0

    def clear(self) -> None:
        if self._count or self._dead:
            for items in (self._keys, self._values, self._alive):
                items.clear()
            self._index = new_index()
            self._count = self._dead = self._first = 0
            self._clears += 1


class Set(HashTable):
    """It cannot be iterated over, as Python's hashes give the order."""

    real = set

    def realised(self) -> Any:
        return set(itertools.compress(self._keys, self._alive))

    def __iter__(self) -> Any:
        refuse("a set that depends on the data is iterated over")

    def unordered(self) -> Any:
        return [key for key, _ in self._entries()]

    def add(self, key: Any, /) -> None:
        at, place = self._find(key)
        if at < 0:
            self._insert(place, None)

    def update(self, iterable: Any, /) -> None:
        for key in iterable:
            self.add(key)

    def remove(self, key: Any, /) -> None:
        at, place = self._find(key)
        if at < 0:
            raise KeyError(key)
        self._remove(at, place)

    def discard(self, key: Any, /) -> None:
        at, place = self._find(key)
        if at >= 0:
            self._remove(at, place)


class View(PolyfillClass):
    """What `keys()`, `values()` and `items()` give: that `part` of each entry."""

    real = collections.abc.Collection

    def __init__(self, table: HashTable, part: Any) -> None:
        self._table, self._part = table, part

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Any:
        return (entry[self._part] for entry in self._table._entries())

    def __reversed__(self) -> Any:
        return (entry[self._part] for entry in self._table._entries(backwards=True))

    def __contains__(self, item: Any) -> Any:
        return item in self._table if self._part == 0 else item in iter(self)


class Dict(HashTable):
    real = dict

    def realised(self) -> Any:
        return dict(itertools.compress(zip(self._keys, self._values), self._alive))

    def __getitem__(self, key: Any) -> Any:
        at, _ = self._locate(key)
        if at < 0:
            raise KeyError(key)
        return self._values[at]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._put(key, value)

    def _put(self, key: Any, value: Any) -> Any:
        at, place = self._locate(key)
        if at < 0:
            at = len(self._keys)
            self._insert(place, value)
        else:
            self._values[at] = value
        return self._noted(key, at)

    def _noted(self, key: Any, at: Any) -> Any:
        note_entry(self._keys, key, (self._dead, self._clears), position(at))
        return at

    def get_or_make(self, key: Any, make: Any) -> Any:
        at, _ = self._locate(key)
        if at < 0:
            at = self._put(key, make())
        return self._values[self._noted(key, at)]

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        return self.get_or_make(key, lambda: default)

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def __iter__(self) -> Any:
        return iter(self.keys())

    def __reversed__(self) -> Any:
        return reversed(self.keys())

    def __eq__(self, other: object) -> Any:
        return equal_dicts(self, other) if type(other) is dict else NotImplemented

    def __or__(self, other: Any) -> Any:
        return united(self, other) if type(other) is dict else NotImplemented

    def __ror__(self, other: Any) -> Any:
        return united(other, self) if type(other) is dict else NotImplemented

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def keys(self) -> Any:
        return View(self, 0)

    def values(self) -> Any:
        return View(self, 1)

    def items(self) -> Any:
        return View(self, slice(None))

    def stored_key(self, key: Any) -> Any:
        """The key of the table that equals this one, and may be of another type."""
        at, _ = self._find(key)
        if at < 0:
            raise KeyError(key)
        return self._keys[at]

    def copy(self) -> Any:
        return Dict(self)

    def get(self, key: Any, default: Any = None, /) -> Any:
        at, _ = self._locate(key)
        return default if at < 0 else self._values[at]

    def pop(self, key: Any, /, *default: Any) -> Any:
        at, place = self._find(key)
        if at >= 0:
            return self._remove(at, place)
        if not default:
            raise KeyError(key)
        return default[0]

    def popitem(self) -> Any:
        if not self._count:
            raise KeyError("popitem(): dictionary is empty")
        while not self._alive[-1]:
            self._drop_last()
        key = self._keys[-1]
        return key, self.pop(key)

    def update(self, pairs: Any = (), /, **named: Any) -> None:
        """A new table takes the entries of another with their index, and searches for none."""
        is_new = known(self._count) == 0 and known(self._dead) == 0
        if is_new and (other := hashed_dict(pairs)) is not None:
            self._index = other._index.copy()
            self._keys.extend(other._keys)
            self._values.extend(other._values)
            self._alive.extend(other._alive)
            self._count, self._dead, self._first = other._count, other._dead, other._first
            pairs = ()
        dict_update(self, pairs, **named)
