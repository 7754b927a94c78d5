"""Polyfills of `sorted` and `list.sort`, which order the items as Python's stable sort does."""

import numbers
import operator
from typing import Any

import numpy as np

from tostatic.transpiler.registry import polyfill
from ..intrinsics import assume, counted, known, position, take_inside
from .prelude import expect_no_nan, is_exactly, refill


@polyfill(list.sort)
def _sort(items: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    refill(items, sorted(items, key=key, reverse=reverse))


def constant_order(ranks: Any) -> Any:
    """The positions of the ranks in rising order; while recording, None unless constant."""
    return sorted(range(len(ranks)), key=ranks.__getitem__)


@polyfill(sorted)
def _sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    if key is None and is_items_of_dict(iterable):  # No two keys tie.
        return _sorted(iterable, key=lambda pair: pair[0], reverse=reverse)
    items = list(iterable if key else in_any_order(iterable))
    items = items[::-1] if reverse else items
    ranks = [key(item) for item in items] if key else items
    order = constant_order(ranks)
    if order is None:
        order = _rising_order(ranks) if len(ranks) else np.arange(0)
    result = [items[position(order[at])] for at in range(len(items))]
    return result[::-1] if reverse else result


def is_items_of_dict(iterable: Any) -> Any:
    return type(iterable) is type({}.items())


def in_any_order(iterable: Any) -> Any:
    """The items, for a use that does not show their order."""
    return iterable


def _rising_order(ranks: Any) -> Any:
    """A stable argsort of numbers, or of equally long tuples by one column after another."""
    order, columns = None, [ranks]
    if _holds_objects(ranks[0]):
        return _checked(_merged_order(ranks), ranks)
    if _holds_text(ranks[0]):
        return _merged_order(ranks)
    if isinstance(ranks[0], tuple):
        width = operator.index(len(ranks[0]))
        if any(len(rank) != width for rank in ranks):
            raise NotImplementedError
        columns = [[rank[k] for rank in ranks] for k in range(width)]
    for column in reversed(columns):
        values = _comparable(column)
        ranking = np.argsort(values if order is None else take_inside(values, order), kind="stable")
        order = ranking if order is None else take_inside(order, ranking)
    return np.arange(len(ranks)) if order is None else order


def _comparable(column: Any) -> Any:
    """An array whose elements are in the same order as these numbers."""
    if known(len(column)) is None and known(int(is_exactly(column[0], int, bool))) == 1:
        return np.array(column, np.int64)  # In a list of run-time length, all have one type.
    if np.ndim(column) != 1 or np.iscomplexobj(column):
        raise NotImplementedError
    values = np.array(column)
    expect_no_nan(np.isnan(values).any())
    if values.dtype.kind == "f" and (np.abs(values) >= 2.0**53).any():
        rounds = any(is_exactly(rank, int) and abs(rank) > 2**53 for rank in column)
        assume(not rounds, "an int beyond 2**53 is sorted among floats")
    return values


def _holds_text(rank: Any) -> Any:
    if isinstance(rank, tuple):
        return sum([_holds_text(part) for part in rank]) > 0
    return isinstance(rank, str)


def _holds_objects(rank: Any) -> Any:
    if isinstance(rank, tuple):
        return sum([_holds_objects(part) for part in rank]) > 0
    return not isinstance(rank, str | numbers.Number | np.generic | np.ndarray)


def _is_below(ranks: Any, order: Any, a: Any, b: Any) -> Any:
    """Compare the ranks at two places of the order."""
    return bool(ranks[position(order[position(a)])] < ranks[position(order[position(b)])])


def _checked(order: Any, ranks: Any) -> Any:
    """All stable sorts agree only if `<` is a consistent order, which a NaN inside would spoil.

    So each rank is held against the first of its run of ties, and the two ends of the run before.
    """
    first = earlier = 0
    for at in counted(1, len(order)):
        if _is_below(ranks, order, at - 1, at):
            earlier, first = first, at
        for k in counted(0, 4 if first else 2):  # A loop, so that `<` is recorded only once.
            low = first if k == 0 else at if k == 1 else earlier if k == 2 else first - 1
            rises = _is_below(ranks, order, low, first if k == 1 else at)
            assume(rises == (k > 1), "`<` gives no consistent order")
    return order


def _merged_order(ranks: Any) -> Any:
    """A stable argsort by a bottom-up merge sort, for ranks that NumPy cannot order."""
    count, width = len(ranks), 1
    order, merged = np.arange(count), np.arange(count)
    for at in counted(0, count):
        rank = ranks[at]
        for part in rank if isinstance(rank, tuple) else ():
            if isinstance(part, float | np.floating):
                expect_no_nan(part != part)
    while position(width) < count:
        left = middle = right = end = 0
        for at in counted(0, count):
            left, right = position(left), position(right)
            if at == end:
                left, middle, end = at, min(at + width, count), min(at + 2 * width, count)
                right = middle
            is_contest = left < middle and right < end
            takes_right = _is_below(ranks, order, right, left) if is_contest else right < end
            if takes_right:
                taken, right = right, right + 1
            else:
                taken, left = left, left + 1
            merged[at] = order[position(taken)]
        order, merged, width = merged, order, min(2 * width, count)
    return order
