"""Iterators, bound methods and partials go to Python, and come back, as what they are."""

import array
import collections
import functools
import itertools

import numpy as np
import pytest

from tostatic import to_static

compiled = functools.partial(to_static, full_graph=True, backend="reference")


class Spring:
    def force(self, x):
        return -x


def callables(x, spring):
    items, counts = [x[0]], collections.Counter()
    return items, items.append, counts, counts.update, spring.force, functools.partial(max, x[1])


def test_a_method_is_bound_to_the_object_that_python_gets():
    spring = Spring()
    items, append, counts, update, force, partial = compiled(callables)(np.arange(2.0), spring)
    assert append == items.append and update == counts.update and force == spring.force
    assert (type(partial), partial.func, partial.args) == (functools.partial, max, (1.0,))


def take(x, ticket, items):
    return [next(ticket) + next(items, 0) for v in x if v]


def test_iterators_from_outside_are_advanced():
    ticket, items, run = itertools.count(1000, 10), iter([1, 2, 3]), compiled(take)
    assert run(np.array([1, 0, 1]), ticket, items) == [1001, 1012]
    assert run(np.array([1, 1, 0]), ticket, items) == [1023, 1030]
    assert (next(ticket), list(items)) == (1040, [])


def weights(x):
    table = collections.defaultdict(lambda: np.ones(2))
    table[x[0]][0] = 5.0
    return table


def test_a_defaultdict_keeps_its_factory():
    table = compiled(weights)(np.arange(3))
    assert (table[0].tolist(), table["other"].tolist()) == ([5.0, 1.0], [1.0, 1.0])


def started(x):
    ticket, items = itertools.count(10, 2), iter(x)
    return next(ticket) + next(items), ticket, items, items


def test_an_iterator_goes_on_in_python():
    _, ticket, items, same = compiled(started)(np.arange(3))
    assert (repr(ticket), items is same, list(items)) == ("count(12, 2)", True, [1, 2])


def numbered(x, ticket):
    found = []
    for v in x:
        found.append(next(ticket))
        if v:
            array.array("q", itertools.islice(ticket, 1))
    return found


@pytest.mark.filterwarnings("ignore::tostatic.FallbackWarning")
def test_python_advances_an_outside_iterator_at_a_graph_break():
    x = np.arange(40) % 9 == 8
    found = to_static(numbered, backend="reference")(x, itertools.count(500))
    assert found == numbered(x, itertools.count(500))
