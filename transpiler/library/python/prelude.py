"""Polyfills of the builtins and container methods, and helpers that the recorder inlines."""

import math
import numbers
import operator
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from tostatic.program.recipes import error_of
from tostatic.transpiler.registry import polyfill
from ..intrinsics import assume, counted, known

NAN_GOES_BY_IDENTITY = "NaN is sorted or sought in a list"


def copy_in_bulk(items: Any, source: Any, key: Any = None, at: Any = None) -> Any:
    """Append `source[key]` to the items, or store it over those from `at` on; or else give False.

    Only the recorder can, and only between lists of run-time length whose items are of one type.
    """
    return False


@polyfill(list, list.copy)
def _list(iterable: Any = (), /) -> Any:
    items: list[Any] = []
    if not copy_in_bulk(items, iterable):
        for item in (item for item in iterable):  # As a generator, a short range is unrolled.
            items.append(item)
    return items


@polyfill(list.extend)
def _extend(items: Any, more: Any, /) -> None:
    if not copy_in_bulk(items, more):
        for item in list(more) if isinstance(more, list) else more:
            items.append(item)


@polyfill(list.insert)
def _insert(items: Any, index: Any, item: Any, /) -> None:
    if index is None:
        raise TypeError("'NoneType' object cannot be interpreted as an integer")
    count = len(items)
    at = count - len(range(count)[index:])
    if known(at) is not None and known(count) is not None:
        items[at:at] = [item]
    else:
        items.append(item)
        shift(items, at, count, 1, rises=True)
        items[at] = item


def shift(items: Any, start: Any, stop: Any, by: Any, rises: bool) -> None:
    """Copy `items[start:stop]` up or down by so many positions, all of which exist."""
    to = start + by if rises else start - by
    items[to : to + stop - start] = items[start:stop]


@polyfill(list.index, tuple.index)
def _index(items: Any, wanted: Any, /, *ends: Any) -> Any:
    if len(ends) > 2 or any(end is None for end in ends):
        raise TypeError("index() takes an item, and at most two integers")
    among = range(len(items))[slice(*(*ends, None, None)[:2])] if ends else None
    for position, item in enumerate(items):
        if (among is None or among.start <= position < among.stop) and is_same_or_equal(
            item, wanted
        ):
            return position
    raise ValueError("the item is not in the sequence")


@polyfill(list.count, tuple.count)
def _count(items: Any, wanted: Any, /) -> Any:
    return sum(1 for item in items if is_same_or_equal(item, wanted))


@polyfill(list.remove)
def _remove(items: Any, wanted: Any, /) -> None:
    items.pop(items.index(wanted))


def refill(items: Any, contents: Any, start: Any = 0) -> None:
    if not copy_in_bulk(items, contents, None, start):
        for position, item in enumerate(contents, start):
            items[position] = item


@polyfill(list.reverse)
def _reverse(items: Any, /) -> None:
    refill(items, items[::-1])


def expect_no_nan(found: Any) -> None:
    """Where Python sorts NaN depends on its algorithm, and it finds NaN by identity alone."""
    assume(not found, NAN_GOES_BY_IDENTITY)


def refuse(problem: str) -> NoReturn:
    """End the recording, with `problem` as the reason that the user is given."""
    raise NotImplementedError(problem)


def is_same_container(a: Any, b: Any) -> Any:
    """`a is b` for lists, dicts and objects. While recording, false if that is not known."""
    return a is b


def is_same_or_equal(a: Any, b: Any) -> Any:
    if isinstance(a, np.ndarray):
        return a is b or a == b
    if isinstance(a, numbers.Number | np.bool_):
        expect_no_nan(a != a and b != b)
    elif not isinstance(a, str) and is_same_container(a, b):
        return True
    return a == b


def in_order(a: Any, b: Any, compare: Any) -> Any:
    """Compare two sequences lexicographically."""
    for x, y in zip(a, b):
        if not is_same_or_equal(x, y):
            return compare(x, y)
    return compare(len(a), len(b))


def contains(items: Any, wanted: Any) -> Any:
    return any(is_same_or_equal(item, wanted) for item in items)


def equal_items(a: Any, b: Any) -> Any:
    return len(a) == len(b) and all(is_same_or_equal(x, y) for x, y in zip(a, b))


def equal_ranges(a: Any, b: Any) -> Any:
    count = len(a)
    return count == len(b) and (count < 1 or a.start == b.start) and (count < 2 or a.step == b.step)


