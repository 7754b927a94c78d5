"""The subclasses of `dict` in `collections`. Each keeps its entries in a plain dict, `_table`."""

import collections
import operator
from typing import Any

from tostatic.transpiler.registry import polyfill
from .containers import PolyfillClass
from .prelude import equal_dicts, equal_items


class Mapping(PolyfillClass):
    _table: dict[Any, Any]

    def keys(self) -> Any:
        return self._table.keys()

    def values(self) -> Any:
        return self._table.values()

    def items(self) -> Any:
        return self._table.items()

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self._table.get(key, default)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        return self._table.setdefault(key, default)

    def update(self, pairs: Any = (), /, **named: Any) -> None:
        self._table.update(pairs, **named)

    def pop(self, key: Any, /, *default: Any) -> Any:
        return self._table.pop(key, *default)

    def popitem(self) -> Any:
        return self._table.popitem()

    def clear(self) -> None:
        self._table.clear()

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Any:
        return iter(self._table)

    def __reversed__(self) -> Any:
        return reversed(self._table)

    def __contains__(self, key: Any) -> bool:
        return key in self._table

    def __getitem__(self, key: Any) -> Any:
        return self._table[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._table[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._table[key]

    def __eq__(self, other: object) -> Any:
        return equal_dicts(self, other) if isinstance(other, dict) else NotImplemented


@polyfill(collections.defaultdict)
class DefaultDict(Mapping):
    real = collections.defaultdict

    def __init__(self, default_factory: Any = None, contents: Any = (), /, **named: Any) -> None:
        if default_factory is not None and not callable(default_factory):
            raise TypeError("first argument must be callable or None")
        self._table = dict(contents, **named)
        self.default_factory = default_factory

    def realised(self) -> Any:
        return collections.defaultdict(self.default_factory, self._table)

    def __getitem__(self, key: Any) -> Any:
        table, make = self._table, self.default_factory
        if make is not None and hasattr(table, "get_or_make"):  # A hash table searches only once.
            return table.get_or_make(key, make)
        if make is not None and key not in table:
            table[key] = make()
        return table[key]

    def copy(self) -> Any:
        return collections.defaultdict(self.default_factory, self._table)


@polyfill(collections.OrderedDict)
class OrderedDict(Mapping):
    real = collections.OrderedDict

    def __init__(self, contents: Any = (), /, **named: Any) -> None:
        self._table = dict(contents, **named)

    def realised(self) -> Any:
        return collections.OrderedDict(self._table)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, collections.OrderedDict):
            return equal_dicts(self, other) and equal_items(list(self), list(other))
        return super().__eq__(other)

    def copy(self) -> Any:
        return collections.OrderedDict(self._table)

    def popitem(self, last: Any = True) -> Any:
        if not self._table:
            raise KeyError("dictionary is empty")
        if last:
            return self._table.popitem()
        key = next(iter(self._table))
        return key, self._table.pop(key)

    def move_to_end(self, key: Any, last: Any = True) -> None:
        """The stored key moves, which may be of another type than the equal one that is given."""
        table: Any = self._table
        stored = table.stored_key(key) if hasattr(table, "stored_key") else key
        value = table.pop(key)
        if not last:
            others = list(table.items())
            table.clear()
        table[stored] = value
        if not last:
            table.update(others)


def _larger(a: Any, b: Any) -> Any:
    return b if a < b else a


def _smaller(a: Any, b: Any) -> Any:
    return a if a < b else b


@polyfill(collections.Counter)
class Counter(Mapping):
    real = collections.Counter

    def __init__(self, counted: Any = None, /, **named: Any) -> None:
        self._table = {}
        self.update(counted, **named)

    def realised(self) -> Any:
        return collections.Counter(self._table)

    def __getitem__(self, key: Any) -> Any:
        return self._table.get(key, 0)

    def __delitem__(self, key: Any) -> None:
        self._table.pop(key, None)

    def update(self, counted: Any = None, /, **named: Any) -> None:
        if isinstance(counted, dict):
            is_copied = not self._table  # Then the counts keep their types, and need be no numbers.
            for key, count in counted.items():
                self[key] = count if is_copied else count + self[key]
        elif counted is not None:
            for key in counted:
                self[key] += 1
        if named:
            self.update(named)

    def subtract(self, counted: Any = None, /, **named: Any) -> None:
        if isinstance(counted, dict):
            for key, count in counted.items():
                self[key] = self[key] - count
        elif counted is not None:
            for key in counted:
                self[key] = self[key] - 1
        if named:
            self.subtract(named)

    def copy(self) -> Any:
        return collections.Counter(self._table)

    def total(self) -> Any:
        return sum(self._table.values())

    def elements(self) -> Any:
        return (key for key, count in self._table.items() for _ in range(count))

    def most_common(self, n: Any = None) -> Any:
        """Equal counts stay in the order of their first occurrence."""
        pairs = sorted(self._table.items(), key=operator.itemgetter(1), reverse=True)
        return pairs if n is None else pairs[: max(n, 0)]

    def _keeping_positive(self, counts: Any) -> Any:
        result: Any = collections.Counter()
        for key, count in counts:
            if count > 0:
                result[key] = count
        return result

    def _combined(self, other: Any, combine: Any, of_theirs_alone: Any) -> Any:
        if not isinstance(other, collections.Counter):
            return NotImplemented

        def counts() -> Any:
            for key, count in self._table.items():
                yield key, combine(count, other[key])
            for key, count in other.items() if of_theirs_alone else ():
                if key not in self._table:
                    yield key, of_theirs_alone(count)

        return self._keeping_positive(counts())

    def __add__(self, other: Any) -> Any:
        return self._combined(other, operator.add, lambda count: count)

    def __sub__(self, other: Any) -> Any:
        return self._combined(other, operator.sub, lambda count: 0 - count)

    def __or__(self, other: Any) -> Any:
        return self._combined(other, _larger, lambda count: count)

    def __and__(self, other: Any) -> Any:
        return self._combined(other, _smaller, None)

    def __pos__(self) -> Any:
        return self._keeping_positive(self._table.items())

    def __neg__(self) -> Any:
        return self._keeping_positive((key, 0 - count) for key, count in self._table.items())

    def _drop_unless_positive(self) -> Any:
        for key in [key for key, count in self._table.items() if not count > 0]:
            del self._table[key]
        return self

    def __iadd__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] += count
        return self._drop_unless_positive()

    def __isub__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] -= count
        return self._drop_unless_positive()

    def __ior__(self, other: Any) -> Any:
        for key, count in other.items():
            if count > self[key]:
                self[key] = count
        return self._drop_unless_positive()

    def __iand__(self, other: Any) -> Any:
        for key, count in self._table.items():
            if other[key] < count:
                self[key] = other[key]
        return self._drop_unless_positive()

    def _all(self, compare: Any, other: Any) -> Any:
        """A missing key counts as zero."""
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return all(compare(self[key], other[key]) for keys in (self, other) for key in keys)

    def __eq__(self, other: object) -> Any:
        found = self._all(operator.eq, other)
        return super().__eq__(other) if found is NotImplemented else found

    def __le__(self, other: Any) -> Any:
        return self._all(operator.le, other)

    def __ge__(self, other: Any) -> Any:
        return self._all(operator.ge, other)

    def __lt__(self, other: Any) -> Any:
        return self <= other and self != other

    def __gt__(self, other: Any) -> Any:
        return self >= other and self != other
