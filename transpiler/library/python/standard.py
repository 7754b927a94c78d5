"""Polyfills of the functions of the standard library."""

import bisect
import functools
import heapq
import itertools
import math
import numbers
import operator
import statistics
from typing import Any

import numpy as np

from tostatic.transpiler.registry import polyfill
from ..intrinsics import counted, known, position
from .prelude import refuse


@polyfill(operator.is_not)
def _is_not(a: Any, b: Any, /) -> Any:
    return a is not b


@polyfill(operator.not_)
def _not(value: Any, /) -> Any:
    return not value


@polyfill(math.prod)
def _prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


@polyfill(math.log)
def _log(x: Any, base: Any, /) -> Any:
    return math.log(x) / math.log(base)


def _are_reals(*values: Any) -> bool:
    return all(isinstance(value, (int, float)) for value in values)


@polyfill(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if not _are_reals(a, b, rel_tol, abs_tol):
        raise NotImplementedError
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    x, y, relative = float(a), float(b), float(rel_tol)
    if x == y or math.isinf(x) or math.isinf(y):
        return x == y
    gap = abs(x - y)
    return gap <= abs(relative * x) or gap <= abs(relative * y) or gap <= float(abs_tol)


@polyfill(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    if not (isinstance(p, (tuple, list, np.ndarray)) and isinstance(q, (tuple, list, np.ndarray))):
        raise NotImplementedError
    if known(len(p)) not in (2, 3) or known(len(q)) != known(len(p)) or not _are_reals(*p, *q):
        raise NotImplementedError
    return math.hypot(*[float(p[k]) - float(q[k]) for k in range(len(p))])


@polyfill(math.modf)
def _modf(x: Any, /) -> Any:
    if not _are_reals(x):
        raise NotImplementedError
    whole = float(np.trunc(float(x)))
    return math.copysign(0.0 if math.isinf(x) else x - whole, x), whole


@polyfill(functools.reduce)
def _reduce(function: Any, iterable: Any, initial: Any = ..., /) -> Any:
    for item in iterable:
        initial = item if initial is ... else function(initial, item)
    if initial is ...:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial


@polyfill(itertools.chain)
def _chain(*iterables: Any) -> Any:
    return (item for iterable in iterables for item in iterable)


@polyfill(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = operator.add) -> Any:
    total = None
    for item in iterable:
        total = item if total is None else func(total, item)
        if total is None:
            raise TypeError("None cannot be compared")
        yield total


@polyfill(itertools.count)
def _count_from(start: Any = 0, step: Any = 1) -> Any:
    if not isinstance(start, numbers.Number) or not isinstance(step, numbers.Number):
        raise NotImplementedError
    return _running_totals(start, step)


def _running_totals(total: Any, step: Any) -> Any:
    while True:
        yield total
        total = total + step


@polyfill(itertools.islice)
def _islice(iterable: Any, first: Any, stop: Any = ..., /) -> Any:
    start, stop = (None, first) if stop is ... else (first, stop)
    for end in (start, stop):
        if end is not None and (not isinstance(end, numbers.Integral) or end < 0):
            raise ValueError("the ends of islice() must be None or integers that are not negative")
    return _between(iterable, 0 if start is None else start, stop)


def _between(iterable: Any, start: Any, stop: Any) -> Any:
    last = None if stop is None else max(int(start), int(stop))
    if last is None or last > 0:
        for taken, item in enumerate(iterable, 1):
            if taken > start:
                yield item
            if last is not None and taken == last:
                return


@polyfill(itertools.repeat)
def _repeat(object: Any, times: Any) -> Any:
    return (object for _ in range(times))


@polyfill(itertools.permutations)
def _permutations(iterable: Any, r: Any) -> Any:
    if operator.index(r) != 2:
        raise NotImplementedError
    pool = list(iterable)
    return ((pool[i], pool[j]) for i in range(len(pool)) for j in range(len(pool)) if i != j)


@polyfill(itertools.pairwise)
def _pairwise(iterable: Any, /) -> Any:
    before: Any = None
    for item in iterable:
        if before is not None:
            yield before[0], item
        before = (item,)


@polyfill(itertools.chain.from_iterable)
def _from_iterable(iterables: Any, /) -> Any:
    return (item for iterable in iterables for item in iterable)


@polyfill(itertools.starmap)
def _starmap(function: Any, iterable: Any, /) -> Any:
    return (function(*args) for args in iterable)


@polyfill(itertools.filterfalse)
def _filterfalse(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if not (item if function is None else function(item)))


@polyfill(itertools.compress)
def _compress(data: Any, selectors: Any) -> Any:
    return (item for item, is_selected in zip(data, selectors) if is_selected)


@polyfill(itertools.dropwhile)
def _dropwhile(predicate: Any, iterable: Any, /) -> Any:
    has_begun = False
    for item in iterable:
        has_begun = has_begun or not predicate(item)
        if has_begun:
            yield item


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


@polyfill(itertools.combinations, gap=1)
@polyfill(itertools.combinations_with_replacement, gap=0)
def _combinations(iterable: Any, r: Any, *, gap: int) -> Any:
    return _rising(list(iterable), operator.index(r), 0, gap)


@polyfill(operator.itemgetter)
def _itemgetter(key: Any, /, *more: Any) -> Any:
    return lambda owner: tuple([owner[each] for each in (key, *more)]) if more else owner[key]


@polyfill(operator.attrgetter)
def _attrgetter(name: str, /) -> Any:
    if "." in name:
        raise NotImplementedError
    return lambda owner: getattr(owner, name)


@polyfill(bisect.bisect_right, right=True)
@polyfill(bisect.bisect_left, right=False)
def _bisect(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, right: bool) -> Any:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    low, high = int(lo), len(a) if hi is None or hi == -1 else int(hi)
    while low < high:
        middle = (low + high) // 2
        if x < a[middle] if right else not a[middle] < x:
            high = middle
        else:
            low = middle + 1
    return low


@polyfill(bisect.insort)
def _insort(a: Any, x: Any) -> None:
    a.insert(bisect.bisect_right(a, x), x)


def _rise(heap: Any, top: Any, at: Any) -> None:
    """The heap functions make the comparisons that `heapq` does, so ties fall as they do there."""
    item = heap[at]
    while position(at) > top:
        above = position((at - 1) >> 1)
        parent = heap[above]
        if not item < parent:
            break
        heap[at], at = parent, above
    heap[position(at)] = item


def _sink(heap: Any, top: Any) -> None:
    item, at = heap[top], top
    while 2 * position(at) + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at] = heap[position(child)]
        at = child
    heap[position(at)] = item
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


def shortest(rows: Any) -> Any:
    return min(len(row) for row in rows)


def column(rows: Any, position: Any) -> Any:
    """One item of `zip(*rows)`. Only a sequence has its items in the order of their positions."""
    if not isinstance(rows[0], (tuple, list, str, range, np.ndarray)):
        refuse("a run-time number of rows that are no sequences is zipped")
    return [row[position] for row in rows]


def choices(
    generator: Any, population: Any, weights: Any = None, *, cum_weights: Any = None, k: Any = 1
) -> Any:
    """`random.choices` takes one uniform number for each item."""
    count = len(population)
    if weights is None and cum_weights is None:
        return [population[math.floor(generator.random() * count)] for _ in counted(0, k)]
    if weights is not None and cum_weights is not None:
        raise TypeError("Cannot specify both weights and cumulative weights")
    ends = cum_weights if weights is None else list(itertools.accumulate(weights))
    if len(ends) != count:
        raise ValueError("The number of weights does not match the population")
    total = ends[-1] + 0.0
    if total <= 0.0 or not math.isfinite(total):
        raise ValueError("Total of weights must be finite, and greater than zero")

    def pick() -> Any:
        return population[bisect.bisect_right(ends, generator.random() * total, 0, count - 1)]

    return [pick()] if known(k) == 1 else [pick() for _ in counted(0, k)]


def mean_of_integers(items: Any) -> Any:
    total = 0
    for item in items:
        if not isinstance(item, int):
            refuse("`statistics.mean` is given numbers of several types, or NumPy's integers")
        total += item
    if not items:
        raise statistics.StatisticsError("mean requires at least one data point")
    return total / len(items) if total % len(items) else total // len(items)


def _middle(data: Any) -> Any:
    """The two middle items, and whether they are one."""
    items = sorted(data)
    if not items:
        raise statistics.StatisticsError("no median for empty data")
    return items[(len(items) - 1) // 2], items[len(items) // 2], len(items) % 2


def _median(data: Any) -> Any:
    low, high, are_one = _middle(data)
    return low if are_one else (low + high) / 2


def _median_low(data: Any) -> Any:
    return _middle(data)[0]


def _median_high(data: Any) -> Any:
    return _middle(data)[1]


def _nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable if n > 0 else (), key=key)[: max(n, 0)]


def _nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable if n > 0 else (), key=key, reverse=True)[: max(n, 0)]


# These are written in Python, in modules whose functions would otherwise be inlined as they are.
ORDER_STATISTICS: dict[object, Any] = {
    heapq.nsmallest: _nsmallest,
    heapq.nlargest: _nlargest,
    statistics.median: _median,
    statistics.median_low: _median_low,
    statistics.median_high: _median_high,
}
