"""Corners of the builtins and of the standard library."""

import dataclasses
import heapq
import itertools
import random
import statistics

import numpy as np

from case import case
from conformance.inputs import labels, ramp


@case(lambda: (4, 2), lambda: (3, 0), lambda: (2, -1), native=False)
def list_is_repeated_in_place(n, times):
    items = alias = list(range(n))
    items *= times
    return alias


@case(*(lambda ends=ends: (6, *ends) for ends in [(1, 6), (5, 9), (-3, -1), (0, 4)]), native=False)
def list_is_searched_between_two_ends(n, start, stop):
    items = [k % 5 for k in range(n)]
    return items.index(0, start), items.index(4, start, stop)


def _product(a, b, c):
    return a * b * c


@case(lambda: (np.array([0.7, 1.3]), np.array([2, 0])), grad=(0,), native=False)
def list_keeps_its_length_when_items_are_replaced(p, free):
    values = [0.5, 2.0, 3.0]
    for k in range(len(free)):
        values[free[k]] = p[k]
    return _product(*values)


@dataclasses.dataclass
class _Rates:
    birth: float
    others: list


@case(ramp, native=False)
def a_dataclass_is_taken_apart(x):
    rates = _Rates(x[0], [x, _Rates(1.0, [])])
    names = [field.name for field in dataclasses.fields(rates)]
    return dataclasses.asdict(rates), dataclasses.astuple(rates), names


def _next_value(x):
    _next_value.position += 1
    return x[_next_value.position]


@case(ramp, grad=(0,), native=False)
def functions_have_attributes(x):
    def weighted():
        weighted.calls += 1
        return weighted.calls * _next_value(x)

    _next_value.position, weighted.calls = -1, 0
    return sum(weighted() for _ in x)


@case(labels, lambda: (np.arange(1),), lambda: (np.arange(0),))
def an_iterator_is_advanced_in_a_loop(x):
    ticket, signs, items = itertools.count(5), itertools.cycle([1, -1]), iter(x)
    first = next(items)
    taken = [(next(ticket), next(signs) * (v - next(items, first))) for v in items]
    return taken, next(ticket), next(items, None)


@case(labels, native=False)
def an_iterator_is_taken_in_pieces(x):
    items = iter(x)
    heads = [sum(itertools.islice(items, 3)) for _ in range(2)]
    for v in items:
        if v > 9:
            break
    return heads, [a * b for a, b in zip(items, items)]


@case(labels, lambda: (np.arange(1),), exact=False, native=False)
def statistics_of_lists(x):
    counts, halves = x.tolist(), (x / 2).tolist()
    middles = statistics.median(counts), statistics.median_low(halves), statistics.mean(counts)
    return middles, statistics.mean(halves), statistics.stdev(halves)


@case(labels, native=False)
def weighted_choices(x):
    generator = random.Random(3)
    letters = [generator.choices("abc", [1, 2, 3.5])[0] for _ in x]
    return letters, generator.choices(x, k=4), generator.choices(x, np.abs(x), k=3)


@case(labels, exact=False, native=False)
def rows_of_the_data_are_unzipped(x):
    positions, halves = zip(*[(k, v / 2) for k, v in enumerate(x) if v > 0])
    return positions, np.array(halves), sum(halves[1:]), [*map(sum, zip(*x.reshape(-1, 1)))]


@case(lambda: (np.arange(6),), native=False)
def a_comprehension_joins_a_generator_of_its_variable(x):
    return ["".join("#" if v > level else "." for v in x) for level in x]


@case(labels, native=False)
def items_are_selected_and_ranked(x):
    kept = itertools.compress(x, x % 2), itertools.dropwhile(lambda v: v < 9, x)
    return [*map(list, kept)], heapq.nlargest(3, x), heapq.nsmallest(2, x, key=abs)