def range_contains(items: Any, number: Any) -> Any:
    start, stop, step = items.start, items.stop, items.step
    is_between = start <= number < stop if step > 0 else stop < number <= start
    return is_between and number % step == start % step


def concatenated(a: Any, b: Any) -> Any:
    items = list(a)
    items.extend(b)
    return items


def repeated(items: Any, count: Any) -> Any:
    if known(len(items)) is not None:
        return [item for _ in range(count) for item in items]
    result: list[Any] = []
    for _ in range(count):
        result.extend(items)
    return result


def repeat_in_place(items: Any, count: Any) -> Any:
    items.extend(repeated(items, count - 1))
    if count <= 0:
        items.clear()
    return items


def with_item(items: Any, index: Any, new: Any) -> Any:
    """A tuple with one item replaced."""
    return tuple([new if position == index else item for position, item in enumerate(items)])


def sliced(items: Any, key: slice) -> Any:
    part: list[Any] = []
    if copy_in_bulk(part, items, key):
        return part
    return [items[position] for position in range(len(items))[key]]


def store_slice(items: Any, key: slice, iterable: Any) -> None:
    new, positions = list(iterable), range(len(items))[key]
    if positions.step != 1:
        if len(new) != len(positions):
            raise ValueError("the sequence and the extended slice differ in size")
        for position, item in zip(positions, new):
            items[position] = item
        return
    count, start = len(items), positions.start
    stop = start + len(positions)
    if len(new) > len(positions):
        for position in counted(len(positions), len(new)):
            items.append(new[position])
        shift(items, stop, count, len(new) - len(positions), rises=True)
    elif len(new) < len(positions):
        shift(items, stop, count, len(positions) - len(new), rises=False)
        for _ in counted(len(new), len(positions)):
            items.pop()
    refill(items, new, start)


def delete_slice(items: Any, key: slice) -> None:
    count = len(items)
    positions = range(count)[key]
    rising = positions[:: 1 if positions.step > 0 else -1]
    if (
        known(count) is not None
        and known(rising.start) is not None
        and known(len(rising)) is not None
    ):
        for position in rising[::-1]:
            items.pop(position)
        return
    first = max(len(rising) - 1, 0) if rising.step == 1 else 0  # No items lie between neighbours.
    for k in counted(first, len(rising)):
        stop = count if k + 1 == len(rising) else rising[k] + rising.step
        shift(items, rising[k] + 1, stop, k + 1, rises=False)
    for _ in counted(0, len(rising)):
        items.pop()


@polyfill(dict, dict.copy)
def _dict(pairs: Any = (), /, **named: Any) -> Any:
    table: dict[Any, Any] = {}
    table.update(pairs, **named)
    return table


@polyfill(dict.update)
def dict_update(table: Any, pairs: Any = (), /, **named: Any) -> None:
    for key, value in pairs.items() if isinstance(pairs, dict) else pairs:
        table[key] = value
    for key, value in named.items():
        table[key] = value


@polyfill(dict.fromkeys)
def _fromkeys(iterable: Any, value: Any = None, /) -> Any:
    return _dict((key, value) for key in iterable)


def united(a: Any, b: Any) -> Any:
    table = dict(a)
    table.update(b)
    return table


def equal_dicts(a: Any, b: Any) -> Any:
    return len(a) == len(b) and all(
        key in b and is_same_or_equal(value, b[key]) for key, value in a.items()
    )


@polyfill(dict.popitem)
def _popitem(table: Any, /) -> Any:
    if not table:
        raise KeyError("popitem(): dictionary is empty")
    key = next(reversed(table))
    return key, table.pop(key)


@polyfill(dict.clear)
def _clear(table: Any, /) -> None:
    for key in list(table):
        del table[key]


