"""Functions of the standard library, in Python that is recorded like a user's."""

from __future__ import annotations

import bisect
import heapq
import itertools
import operator
from typing import Any

from tostatic.transpiler.registry import polyfill


@polyfill(itertools.chain.from_iterable)
def _from_iterable(iterables: Any, /) -> Any:
    return (item for iterable in iterables for item in iterable)


@polyfill(itertools.starmap)
def _starmap(function: Any, iterable: Any, /) -> Any:
    return (function(*args) for args in iterable)


@polyfill(itertools.takewhile)
def _takewhile(predicate: Any, iterable: Any, /) -> Any:
    for item in iterable:
        if not predicate(item):
            return
        yield item


def _rising(pool: Any, count: int, start: Any, gap: int) -> Any:
    """Tuples of `count` items from `start` on, whose positions rise by at least `gap`."""
    if count < 0:
        raise ValueError("r must be non-negative")
    if count == 0:
        return iter([()])
    return (
        (pool[k], *rest)
        for k in range(start, len(pool))
        for rest in _rising(pool, count - 1, k + gap, gap)
    )


@polyfill(itertools.combinations)
def _combinations(iterable: Any, r: Any) -> Any:
    return _rising(list(iterable), operator.index(r), 0, 1)


@polyfill(itertools.combinations_with_replacement)
def _combinations_with_replacement(iterable: Any, r: Any) -> Any:
    return _rising(list(iterable), operator.index(r), 0, 0)


@polyfill(operator.itemgetter)
def _itemgetter(key: Any, /, *more: Any) -> Any:
    return lambda owner: tuple([owner[each] for each in (key, *more)]) if more else owner[key]


@polyfill(operator.attrgetter)
def _attrgetter(name: str, /) -> Any:
    if "." in name:
        raise NotImplementedError
    return lambda owner: getattr(owner, name)


def _bisecting(goes_before: Any) -> Any:
    def search(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
        if lo < 0:
            raise ValueError("lo must be non-negative")
        low, high = int(lo), len(a) if hi is None or hi == -1 else int(hi)
        while low < high:
            middle = (low + high) // 2
            if goes_before(x, a[middle]):
                high = middle
            else:
                low = middle + 1
        return low

    return search


polyfill(bisect.bisect_right)(_bisecting(operator.lt))
polyfill(bisect.bisect_left)(_bisecting(lambda x, item: not operator.lt(item, x)))


@polyfill(bisect.insort)
def _insort(a: Any, x: Any) -> None:
    a.insert(bisect.bisect_right(a, x), x)


def _rise(heap: Any, top: Any, at: Any) -> None:
    """The heap functions make the comparisons that `heapq` does, so ties fall as they do there."""
    item = heap[at]
    while at > top and operator.lt(item, heap[(at - 1) // 2]):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = item


def _sink(heap: Any, top: Any) -> None:
    item, at = heap[top], top
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and not operator.lt(heap[child], heap[child + 1]):
            child += 1
        heap[at] = heap[child]
        at = child
    heap[at] = item
    _rise(heap, top, at)


@polyfill(heapq.heappush)
def _heappush(heap: Any, item: Any, /) -> None:
    list.append(heap, item)
    _rise(heap, 0, len(heap) - 1)


@polyfill(heapq.heapreplace)
def _heapreplace(heap: Any, item: Any, /) -> Any:
    least, heap[0] = heap[0], item
    _sink(heap, 0)
    return least


@polyfill(heapq.heappop)
def _heappop(heap: Any, /) -> Any:
    last = heap.pop()
    return _heapreplace(heap, last) if heap else last


@polyfill(heapq.heapify)
def _heapify(heap: Any, /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, top)
