"""Python's other containers, as classes over lists and arrays that are recorded like a user's.

An instance that is handed to Python is rebuilt from its fields, and `realised` then gives the real
container.
"""

import collections.abc
import itertools
import math
from typing import Any, ClassVar

import numpy as np

from tostatic.transpiler.registry import polyfill
from .prelude import dict_setdefault, dict_update, expect_no_nan, refuse

_PRIME = 2**31 - 1
_END, _REMOVED = -1, -2


class PolyfillClass:
    real: ClassVar[type]

    def realised(self) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{self.real.__name__}.{name}` is used")

    def __eq__(self, other: object) -> Any:
        refuse(f"a `{self.real.__name__}` is compared")


@polyfill(collections.deque)
class Deque(PolyfillClass):
    """A deque in the list `_items`, whose entries before `_head` are unused."""

    real = collections.deque

    def __init__(self, iterable: Any = (), maxlen: Any = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._items: list[Any] = []
        self._head, self.maxlen = 0, maxlen
        self.extend(iterable)

    def realised(self) -> Any:
        return collections.deque(self._items[self._head :], self.maxlen)

    def __len__(self) -> int:
        return len(self._items) - self._head

    def __iter__(self) -> Any:
        return itertools.islice(self._items, self._head, None)

    def __reversed__(self) -> Any:
        return itertools.islice(reversed(self._items), len(self))

    def __contains__(self, item: Any) -> bool:
        return item in iter(self)

    def __array__(self) -> Any:
        return np.array(list(self))

    def _position(self, index: Any) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError("deque index out of range")
        return index if index < 0 else index + self._head

    def __getitem__(self, index: Any) -> Any:
        return self._items[self._position(index)]

    def __setitem__(self, index: Any, item: Any) -> None:
        self._items[self._position(index)] = item

    def append(self, item: Any) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self) > self.maxlen:
            self.popleft()

    def appendleft(self, item: Any) -> None:
        items, count = self._items, len(self)
        items.append(item)  # An iteration that is under way notices this change of length.
        if self._head:
            items.pop()
        else:
            for k in range(count):
                items.append(items[k])
            self._head = count + 1
        self._head -= 1
        items[self._head] = item
        if self.maxlen is not None and count >= self.maxlen:
            items.pop()

    def extend(self, iterable: Any) -> None:
        for item in list(self) if iterable is self else iterable:
            self.append(item)

    def pop(self) -> Any:
        self._position(0)
        return self._items.pop()

    def popleft(self) -> Any:
        items, first = self._items, self[0]
        items.append(items.pop())  # As in `appendleft`.
        self._head += 1
        if self._head > len(self):
            for k in range(len(self)):
                items[k] = items[self._head + k]
            for _ in range(self._head):
                items.pop()
            self._head = 0
        return first

    def clear(self) -> None:
        self._items.clear()
        self._head = 0


def _exact(key: Any) -> Any:
    """Replace NumPy's numbers by Python's, so that equal keys have equal hashes."""
    if isinstance(key, tuple):
        return tuple([_exact(part) for part in key])
    return key.item() if isinstance(key, np.generic) else key


def same_key(a: Any, b: Any) -> Any:
    if isinstance(a, np.ndarray):
        raise TypeError("unhashable type: 'numpy.ndarray'")
    return _exact(a) == _exact(b)


def _hash(key: Any) -> Any:
    if isinstance(key, tuple):
        found = 0
        for part in key:
            found = (found * 1000003 + _hash(part)) % _PRIME
        return found
    if isinstance(key, str) or key is None:
        return len(key or "")
    if not isinstance(key, (int, float)):
        refuse("a key that depends on the data is no number, string or tuple of those")
    expect_no_nan(key != key)
    return int(key % _PRIME * 1024) % _PRIME if math.isfinite(key) else 0


class _Table(PolyfillClass):
    """A hash table with chaining, whose entries are in the order of insertion."""

    def __init__(self, contents: Any = ()) -> None:
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._links: list[Any] = []
        self._buckets, self._count = np.full(7, _END), 0
        self.update(contents)

    def _bucket(self, key: Any) -> Any:
        return _hash(_exact(key)) * 48271 % _PRIME % len(self._buckets)

    def _find(self, key: Any) -> Any:
        at = int(self._buckets[self._bucket(key)])
        while at != _END and not same_key(self._keys[at], key):
            at = self._links[at]
        return at

    def _link(self, at: Any) -> None:
        bucket = self._bucket(self._keys[at])
        self._links[at] = int(self._buckets[bucket])
        self._buckets[bucket] = at

    def _put(self, key: Any, value: Any) -> None:
        at = self._find(key)
        if at != _END:
            self._values[at] = value
        else:
            self._keys.append(key)
            self._values.append(value)
            self._links.append(_END)
            self._count += 1
            self._link(len(self._links) - 1)
            if len(self._links) > len(self._buckets):
                self._rebuild()

    def _rebuild(self) -> None:
        self._buckets, kept = np.full(4 * self._count + 7, _END), 0
        for at in range(len(self._links)):
            if self._links[at] != _REMOVED:
                self._keys[kept], self._values[kept] = self._keys[at], self._values[at]
                self._link(kept)
                kept += 1
        for _ in range(len(self._links) - kept):
            self._keys.pop(), self._values.pop(), self._links.pop()

    def _remove(self, key: Any) -> Any:
        at, bucket = self._find(key), self._bucket(key)
        if at == _END:
            raise KeyError(key)
        before = int(self._buckets[bucket])
        if before == at:
            self._buckets[bucket] = self._links[at]
        else:
            while self._links[before] != at:
                before = self._links[before]
            self._links[before] = self._links[at]
        self._links[at] = _REMOVED
        self._count -= 1
        return self._values[at]

    def _entries(self) -> Any:
        count = self._count
        for at, link in enumerate(self._links):
            if link != _REMOVED:
                yield self._keys[at], self._values[at]
                if self._count != count:
                    raise RuntimeError("dictionary changed size during iteration")

    def __len__(self) -> int:
        return self._count

    def __contains__(self, key: Any) -> Any:
        return self._find(key) != _END


class Set(_Table):
    """A set of run-time keys. It cannot be iterated over, as Python's hashes give the order."""

    real = set

    def realised(self) -> Any:
        return {key for key, _ in self._entries()}

    def __iter__(self) -> Any:
        refuse("a set that depends on the data is iterated over")

    def unordered(self) -> Any:
        return [key for key, _ in self._entries()]

    def add(self, key: Any) -> None:
        self._put(key, None)

    def update(self, iterable: Any) -> None:
        for key in iterable:
            self.add(key)

    def remove(self, key: Any) -> None:
        self._remove(key)

    def discard(self, key: Any) -> None:
        if key in self:
            self._remove(key)


class _View(PolyfillClass):
    """What `keys()`, `values()` and `items()` give: that `part` of each entry."""

    real = collections.abc.Collection

    def __init__(self, table: _Table, part: Any) -> None:
        self._table, self._part = table, part

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Any:
        return (entry[self._part] for entry in self._table._entries())

    def __contains__(self, item: Any) -> Any:
        return item in self._table if self._part == 0 else item in iter(self)


class Dict(_Table):
    """A dict whose keys depend on the data."""

    real = dict

    def realised(self) -> Any:
        return dict(self._entries())

    def __getitem__(self, key: Any) -> Any:
        at = self._find(key)
        if at == _END:
            raise KeyError(key)
        return self._values[at]

    def __iter__(self) -> Any:
        return iter(self.keys())

    def keys(self) -> Any:
        return _View(self, 0)

    def values(self) -> Any:
        return _View(self, 1)

    def items(self) -> Any:
        return _View(self, slice(None))

    def get(self, key: Any, default: Any = None, /) -> Any:
        at = self._find(key)
        return default if at == _END else self._values[at]

    def pop(self, key: Any, /, *default: Any) -> Any:
        return default[0] if default and key not in self else self._remove(key)

    __setitem__, __delitem__ = _Table._put, _Table._remove
    update, setdefault = dict_update, dict_setdefault


@polyfill(collections.defaultdict)
class DefaultDict(PolyfillClass):
    """It handles a missing key, and delegates all else to the dict `_table`."""

    real = collections.defaultdict

    def __init__(self, default_factory: Any, /) -> None:
        if default_factory is None:
            refuse("a `defaultdict` has no factory")
        self._table: dict[Any, Any] = {}
        self.default_factory = default_factory

    def realised(self) -> Any:
        return collections.defaultdict(self.default_factory, self._table)

    def __getattr__(self, name: str) -> Any:
        if name not in ("keys", "values", "items", "get", "pop", "setdefault"):
            return super().__getattr__(name)
        return getattr(self._table, name)

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Any:
        return iter(self._table)

    def __contains__(self, key: Any) -> bool:
        return key in self._table

    def __setitem__(self, key: Any, value: Any) -> None:
        self._table[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._table[key]

    def __getitem__(self, key: Any) -> Any:
        if key not in self._table:
            self._table[key] = self.default_factory()
        return self._table[key]