@polyfill(dict.setdefault)
def dict_setdefault(table: Any, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def _replace(row: Any, /, **changes: Any) -> Any:
    return type(row)(**{**row._asdict(), **changes})


def _asdict(row: Any) -> Any:
    return dict(zip(row._fields, row))


NAMED_TUPLE_METHODS = {"_replace": _replace, "_asdict": _asdict}


def is_exactly(value: Any, *classes: type) -> Any:
    """While recording, it also answers for a number whose type depends on the path taken."""
    return type(value) in classes


# From Python 3.12 on, `sum` keeps what rounding drops from a `float` total as it adds floats.
# From 3.14 on, it does so for integers too, and for both parts of a `complex` total.
_COMPENSATES_COMPLEX = sys.version_info >= (3, 14)
_COMPENSATED = (float,) * (sys.version_info >= (3, 12)) + (int, bool) * _COMPENSATES_COMPLEX


@polyfill(sum)
def _sum(iterable: Any, /, start: Any = 0) -> Any:
    if isinstance(start, str | bytes):
        raise TypeError("sum() can't sum strings")
    total, real, imag = start, 0.0, 0.0  # The last two are what rounding has dropped.
    for item in iterable:
        by_parts = _COMPENSATES_COMPLEX and is_exactly(total, complex)
        by_parts = by_parts and is_exactly(item, complex, float, int, bool)
        if not (by_parts or is_exactly(item, float, int, bool)):
            total, real, imag = _corrected(total, real, imag), 0.0, 0.0
        before, total = total, total + item
        if by_parts:
            real += _dropped(before.real, item.real, total.real)
            imag += _dropped(before.imag, item.imag, total.imag)
        elif is_exactly(item, *_COMPENSATED) and is_exactly(before, float):
            real += _dropped(before, item, total)
    return _corrected(total, real, imag)


def _dropped(a: Any, b: Any, total: Any) -> float:
    """The exact rounding error of `total = a + b`, by Knuth's TwoSum."""
    added = total - a
    return float(((a - (total - added)) + (b - added)).real)


def _corrected(total: Any, real: Any, imag: Any) -> Any:
    if real and math.isfinite(real):
        total = total + real
    return total + complex(0.0, imag) if imag and math.isfinite(imag) else total


@polyfill(any)
def _any(iterable: Any, /) -> Any:
    found = False
    for item in iterable:
        found = bool(item)
        if found:
            break
    return found


@polyfill(all)
def _all(iterable: Any, /) -> Any:
    return not any(not item for item in iterable)


@polyfill(min, beats=operator.lt, if_empty=str(error_of(min, ())))
@polyfill(max, beats=operator.gt, if_empty=str(error_of(max, ())))
def _best(*args: Any, key: Any = None, default: Any = ..., beats: Any, if_empty: str) -> Any:
    best: Any = None
    for item in args[0] if len(args) == 1 else args:
        rank = item if key is None else key(item)
        if best is None or beats(rank, best[1]):
            best = item, rank
    if best is not None:
        return best[0]
    if default is ...:
        raise ValueError(if_empty)
    return default


@polyfill(next)
def _next(iterator: Any, default: Any = ..., /) -> Any:
    if not isinstance(iterator, Iterator):
        raise NotImplementedError
    for item in iterator:
        return item
    if default is ...:
        raise StopIteration
    return default


@polyfill(divmod)
def _divmod(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@polyfill(map)
def _map(function: Any, first: Any, /, *others: Any) -> Any:
    if others:
        return (function(*items) for items in zip(first, *others))
    return (function(item) for item in first)


@polyfill(filter)
def _filter(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


@polyfill(np.ndenumerate)
def _ndenumerate(arr: Any) -> Any:
    array = np.asarray(arr)
    return ((index, array[index]) for index in np.ndindex(array.shape))


def flat_key(array: Any, key: Any) -> Any:
    """The key that selects `array.flat[key]`."""
    if array.ndim == 0:
        raise NotImplementedError
    if type(key) in (int, np.int64):
        positions = range(array.size)[key]
    else:
        positions = np.arange(array.size)[key]
    indices = []
    for length in array.shape[:0:-1]:
        positions, index = divmod(positions, length)
        indices.append(index)
    return (positions, *indices[::-1])


def store_flat(array: Any, key: Any, value: Any) -> None:
    """`array.flat[key] = value`, which repeats the value rather than broadcasts it."""
    indices = flat_key(array, key)
    if np.ndim(value) == 0:
        array[indices] = value
    elif np.size(value):
        values = np.asarray(value, array.dtype).ravel()
        order = np.arange(np.size(indices[0])).reshape(np.shape(indices[0]))
        array[indices] = values[order % values.size]


def store_result(out: Any, result: Any) -> Any:
    """The `out=` of a function whose decomposition has no such parameter."""
    if np.result_type(result) != out.dtype or np.ndim(result) != out.ndim:
        raise NotImplementedError
    if np.shape(result) != out.shape:
        raise ValueError("the output array has the wrong shape")
    out[...] = result
    return out
